import { clusterView } from '../../api/cluster-api.js';
import { Kind } from '../../kube/kinds.js';
import type { KubeObject } from '../../kube/objects.js';
import type { Cluster } from '../../model/cluster.js';
import { WORKER_LISTS } from '../../model/cluster-class.js';
import { type Entry, entriesOf, sameEntryIn, topologySettings } from '../../model/topology.js';
import type { ObjectWrite } from '../../plan/write.js';
import type { GroupChange, Round } from '../../planner/change.js';
import { type Edit, writeOf } from '../../planner/manifests/edits.js';
import { preconditionsOf } from '../../planner/manifests/rounds.js';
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
import { type JsonObject, withValue } from '../../support/json.js';
import type { Backlog } from './backlog.js';
import { atHop, chainOf, type Hop } from './chain.js';
import { type Blueprint, type ClassPlan, isWritten } from './classes.js';
import { predictedControlPlane } from './control-plane.js';
import { groupChanges, liveGroup, type StateChange } from './groups.js';
import { namedObjectsOf } from './named-objects.js';
import { type State, versionFor } from './rendering.js';
import { stallsOnClassAlone } from './stalls.js';
import { withMissingDefaults } from './stored.js';
import { CONTROL_PLANE_SETTINGS, readGroupSettings } from './views.js';

/** A cluster that is built from a class, as it is and as it will be. */
export interface TopologyPlan {
  /** With the GitOps tool that writes this cluster, if any. */
  scope: Scope;
  name: string;
  /** Both are absent for a cluster that the plan creates. */
  live?: Cluster;
  today?: State;
  /** Absent when only its class is in the files. */
  edit?: Edit;
  wanted: State;
  /** Today's class once the plan has written it. On a rebase, that is not the wanted one. */
  editedClass?: Blueprint;
  /** Today's class and the wanted one, where the files describe them. */
  classPlans: { today?: ClassPlan; wanted?: ClassPlan };
  /** Absent when the plan writes neither the Cluster nor its class. */
  backlog?: Backlog;
}

/** What happens to the groups once the class is written, before the Cluster is. */
export function changesByClassAlone(plan: TopologyPlan): GroupChange[] {
  return plan.live ? groupChanges(stateChangeOf(plan, { from: UNTOUCHED, to: UNTOUCHED })) : [];
}

export function roundsOf(plan: TopologyPlan): Round[] {
  const whole = groupChanges(stateChangeOf(plan, { from: UNTOUCHED, to: COMPLETE }));
  const mustEditFirst = plan.backlog?.isStalled || stallsOnClassAlone(plan);
  const staging = stagingFor({
    shrinks: whole.some(({ replicas }) => replicas.to < replicas.from),
    grows: whole.some(({ replicas, target }) => replicas.to > replicas.from || target.edited === 'created'),
    rolls: whole.some(({ roll }) => roll),
    rollsAtOnce: mustEditFirst || changesByClassAlone(plan).some(isTouched),
  });
  const chain = chainOf(plan);
  return buildRounds(staging, function* (span, earlier) {
    for (const change of changesIn(plan, span, chain)) yield roundOf(plan, change, span, earlier);
  });
}

/** The span that carries the edits has a round for each hop of a chained upgrade. The first has all the other edits. */
function changesIn(plan: TopologyPlan, span: Span, chain: Hop[]): StateChange[] {
  const whole = stateChangeOf(plan, span);
  const last = chain.at(-1);
  if (!last || !span.to.changed) return [whole];
  if (!carriesEdits(span))
    return [{ ...whole, before: whole.before && atHop(whole.before, last), after: atHop(whole.after, last) }];
  const states = chain.map((hop) => atHop(whole.after, hop));
  return states.map((after, index) => {
    const rendered = states.slice(0, index).findLast(({ hop }) => !hop);
    const before = states[index - 1] ?? whole.before;
    // What waited for the controller reaches the workers only with their version.
    const backlog = index === 0 || (!rendered && !after.hop) ? whole.backlog : undefined;
    return {
      ...whole,
      before,
      after,
      isLaterHop: index > 0,
      workersBefore: rendered ?? whole.before,
      backlog,
    };
  });
}

