import { refTo } from '../../kube/objects.js';
import type { Group } from '../../model/group.js';
import { hasNeverServed, isBraked, type Machine, nameInPlan, ownerName } from '../../model/machine.js';
import { Mark } from '../../model/marks.js';
import type { StepOf } from '../../plan/step.js';
import { listOf } from '../../support/words.js';
import type { Handler, Wait } from '../handler.js';
import { checkHost, liftBrake } from '../pacing/clearance.js';
import { brakeAll } from '../pacing/guard.js';
import { holdUnverified, isMarkedBy, mark } from '../pacing/marks.js';
import { motionOf } from '../pacing/motion.js';
import { liveCluster, liveGroup, roundOf } from '../pacing/round.js';
import type { PacedRun } from '../run.js';

type Discard = StepOf<'nodes.discard'>;

/** Removes Machines that never served. A MachineSet would replace a deleted one, so it is scaled down, under a hold. */
export const discardHandler: Handler<Discard, PacedRun> = {
  async inspect(step, run) {
    const group = liveGroup(step, run);
    const joined = joinedSincePlan(step, group, run).map(nameInPlan);
    if (joined.length > 0) {
      return {
        state: 'stale',
        message: `expected no ready Node on ${listOf(joined)}, found one that may be serving`,
      };
    }
    const left = discardedIn(group, step);
    run.journal.closeHosts(step.id, 'hosts', new Set(left.map(nameInPlan)));
    if (!group || left.length === 0) return { state: 'done' };
    if (!isMarkedBy(group.object, Mark.hold, roundOf(step, run).owner)) return { state: 'pending' };
    const message = run.waits.get(step.id)?.message ?? `releasing ${listOf(step.hosts)}`;
    return { state: 'running', message };
  },

  async advance(step, run) {
    const round = roundOf(step, run);
    const cluster = liveCluster(round, run);
    const group = liveGroup(step, run);
    if (!cluster || !group) return;
    if (!isMarkedBy(group.object, Mark.hold, round.owner)) {
      await brakeAll(cluster, round.owner, run);
      return holdUnverified(run.api, group.object, round.owner);
    }
    await recordNodeless(step, group, run);
    await shrinkMachineSets(step, group, run);
    const wait = await liftBrakes(step, group, run);
    if (wait) run.waits.set(step.id, wait);
    else run.waits.delete(step.id);
  },
};

/** A Machine with a Node goes only if the plan names it. Once let go, it is waited for whatever its Node reports. */
function isDiscarded(machine: Machine, step: Discard): boolean {
  if (machine.node === undefined) return true;
  const isLetGo = machine.deleting && !isBraked(machine);
  return step.hosts.includes(nameInPlan(machine)) && (hasNeverServed(machine) || isLetGo);
}

function discardedIn(group: Group | undefined, step: Discard): Machine[] {
  return group?.machines.filter((machine) => isDiscarded(machine, step)) ?? [];
}

/**
 * Machines that have become ready since the plan. They are kept, so the spares that the plan counts on will not be
 * freed. Once the step has finished, new Machines on these hosts are expected.
 */
function joinedSincePlan(step: Discard, group: Group | undefined, run: PacedRun): Machine[] {
  if (!group || run.journal.step(step.id)?.finishedAt) return [];
  return group.machines.filter(
    (machine) => step.hosts.includes(nameInPlan(machine)) && !isDiscarded(machine, step),
  );
}

/** No brake holds a Machine without a Node, so its host is let go as soon as its MachineSet shrinks. */
async function recordNodeless(step: Discard, group: Group, run: PacedRun): Promise<void> {
  for (const { node, host } of group.machines) {
    if (node === undefined && host !== undefined) run.journal.openHost(step.id, 'hosts', host);
  }
  await run.journal.save(run.api);
}

async function shrinkMachineSets(step: Discard, group: Group, run: PacedRun): Promise<void> {
  for (const set of group.machineSets) {
    const members = group.machines.filter(
      ({ object }) => ownerName(object, 'MachineSet') === set.object.metadata.name,
    );
    const discarded = members.filter((machine) => isDiscarded(machine, step));
    const replicas = members.filter((machine) => !machine.deleting && !discarded.includes(machine)).length;
    if (discarded.length === 0 || (set.replicas ?? 0) <= replicas) continue;
    for (const { object } of discarded) await mark(run.api, object, [Mark.leaving], roundOf(step, run).owner);
    await run.api.write({ verb: 'patch', ref: refTo(set.object), patch: { spec: { replicas } } });
  }
}

/** A Machine with a Node stops at its brake. Its BMC, data, budgets and the gate are checked before it is drained. */
async function liftBrakes(step: Discard, group: Group, run: PacedRun): Promise<Wait | undefined> {
  for (const machine of motionOf(group).braked.filter((each) => isDiscarded(each, step))) {
    if (run.stopping) return { for: 'window', message: 'left for the next run' };
    const obstacle = await checkHost(machine, step, run);
    if (obstacle) return obstacle;
    await liftBrake(machine, step, run);
  }
  return undefined;
}
