import { objectName } from '../../kube/objects.js';
import type { Cluster } from '../../model/cluster.js';
import type { Document } from '../../model/desired.js';
import { topologyTrouble } from '../../model/topology.js';
import { blocker, type Finding, type FindingPlace, note, warning } from '../../plan/finding.js';
import type { Round } from '../../planner/change.js';
import { placeIn, type Scope } from '../../planner/scope.js';
import { groupBy, unique } from '../../support/collections.js';
import { objectsAt } from '../../support/json.js';
import { listOf } from '../../support/words.js';
import { isWritten } from './classes.js';
import { type Fault, faultsOf } from './faults.js';
import type { State } from './groups.js';
import type { TopologyPlan } from './rounds.js';
import { misfitsClass } from './variable-checks.js';

/** The faults of one state that another does not have. */
function faultsBeyond(scope: Scope, state: State, other: State | undefined): Fault[] {
  if (state.cluster === other?.cluster && state.blueprint === other.blueprint) return [];
  const faults = faultsOf(scope, state);
  const keyOf = ({ problem, condition }: Fault) => `${problem} ${condition}`;
  const known = new Set(faults.length > 0 && other ? faultsOf(scope, other).map(keyOf) : []);
  return faults.filter((fault) => !known.has(keyOf(fault)));
}

/** A fault that a reconciled cluster already has is none: a provider's defaults supply what refit misses. */
function newFaults(scope: Scope, { live, blueprints }: TopologyPlan, state: State): Fault[] {
  const isReconciled = live && !topologyTrouble(live.object)?.isStalled;
  return faultsBeyond(
    scope,
    state,
    isReconciled ? { cluster: live.object, blueprint: blueprints.live } : undefined,
  );
}

/** The class is written first, and the controller can render nothing from it until the Cluster is written too. */
export function stallsOnClassAlone(scope: Scope, plan: TopologyPlan): boolean {
  const { live, blueprints, classPlans } = plan;
  if (!live || !isWritten(classPlans.live)) return false;
  const state = { cluster: live.object, blueprint: blueprints.edited };
  return (
    misfitsClass(scope, state.cluster, state.blueprint?.object) ||
    newFaults(scope, plan, state).some(({ isCertain }) => isCertain)
  );
}

/** Old files have no conditions, and there a fault that the new ones mend is the only sign. */
export function isStalled(scope: Scope, today: State, wanted: State): boolean {
  if (
    topologyTrouble(today.cluster)?.isStalled ||
    misfitsClass(scope, today.cluster, today.blueprint?.object)
  )
    return true;
  return scope.snapshot.assumed && faultsBeyond(scope, today, wanted).some(({ isCertain }) => isCertain);
}

export function* checkRendering(
  scope: Scope,
  plan: TopologyPlan,
  fallback: FindingPlace,
): Generator<Finding> {
  const { next, blueprints, classPlans } = plan;
  const { name } = next.metadata;
  const faults = newFaults(scope, plan, { cluster: next, blueprint: blueprints.next });
  const document = classPlans.next?.edit.document;
  for (const [problem, alike] of groupBy(faults, ({ problem }) => problem)) {
    const isCertain = alike.some((fault) => fault.isCertain);
    const subjects = listOf(unique(alike.map(({ subject }) => subject)));
    const message = `${problem}. Cluster API ${isCertain ? 'would' : 'may'} then fail on ${subjects}, and stop reconciling all of ${name}. Correct the patch, or what it is applied to.`;
    const place = document ? placeIn(document, pathIn(document, alike[0]?.origin), name) : fallback;
    yield (isCertain ? blocker : warning)('patch-fails', message, place);
  }
}

/** The live class may have patches that its file lacks, so a patch is found by its name. */
function pathIn({ object }: Document, origin: Fault['origin']): string {
  const index = objectsAt(object, 'spec.patches').findIndex(({ name }) => name === origin?.patch);
  return origin && index >= 0 ? `spec.patches.${index}.${origin.path}` : 'spec.patches';
}

/** The controller is at work on a new version or group, or waits because the topology tells it to. */
const UNDER_WAY = /(Pending|Upgrading|Creating)$/;
const DEFERRED = /Deferred$/;

/** What the controller says of the cluster today. */
export function checkReconciled({ name, object }: Cluster, plan: TopologyPlan, rounds: Round[]): Finding[] {
  const trouble = topologyTrouble(object);
  if (!trouble) return [];
  const { reason, description } = trouble;
  const place = { cluster: name, object: objectName(object) };
  const said = `The topology of ${name} is not reconciled. Its controller reports ${description}.`;
  const hasRounds = rounds.length > 0;
  if (!trouble.isStalled) {
    const isExpected = DEFERRED.test(reason) || (hasRounds && UNDER_WAY.test(reason));
    return [(isExpected ? note : warning)('topology-not-reconciled', said, place)];
  }
  if (plan.backlog) {
    const message = `${said} Unless this plan mends that, apply will halt. Edits that were made meanwhile take effect with it.`;
    return [warning('topology-stalled', message, place)];
  }
  const message = `${said} No edit reaches its machines until that is mended, and these files do not mend it.`;
  return [(hasRounds ? blocker : warning)('topology-stalled', message, place)];
}
