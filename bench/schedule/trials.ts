// A program: `trials PART PARTS` rehearses that share of the random fleets, and prints its trials as JSON.
import fc from 'fast-check';
import {
  minutesOnHosts,
  planUpgrade,
  rehearsedMinutes,
  rehearsedWindows,
} from '../../test/schedule/rehearsals.js';
import type { FleetSketch } from '../../test/support/fleet-files.js';
import { randomFleets, SEED } from './fleets.js';

export interface Trial {
  forecast: { minutes: number; windows: number };
  minutes: number;
  windows: number;
  variedMinutes: number;
}

/** Each host is provisioned in between half and one and a half times the usual time. */
function variedHosts({ hosts = [] }: FleetSketch, seed: number): [string, number][] {
  const percents = fc.sample(fc.integer({ min: 50, max: 150 }), {
    seed,
    numRuns: hosts.length,
    unbiased: true,
  });
  return hosts.map(({ name }, index) => [name, percents[index] / 100]);
}

const [part, parts] = process.argv.slice(2).map(Number);
const trials: Trial[] = [];
for (const [index, fleet] of randomFleets().entries()) {
  if (index % parts !== part) continue;
  const plan = planUpgrade(fleet);
  trials.push({
    forecast: { minutes: plan.forecast.minutes, windows: plan.forecast.windows },
    minutes: await rehearsedMinutes(plan),
    windows: await rehearsedWindows(plan),
    variedMinutes: await minutesOnHosts(plan, variedHosts(fleet, SEED + index)),
  });
}
console.log(JSON.stringify(trials));
