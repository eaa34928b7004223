import { expect } from 'vitest';
import { applyPlan } from '../../src/applier/apply.js';
import { observeCluster } from '../../src/observe/cluster.js';
import { makePlan } from '../../src/planner/planner.js';
import { MINUTE } from '../../src/support/duration.js';
import { memoryWorld } from '../support/world.js';

export async function worldOf(site, clusterApi) {
  const world = await memoryWorld({ files: site.files, clusterApi, minutesPerHost: 5 });
  const plan = async ({ inputs }) =>
    makePlan(inputs.desired, await observeCluster(world.api, inputs), { allowCreate: true });
  const apply = (made, { inputs }, options?) =>
    applyPlan(made, {
      ...options,
      api: world.api,
      clock: world.clock,
      secrets: inputs.secrets,
      hostTimeout: 30 * MINUTE,
      pollInterval: 15_000,
    });

  /** Plans and applies, and holds the plan to what the controllers then did. */
  async function converge(desired) {
    world.log.reset();
    const made = await plan(desired);
    expect(made.findings.filter(({ severity }) => severity === 'error')).toEqual([]);
    const { outcome, message } = await apply(made, desired);
    expect(outcome, message).toBe('done');
    await world.runUntilIdle();

    const hostsIn = (steps) => steps.flatMap((step) => step.hosts ?? []);
    const moves = made.steps.filter(({ kind }) => kind.startsWith('nodes.'));
    const certain = moves.filter(
      ({ kind, certainty }) => kind !== 'nodes.discard' && certainty !== 'possible',
    );
    expect(world.log.drained).toEqual(expect.arrayContaining(hostsIn(certain)));
    expect(hostsIn(moves)).toEqual(expect.arrayContaining(world.log.drained));
    if (desired.csv)
      expect(moves.flatMap((step) => step.mayWipe ?? [])).toEqual(expect.arrayContaining(world.log.wiped));
    expect((await plan(desired)).steps).toEqual([]);
    return made;
  }
  const names = async (kind) => (await world.api.list(kind)).map(({ metadata }) => metadata.name).sort();
  return { ...world, plan, apply, converge, names };
}
