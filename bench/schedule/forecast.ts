import fc from 'fast-check';
import { plan } from '../../src/index.js';
import type { Plan } from '../../src/plan/plan.js';
import {
  minutesOnHosts,
  planUpgrade,
  rehearsedMinutes,
  rehearsedWindows,
} from '../../test/schedule/rehearsals.js';
import type { FleetSketch } from '../../test/support/fleet-files.js';
import { atMost, type Figure, inPercent, mean } from '../speed/measure.js';
import { randomFleets, SEED } from './fleets.js';

/** Each host is provisioned in between half and one and a half times the usual time. */
function variedHosts({ hosts = [] }: FleetSketch, seed: number): [string, number][] {
  const percents = fc.sample(fc.integer({ min: 50, max: 150 }), {
    seed,
    numRuns: hosts.length,
    unbiased: true,
  });
  return hosts.map(({ name }, index) => [name, percents[index] / 100]);
}

const errorOf = ({ forecast }: Plan, minutes: number) => forecast.minutes / minutes - 1;
const withinFivePercent = (error: number) => atMost(Math.abs(error) * 100, 5, '%');

async function onExample(): Promise<Figure[]> {
  const example = await plan({ files: ['examples/fleet/desired'], current: ['examples/fleet/current'] });
  const [minutes, windows] = [await rehearsedMinutes(example), await rehearsedWindows(example)];
  const error = errorOf(example, minutes);
  return [
    {
      what: 'forecast of examples/fleet, beside rehearsal',
      measured: `${example.forecast.minutes} to ${minutes.toFixed(0)} minutes: ${inPercent(error)}`,
      target: withinFivePercent(error),
    },
    {
      what: '  its windows',
      measured: `${example.forecast.windows} to ${windows}`,
      target: { text: 'the same', isMet: example.forecast.windows === windows },
    },
  ];
}

async function onRandomFleets(): Promise<Figure[]> {
  const [errors, variedErrors]: number[][] = [[], []];
  let sameWindows = 0;
  for (const [index, fleet] of randomFleets().entries()) {
    const upgrade = planUpgrade(fleet);
    errors.push(Math.abs(errorOf(upgrade, await rehearsedMinutes(upgrade))));
    variedErrors.push(errorOf(upgrade, await minutesOnHosts(upgrade, variedHosts(fleet, SEED + index))));
    if (upgrade.forecast.windows === (await rehearsedWindows(upgrade))) sameWindows++;
  }
  const [worst, sizes] = [Math.max(...errors), variedErrors.map(Math.abs)];
  return [
    {
      what: `forecast of ${errors.length} random fleets`,
      measured: `off by ${inPercent(mean(errors))} on average, ${inPercent(worst)} at worst`,
      target: withinFivePercent(worst),
    },
    {
      what: '  their windows',
      measured: `the same in ${sameWindows} of ${errors.length}`,
      target: { text: 'all', isMet: sameWindows === errors.length },
    },
    {
      what: "  when hosts' times vary",
      measured: `mean ${inPercent(mean(variedErrors))}, mean size ${inPercent(mean(sizes))}, worst ${inPercent(Math.max(...sizes))}`,
      target: withinFivePercent(mean(variedErrors)),
    },
  ];
}

export async function forecastAccuracy(): Promise<Figure[]> {
  return [...(await onExample()), ...(await onRandomFleets())];
}
