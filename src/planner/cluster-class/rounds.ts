import type { KubeObject } from '../../kube/objects.js';
import type { Cluster } from '../../model/cluster.js';
import { WORKER_LISTS } from '../../model/cluster-class.js';
import { type JsonObject, numberAt, objectAt, textAt } from '../../support/json.js';
import type { GroupChange, Round } from '../change.js';
import {
  distinctWrites,
  type Edit,
  type Scope,
  unchanged,
  withField,
  writeOf,
} from '../cluster-api/edits.js';
import { replicasAt, type Stage, stagesOf, titleOf, UNTOUCHED } from '../cluster-api/stages.js';
import type { Blueprint, ClassPlan } from './classes.js';
import { foreseenControlPlane } from './control-plane.js';
import { groupChanges, liveGroup, type Passage, type State } from './groups.js';
import { type Entry, entriesOf, twinIn } from './topology.js';

/** A cluster that is built from a class, as it is and as it will be. */
export interface TopologyPlan {
  live?: Cluster;
  /** Absent when only its class is in the files. */
  edit?: Edit;
  next: KubeObject;
  /** Its class today, that same class once it is edited, and the class that it ends up with. */
  blueprints: { live?: Blueprint; edited?: Blueprint; next?: Blueprint };
  /** The class that it ends up with, if the files describe it. */
  classPlan?: ClassPlan;
}

export function roundsOf(scope: Scope, plan: TopologyPlan): Round[] {
  const whole = groupChanges(passageOf(plan, UNTOUCHED, { shrunk: true, changed: true, grown: true }));
  const byClassAlone = plan.live ? groupChanges(passageOf(plan, UNTOUCHED, UNTOUCHED)) : [];
  const stages = stagesOf({
    shrinks: whole.some(({ replicas }) => replicas.to < replicas.from),
    grows: whole.some(({ replicas, target }) => replicas.to > replicas.from || target.edited === 'created'),
    rolls: whole.some(({ roll }) => roll),
    rollsAtOnce: byClassAlone.some(({ roll, target }) => roll || target.edited !== 'no'),
  });
  const rounds: Round[] = [];
  for (const [index, to] of stages.entries()) {
    rounds.push(roundOf(scope, plan, stages[index - 1] ?? UNTOUCHED, to, rounds.at(-1)?.groups));
  }
  return rounds.filter(
    ({ writes, groups }) =>
      writes.length > 0 || groups.some(({ roll, target }) => roll || target.edited !== 'no'),
  );
}

function roundOf(scope: Scope, plan: TopologyPlan, from: Stage, to: Stage, previous?: GroupChange[]): Round {
  const passage = { ...passageOf(plan, from, to), previous };
  const { before, after } = passage;
  const groups = groupChanges(passage);
  const transition = { from: before?.cluster, to: after.cluster, scalesOnly: from.changed || !to.changed };
  const versionOf = ({ cluster }: State) => textAt(cluster, 'spec.topology.version');
  const standing = (group: GroupChange) =>
    (previous?.find(({ live }) => live === group.live)?.target ?? group.live)?.version;
  const start = plan.live && {
    cluster: plan.live.object,
    blueprint: plan.blueprints.live,
    version: plan.live.controlPlane?.version,
  };
  return {
    title: titleOf(groups),
    writes: distinctWrites([plan.edit && writeOf(scope, plan.edit, transition)]),
    preconditions: unchanged(scope, partsOfClass(plan)),
    groups,
    oneGroupAtATime: groups.some(
      (group) =>
        group.live &&
        group.target.role === 'worker' &&
        group.target.edited === 'yes' &&
        group.target.version !== standing(group),
    ),
    controlPlane:
      start &&
      foreseenControlPlane(plan.live?.controlPlane?.object, start, { ...after, version: versionOf(after) }),
  };
}

/** Those that the plan does not write. A class has a write of its own to go stale. */
function partsOfClass({ blueprints: { next }, classPlan }: TopologyPlan): (KubeObject | undefined)[] {
  return [classPlan?.writes.length ? undefined : next?.object, ...(next?.templates.values() ?? [])];
}

/** An edit to the class is made before the first round, and so belongs to it. */
function passageOf(plan: TopologyPlan, from: Stage, to: Stage): Passage {
  const { live, edit, blueprints, classPlan } = plan;
  const stateAt = (stage: Stage): State => ({
    cluster: clusterAt(plan, stage),
    blueprint: stage.changed ? blueprints.next : blueprints.edited,
  });
  const [isFirst, carriesEdits] = [from === UNTOUCHED, to.changed && !from.changed];
  const isRebase = blueprints.next !== blueprints.edited;
  const takesClass = isRebase ? carriesEdits : isFirst;
  const secretsIn = (paths: string[] | undefined, arrives: boolean) => (arrives ? (paths ?? []) : []);
  return {
    live,
    before: live && (isFirst ? { cluster: live.object, blueprint: blueprints.live } : stateAt(from)),
    after: stateAt(to),
    changedSecrets: (slotId) => secretsIn(classPlan?.templates.get(slotId)?.changedSecrets, takesClass),
    hasHiddenChange:
      [
        ...secretsIn(edit?.changedSecrets, carriesEdits),
        ...secretsIn(classPlan?.edit.changedSecrets, takesClass),
      ].length > 0,
  };
}

/** Groups leave with the round that shrinks, and join with the one that grows. */
function clusterAt({ live, next }: TopologyPlan, stage: Stage): KubeObject {
  if (!live || stage.grown) return next;
  if (!stage.shrunk) return live.object;
  const base = stage.changed ? next : live.object;
  const scaled = (content: JsonObject, wanted: JsonObject | undefined, entry?: Entry): JsonObject => {
    const [from, to] = [liveGroup(live, entry)?.replicas, numberAt(wanted, 'replicas')];
    if (from === undefined || to === undefined || content.replicas === undefined) return content;
    return { ...content, replicas: replicasAt(stage, from, to) };
  };
  const staying = entriesOf(base).filter((entry) => twinIn(live.object, entry) && twinIn(next, entry));
  const withWorkers = WORKER_LISTS.filter((list) =>
    entriesOf(base).some((entry) => entry.list === list),
  ).reduce((cluster, list) => {
    const items = staying
      .filter((entry) => entry.list === list)
      .map((entry) => scaled(entry.content, twinIn(next, entry)?.content, entry));
    return withField(cluster, `spec.topology.workers.${list}`, items.length > 0 ? items : undefined);
  }, base);
  const [controlPlane, wanted] = [base, next].map((cluster) =>
    objectAt(cluster, 'spec.topology.controlPlane'),
  );
  const sized = controlPlane
    ? withField(withWorkers, 'spec.topology.controlPlane', scaled(controlPlane, wanted))
    : withWorkers;
  // v1beta2 refuses an empty `workers`.
  return staying.length > 0 || entriesOf(base).length === 0
    ? sized
    : withField(sized, 'spec.topology.workers', undefined);
}
