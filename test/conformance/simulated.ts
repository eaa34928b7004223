import { generationOf, inGeneration } from '../../src/api/conversion.js';
import { simulate } from '../../src/simulator/simulation.js';
import { HOUR, MINUTE, SECOND } from '../../src/support/duration.js';
import { worldObjects } from '../support/world.js';
import type { Backend } from './backend.js';
import { inputFiles } from './files.js';
import { flux, writeAll } from './writers.js';

const PACE = {
  pollInterval: 20 * SECOND,
  hostTimeout: 30 * MINUTE,
  shortHostTimeout: 10 * MINUTE,
  unattended: 10 * MINUTE,
};

export const simulated: Backend = {
  isReal: false,
  async open({ clusterApi = 'v1beta2', flux: isFlux, ...files }) {
    // EKS Anywhere makes health checks of its own.
    const healthChecks = files.objects.some(
      ({ apiVersion, kind }) => kind === 'MachineHealthCheck' || apiVersion.startsWith('anywhere.'),
    );
    const objects = await worldObjects({ files: inputFiles(files), clusterApi });
    const world = await simulate(objects, { clusterApi, healthChecks, minutesPerHost: 2 });
    const site = {
      ...world,
      files,
      pace: PACE,
      // The store in memory converts nothing.
      accepted: (object) => (generationOf(object) ? inGeneration(object, clusterApi) : object),
      settle: async () => void (await world.runUntilIdle(2 * HOUR)),
      close: async () => {},
    };
    if (isFlux) await writeAll(files.objects, flux, site);
    await site.settle();
    return site;
  },
};
