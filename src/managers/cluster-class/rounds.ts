import type { KubeObject } from '../../kube/objects.js';
import type { Cluster } from '../../model/cluster.js';
import { WORKER_LISTS } from '../../model/cluster-class.js';
import { type Entry, entriesOf, sameEntryIn, topologySettings } from '../../model/topology.js';
import type { ObjectWrite } from '../../plan/write.js';
import type { GroupChange, Round } from '../../planner/change.js';
import { type Edit, writeOf } from '../../planner/manifests/edits.js';
import { preconditionsOf } from '../../planner/manifests/preconditions.js';
import type { Reveal } from '../../planner/manifests/unknowns.js';
import {
  buildRounds,
  COMPLETE,
  carriesEdits,
  type DraftRound,
  isTouched,
  replicasAt,
  type Span,
  type Stage,
  stagingFor,
  UNTOUCHED,
} from '../../planner/rounds.js';
import type { Scope } from '../../planner/scope.js';
import { type JsonObject, numberAt, objectAt, textAt, withValue } from '../../support/json.js';
import type { Backlog } from './backlog.js';
import { type Blueprint, type ClassPlan, isWritten } from './classes.js';
import { foreseenControlPlane } from './control-plane.js';
import { groupChanges, liveGroup, type State, type StateChange } from './groups.js';
import { stallsOnClassAlone } from './stalls.js';
import { withMissingDefaults } from './variables.js';

/** A cluster that is built from a class, as it is and as it will be. */
export interface TopologyPlan {
  live?: Cluster;
  /** Absent when only its class is in the files. */
  edit?: Edit;
  next: KubeObject;
  /** Its class today, that same class once it is edited, and the class that it ends up with. */
  blueprints: { live?: Blueprint; edited?: Blueprint; next?: Blueprint };
  /** Its class today and the one that it ends up with, where the files describe them. */
  classPlans: { live?: ClassPlan; next?: ClassPlan };
  /** Absent when the plan writes neither the Cluster nor its class. */
  backlog?: Backlog;
  reveal: Reveal;
}

/** What happens to the groups once the class is written, before the Cluster is. */
export function changesByClassAlone(plan: TopologyPlan): GroupChange[] {
  return plan.live ? groupChanges(stateChangeOf(plan, { from: UNTOUCHED, to: UNTOUCHED })) : [];
}

export function roundsOf(scope: Scope, plan: TopologyPlan): Round[] {
  const whole = groupChanges(stateChangeOf(plan, { from: UNTOUCHED, to: COMPLETE }));
  const mustEditFirst = plan.backlog?.isStalled || stallsOnClassAlone(scope, plan);
  const staging = stagingFor({
    shrinks: whole.some(({ replicas }) => replicas.to < replicas.from),
    grows: whole.some(({ replicas, target }) => replicas.to > replicas.from || target.edited === 'created'),
    rolls: whole.some(({ roll }) => roll),
    rollsAtOnce: mustEditFirst || changesByClassAlone(plan).some(isTouched),
  });
  return buildRounds(staging, (span, earlier) => [roundOf(scope, plan, span, earlier)]);
}

function roundOf(scope: Scope, plan: TopologyPlan, span: Span, earlier: readonly DraftRound[]): DraftRound {
  const { live, blueprints, classPlans } = plan;
  const previous = earlier.at(-1)?.groups;
  const change = stateChangeOf(plan, span);
  const groups = groupChanges(change, earlier);
  const write = plan.edit && clusterWrite(scope, plan.edit, change, span, earlier);
  // A class that the plan writes has that write to go stale.
  const unwrittenClass = isWritten(classPlans.next) ? undefined : blueprints.next?.object;
  return {
    writes: write ? [write] : [],
    preconditions: preconditionsOf(scope, live, [
      unwrittenClass,
      ...(blueprints.next?.templates.values() ?? []),
    ]),
    groups,
    oneGroupAtATime: groups.some((group) => upgradesWorkers(group, previous)),
    controlPlane: controlPlaneAt(plan, change.after),
  };
}

/** A new default is no reason to write a Cluster, but a write has to name it, since it will be there by then. */
function clusterWrite(
  scope: Scope,
  edit: Edit,
  { before, after }: StateChange,
  span: Span,
  earlier: readonly DraftRound[],
): ObjectWrite | undefined {
  const scalesOnly = !carriesEdits(span);
  const write = writeOf(scope, edit, { from: before?.cluster, to: after.cluster, scalesOnly });
  if (!write || !before) return write;
  const stored = ({ cluster, blueprint }: State) => withMissingDefaults(cluster, blueprint?.object);
  const from = earlier.some(({ writes }) => writes.length > 0) ? stored(before) : before.cluster;
  return writeOf(scope, edit, { from, to: stored(after), scalesOnly });
}

function upgradesWorkers({ live, target }: GroupChange, previous?: GroupChange[]): boolean {
  if (!live || target.role !== 'worker' || target.edited !== 'yes') return false;
  const before = previous?.find((group) => group.live === live)?.target ?? live;
  return target.version !== before.version;
}

function controlPlaneAt(
  { live, blueprints, backlog, reveal }: TopologyPlan,
  state: State,
): KubeObject | undefined {
  if (!live?.controlPlane || backlog?.isStalled) return undefined;
  const { object, version } = live.controlPlane;
  const before = { cluster: live.object, blueprint: blueprints.live, version };
  const after = { ...state, version: textAt(state.cluster, 'spec.topology.version') };
  return foreseenControlPlane(object, { before, after, reveal });
}

/** An edit to the class is made before the first round, and so belongs to it. */
function stateChangeOf(plan: TopologyPlan, span: Span): StateChange {
  const { live, blueprints, reveal } = plan;
  const stateAt = (stage: Stage): State => ({
    cluster: clusterAt(plan, stage),
    blueprint: stage.changed ? blueprints.next : blueprints.edited,
  });
  const isFirst = span.from === UNTOUCHED;
  return {
    live,
    before: live && (isFirst ? { cluster: live.object, blueprint: blueprints.live } : stateAt(span.from)),
    after: stateAt(span.to),
    backlog: isFirst ? plan.backlog : undefined,
    reveal,
  };
}

/** Groups leave with the round that shrinks, and join with the one that grows. */
function clusterAt({ live, next }: TopologyPlan, stage: Stage): KubeObject {
  if (!live || stage.grown) return next;
  if (!stage.shrunk) return live.object;
  const base = stage.changed ? next : live.object;
  const sized = (entry?: Entry): JsonObject => {
    const settings = topologySettings(base, entry);
    const from = liveGroup(live, entry)?.replicas;
    const to = numberAt(topologySettings(next, entry && sameEntryIn(next, entry)), 'replicas');
    if (from === undefined || to === undefined || settings.replicas === undefined) return settings;
    return { ...settings, replicas: replicasAt(stage, from, to) };
  };

  let cluster = base;
  if (objectAt(base, 'spec.topology.controlPlane'))
    cluster = withValue(cluster, 'spec.topology.controlPlane', sized());
  const entries = entriesOf(base);
  if (entries.length === 0) return cluster;
  const staying = entries.filter((entry) => sameEntryIn(live.object, entry) && sameEntryIn(next, entry));
  // v1beta2 refuses an empty list, and an empty `workers`.
  if (staying.length === 0) return withValue(cluster, 'spec.topology.workers', undefined);
  for (const list of WORKER_LISTS) {
    const items = staying.filter((entry) => entry.list === list).map(sized);
    cluster = withValue(cluster, `spec.topology.workers.${list}`, items.length > 0 ? items : undefined);
  }
  return cluster;
}
