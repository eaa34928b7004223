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
    return { ...site, files: { objects: start.objects, csv: start.csv } };
  },
};
