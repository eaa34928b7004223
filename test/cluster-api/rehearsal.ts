import { applyPlan } from '../../src/applier/apply.js';
import { inputsFrom } from '../../src/inputs/inputs.js';
import { snapshotFrom } from '../../src/observe/files.js';
import { makePlan } from '../../src/planner/planner.js';
import { simulate } from '../../src/simulator/simulation.js';
import { POLL_INTERVAL } from '../support/operator.js';

/** Plans from two sets of files, and applies that to a simulation of what the old ones describe. */
export async function rehearse(current, desired) {
  const inputs = inputsFrom(desired);
  const snapshot = snapshotFrom(inputsFrom(current), inputs);
  const { api, clock, log } = await simulate(snapshot.objects, { minutesPerHost: 1 });
  const options = { api, clock, secrets: inputs.secrets, simulated: true, pollInterval: POLL_INTERVAL };
  return { ...(await applyPlan(makePlan(inputs.desired, snapshot), options)), log };
}
