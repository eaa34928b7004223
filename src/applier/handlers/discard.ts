import { refTo } from '../../kube/objects.js';
import { ownerName } from '../../model/machine.js';
import { Mark } from '../../model/marks.js';
import type { StepOf } from '../../plan/step.js';
import { numberAt } from '../../support/json.js';
import { listOf } from '../../support/words.js';
import type { Handler } from '../handler.js';
import { brakeAll } from '../pacing/guard.js';
import { holdUnverified, isStamped, mark } from '../pacing/marks.js';
import { liveCluster, liveGroup, roundOf } from '../pacing/round.js';
import type { PacedRun } from '../run.js';

/** Deleting such Machines would only have them made again, so their MachineSets are shrunk, under a hold. */
export const discardHandler: Handler<StepOf<'nodes.discard'>, PacedRun> = {
  async inspect(step, run) {
    const group = liveGroup(step, run);
    if (!group?.machines.some((machine) => machine.node === undefined)) return { state: 'done' };
    if (!isStamped(group.object, Mark.hold, roundOf(step, run).stamp)) return { state: 'pending' };
    return { state: 'running', message: `releasing ${listOf(step.hosts)}` };
  },

  async advance(step, run) {
    const round = roundOf(step, run);
    const cluster = liveCluster(round, run);
    const group = liveGroup(step, run);
    if (!cluster || !group) return;
    if (!isStamped(group.object, Mark.hold, round.stamp)) {
      await brakeAll(cluster, round.stamp, run);
      return holdUnverified(run.api, group.object, round.stamp);
    }
    for (const set of group.machineSets) {
      const members = group.machines.filter(
        ({ object }) => ownerName(object, 'MachineSet') === set.metadata.name,
      );
      const failed = members.filter(({ node }) => !node);
      const replicas = members.filter(({ node, deleting }) => node && !deleting).length;
      if (failed.length === 0 || (numberAt(set, 'spec.replicas') ?? 0) <= replicas) continue;
      for (const { object } of failed) await mark(run.api, object, [Mark.leaving], round.stamp);
      await run.api.write({ verb: 'patch', ref: refTo(set), patch: { spec: { replicas } } });
    }
  },
};
