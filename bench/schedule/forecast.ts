import { execFile } from 'node:child_process';
import { availableParallelism } from 'node:os';
import { promisify } from 'node:util';
import { build } from 'esbuild';
import { plan } from '../../src/engine/plan.js';
import { rehearsedMinutes, rehearsedWindows } from '../../test/schedule/rehearsals.js';
import { atMost, type Figure, inPercent, mean } from '../speed/measure.js';
import type { Trial } from './trials.js';

/** On every core, and bundled as the command is, since tsx slows each closure down to keep its name. */
async function runTrials(): Promise<Trial[]> {
  const [outfile, parts] = ['dist/bench/trials.js', availableParallelism()];
  await build({
    entryPoints: ['bench/schedule/trials.ts'],
    outfile,
    bundle: true,
    packages: 'external',
    platform: 'node',
    format: 'esm',
  });
  const runs = Array.from({ length: parts }, (_, part) =>
    promisify(execFile)(process.execPath, ['--max-semi-space-size=64', outfile, String(part), String(parts)]),
  );
  return (await Promise.all(runs)).flatMap(({ stdout }): Trial[] => JSON.parse(stdout));
}

const errorOf = ({ forecast }: Pick<Trial, 'forecast'>, minutes: number) => forecast.minutes / minutes - 1;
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
  const trials = await runTrials();
  const errors = trials.map((trial) => Math.abs(errorOf(trial, trial.minutes)));
  const variedErrors = trials.map((trial) => errorOf(trial, trial.variedMinutes));
  const sameWindows = trials.filter(({ forecast, windows }) => forecast.windows === windows).length;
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