function roundOf(
  plan: TopologyPlan,
  change: StateChange,
  span: Span,
  earlier: readonly DraftRound[],
): DraftRound {
  const { scope, live, wanted, classPlans } = plan;
  const previous = earlier.at(-1)?.groups;
  const groups = groupChanges(change, earlier);
  const write = plan.edit && clusterWrite(plan.edit, change, span, earlier);
  // If the plan writes the class, that write already detects a change to it.
  const unwrittenClass = isWritten(classPlans.wanted) ? undefined : wanted.blueprint?.object;
  const templates = wanted.blueprint?.templates.values() ?? [];
  return {
    writes: [...(earlier.length === 0 ? namedObjectsOf(plan).writes : []), ...(write ? [write] : [])],
    preconditions: preconditionsOf(scope, live, [unwrittenClass, ...templates]),
    groups,
    oneGroupAtATime: groups.some((group) => upgradesWorkers(group, previous)),
    controlPlane: controlPlaneAt(plan, change.after),
    chained: change.after.hop === undefined ? undefined : true,
  };
}

/**
 * A class's new default does not by itself cause a write. Any write includes it, since the webhook will have added
 * it.
 */
function clusterWrite(
  edit: Edit,
  { before, after, isLaterHop }: StateChange,
  span: Span,
  earlier: readonly DraftRound[],
): ObjectWrite | undefined {
  const scalesOnly = !carriesEdits(span) || isLaterHop;
  const write = writeOf(edit, { from: before?.cluster, to: after.cluster, scalesOnly });
  if (!write || !before) return write;
  const stored = ({ cluster, blueprint }: State) => withMissingDefaults(cluster, blueprint?.object);
  const from = earlier.some(({ writes }) => writes.some(({ object }) => object.kind === Kind.cluster.kind))
    ? stored(before)
    : before.cluster;
  return writeOf(edit, { from, to: stored(after), scalesOnly });
}

function upgradesWorkers({ live, target }: GroupChange, previous?: GroupChange[]): boolean {
  if (!live || target.role !== 'worker' || target.edited !== 'yes') return false;
  const before = previous?.find((group) => group.live === live)?.target ?? live;
  return target.version !== before.version;
}

function controlPlaneAt({ scope, live, today, backlog }: TopologyPlan, state: State): KubeObject | undefined {
  if (!live?.controlPlane || !today || backlog?.isStalled) return undefined;
  const { object, version } = live.controlPlane;
  const before = { ...today, version };
  const after = { ...state, version: versionFor(state) };
  return predictedControlPlane(object, { scope, before, after });
}

/** An edit to the class is made before the first round, and so belongs to it. */
function stateChangeOf(plan: TopologyPlan, span: Span): StateChange {
  const { scope, live, today, wanted, editedClass } = plan;
  const stateAt = (stage: Stage): State => ({
    cluster: clusterAt(plan, stage),
    blueprint: stage.changed ? wanted.blueprint : editedClass,
  });
  const isFirst = span.from === UNTOUCHED;
  return {
    scope,
    live,
    before: today && (isFirst ? today : stateAt(span.from)),
    after: stateAt(span.to),
    backlog: isFirst ? plan.backlog : undefined,
  };
}

/** Groups leave with the round that shrinks, and join with the one that grows. */
function clusterAt({ live, wanted: { cluster: next } }: TopologyPlan, stage: Stage): KubeObject {
  if (!live || stage.grown) return next;
  if (!stage.shrunk) return live.object;
  const base = stage.changed ? next : live.object;
  const sized = (entry?: Entry): JsonObject => {
    const settings = topologySettings(base, entry);
    const from = liveGroup(live, entry)?.replicas;
    const to = readGroupSettings(topologySettings(next, entry && sameEntryIn(next, entry))).replicas;
    if (from === undefined || to === undefined || settings.replicas === undefined) return settings;
    return { ...settings, replicas: replicasAt(stage, from, to) };
  };

  let cluster = base;
  if (clusterView.read(base).controlPlaneSettings)
    cluster = withValue(cluster, CONTROL_PLANE_SETTINGS, sized());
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
