import { applyPlan } from '../../src/applier/apply.js';
import { observeCluster } from '../../src/observe/cluster.js';
import type { Plan } from '../../src/plan/plan.js';
import { makePlan } from '../../src/planner/planner.js';
import { MINUTE, SECOND } from '../../src/support/duration.js';
import { type FleetSketch, filesOf, inputsOf } from './fleet-files.js';
import { memoryWorld } from './world.js';

/** A simulated fleet that can be planned against and applied to, as the CLI would a real one. */
export async function liveFleet(current: FleetSketch, pollInterval = 30 * SECOND) {
  const world = await memoryWorld({ files: filesOf(current), identity: 'fleet' });
  const { api, clock } = world;
  return {
    ...world,
    async plan(desired: FleetSketch, options: { pruneHardware?: boolean } = {}) {
      const inputs = inputsOf(desired);
      return makePlan(inputs.desired, await observeCluster(api, inputs), options);
    },
    async apply(plan: Plan, desired: FleetSketch) {
      const start = clock.now();
      const result = await applyPlan(plan, { api, clock, pollInterval, secrets: inputsOf(desired).secrets });
      return { ...result, minutes: (clock.now() - start) / MINUTE };
    },
  };
}
