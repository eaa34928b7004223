import { nameInPlan } from '../../model/machine.js';
import type { StepOf } from '../../plan/step.js';
import { listOf } from '../../support/words.js';
import type { Handler } from '../handler.js';
import { drainedIn } from '../rollout/listed.js';
import { isBegun } from '../rollout/planned.js';
import { liveGroup } from '../rollout/rounds.js';
import type { PacedRun } from '../run.js';

/** Removes Machines that never served. `decide` makes its moves. */
export const discardHandler: Handler<StepOf<'nodes.discard'>, PacedRun> = {
  async inspect(step, run) {
    const machines = liveGroup(step, run)?.machines ?? [];
    const left = machines.filter(drainedIn(step, run));
    // Those that have become ready since the plan are kept, so the spares that it counts on will not be freed.
    const joined = machines.filter((each) => step.hosts.includes(nameInPlan(each)) && !left.includes(each));
    if (joined.length > 0 && !run.journal.step(step.id)?.finishedAt) {
      const message = `expected no ready Node on ${listOf(joined.map(nameInPlan))}, found one that may be serving`;
      return { state: 'stale', message };
    }
    run.journal.closeHosts(step.id, 'hosts', new Set(left.map(nameInPlan)));
    if (left.length === 0) return { state: 'done' };
    if (!isBegun(step, run)) return { state: 'pending' };
    // No brake stops a Machine without a Node, so its host is let go from the start.
    for (const { node, host } of left) if (host && !node) run.journal.openHost(step.id, 'hosts', host);
    return { state: 'running', message: `releasing ${listOf(step.hosts)}` };
  },
};
