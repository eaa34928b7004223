import { EksaKind } from '../../../src/kube/kinds.js';
import { MINUTE } from '../../../src/support/duration.js';
import type { Backend, Site } from '../backend.js';
import { simulated } from '../simulated.js';
import { flux, kubectl, writeAll } from '../writers.js';
import { clusterNameOf, RELEASES } from './starts.js';

/** The real controller stores these in its first pass, as `eksctl anywhere` would. See `pkg/cluster/defaults.go`. */
async function writeBackHealthChecks({ api }: Site, name: string): Promise<void> {
  const ref = { ...EksaKind.cluster, namespace: name, name };
  const { machineHealthCheck, workerNodeGroupConfigurations: groups } = (await api.get(ref)).spec;
  const spec = {
    machineHealthCheck: {
      nodeStartupTimeout: '20m0s',
      unhealthyMachineTimeout: '5m0s',
      maxUnhealthy: '100%',
      ...machineHealthCheck,
    },
    controlPlaneConfiguration: { machineHealthCheck: { maxUnhealthy: '100%' } },
    workerNodeGroupConfigurations: groups.map((group) => ({
      ...group,
      machineHealthCheck: { maxUnhealthy: '40%' },
    })),
  };
  await api.write({ verb: 'patch', ref, patch: { spec } });
}

/** The simulator, with the releases installed, and with a start that kubectl has applied. */
export const simulatedEksAnywhere: Backend = {
  isReal: false,
  async open(start) {
    const site = await simulated.open({ ...start, objects: [...start.objects, ...RELEASES] });
    await writeAll(start.objects, start.flux ? flux : kubectl, site);
    await writeBackHealthChecks(site, clusterNameOf(start));
    await site.settle();
    // The simulator does not look for the mirror's Secret, and no scenario makes one.
    site.faults.failEksaPass('"authenticate":true', 'before-writing');
    // A health check replaces a Machine that has waited 20 minutes for a host, and no real run waits that long.
    const settle = () => site.runUntilIdle(8 * MINUTE);
    return { ...site, settle, files: { objects: start.objects, csv: start.csv } };
  },
};
