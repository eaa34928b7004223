import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { sum } from '../../src/support/collections.js';
import { MINUTE, SECOND } from '../../src/support/duration.js';
import { type CliResult, refit } from '../../test/support/cli.js';
import { toolsPath } from '../../test/support/tools.js';

export interface Figure {
  what: string;
  measured: string;
  /** A figure without one is there for scale. */
  target?: { text: string; isMet: boolean };
}

export const atMost = (value: number, limit: number, unit: string) => ({
  text: `at most ${limit}${unit}`,
  isMet: value <= limit,
});

export const atLeast = (value: number, limit: number, unit: string) => ({
  text: `at least ${limit}${unit}`,
  isMet: value >= limit,
});

export const inSeconds = (milliseconds: number) => `${(milliseconds / SECOND).toFixed(2)} s`;

export const inPercent = (share: number) => `${(share * 100).toFixed(1)}%`;

export const mean = (values: number[]) => sum(values) / values.length;

export function median(values: number[]): number {
  return values.toSorted((a, b) => a - b)[Math.floor(values.length / 2)];
}

export async function timed(work: () => Promise<unknown>): Promise<number> {
  const start = performance.now();
  await work();
  return performance.now() - start;
}

/** The median of each measurement. They take turns, so that a busy minute slows them all. */
export async function medians(rounds: number, measurements: (() => Promise<number>)[]): Promise<number[]> {
  const results = measurements.map((): number[] => []);
  for (let round = 0; round < rounds; round++) {
    for (const [index, measure] of measurements.entries()) results[index].push(await measure());
  }
  return results.map(median);
}

/** The median time of each rival. */
export function race(rounds: number, rivals: (() => Promise<unknown>)[]): Promise<number[]> {
  return medians(
    rounds,
    rivals.map((rival) => () => timed(rival)),
  );
}

/** Runs a program and discards what it prints. A run that fails measures nothing, so that throws. */
export async function run(program: string, args: string[], env: Record<string, string> = {}): Promise<void> {
  const child = spawn(program, args, {
    env: { ...process.env, PATH: toolsPath, ...env },
    stdio: ['ignore', 'ignore', 'inherit'],
  });
  const [code] = await once(child, 'close');
  if (code !== 0) throw new Error(`${program} ${args.join(' ')} exited with ${code}.`);
}

export async function runRefit(args: string[], env: Record<string, string> = {}): Promise<CliResult> {
  const result = await refit(args, { env });
  if (result.code !== 0)
    throw new Error(`refit ${args.join(' ')} exited with ${result.code}.\n${result.stdout}${result.stderr}`);
  return result;
}

export async function until(subject: string, holds: () => boolean | Promise<boolean>): Promise<void> {
  const end = Date.now() + 5 * MINUTE;
  while (!(await holds())) {
    if (Date.now() > end) throw new Error(`Gave up waiting for ${subject}.`);
    await sleep(50);
  }
}
