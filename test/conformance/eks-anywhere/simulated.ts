import { MINUTE } from '../../../src/support/duration.js';
import type { Backend } from '../backend.js';
import { simulated } from '../simulated.js';
import { kubectl, writeAll } from '../writers.js';
import { RELEASES } from './starts.js';

/** The simulator, with the releases installed, and with a start that kubectl has applied. */
export const simulatedEksAnywhere: Backend = {
  isReal: false,
  async open(start) {
    const site = await simulated.open({ ...start, objects: [...start.objects, ...RELEASES] });
    if (!start.flux) await writeAll(start.objects, kubectl, site);
    await site.settle();
    // The simulator does not look for the mirror's Secret, and no scenario makes one.
    site.faults.failEksaPass('"authenticate":true', 'before-writing');
    // A health check replaces a Machine that has waited 20 minutes for a host, and no real run waits that long.
    const settle = () => site.runUntilIdle(8 * MINUTE);
    return { ...site, settle, files: { objects: start.objects, csv: start.csv } };
  },
};
