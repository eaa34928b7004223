import { machineView } from '../../api/cluster-api.js';
import { CLEANUP_HOOKS } from '../../control-planes/registry.js';
import { Annotation } from '../../kube/names.js';
import { conditionOf, hasCondition, type KubeObject, qualifiedName } from '../../kube/objects.js';
import { type Cluster, clusterKey, findGroup, groupsOf, isUnrendered } from '../../model/cluster.js';
import {
  currentMachineSet,
  fieldsApart,
  type Group,
  groupLabel,
  hasObservedGeneration,
} from '../../model/group.js';
import {
  hasFailed,
  isNodeUnreachable,
  type Machine,
  nameInPlan,
  needsRemediation,
  ownerName,
} from '../../model/machine.js';
import { type MarkOwner, ownerOfMark } from '../../model/mark-owner.js';
import { annotationOf, isHeldByRefit, Mark } from '../../model/marks.js';
import { topologyTrouble } from '../../model/topology.js';
import type * as State from '../../rollout/state.js';
import { withoutQuotations } from '../../secrets/text.js';
import { sortedBy } from '../../support/collections.js';
import { waitingFor } from './comparison.js';
import { debtsOf } from './debts.js';
import { isMarked, isMarkedBy, pausedManagerOf } from './marks.js';
import { type GroupId, groupKey, idOf } from './rounds.js';
import { isEditedUnderHold, isHeldForClassEdit, sealOf } from './seals.js';

/** A round as `decide` sees it, with the objects behind it. */
export interface Reading {
  round: State.Round;
  owner: MarkOwner;
  cluster?: Cluster;
  /** The plan changes no field of its groups that it has no prediction for. */
  isPredicted?: boolean;
  /** Its groups are held for an edit to its class, and not to its own specs. */
  isClassEdit?: boolean;
}

/** What a plan adds to the objects of a group. */
export interface GroupPlan extends Pick<State.Group, 'verdict' | 'tasks'> {
  /** As its rollout was approved. */
  maxUnavailable?: number;
  listed?: (machine: Machine) => State.Machine['listedAs'];
  /** A Machine that has been on its way in or out since before this time is overdue. */
  overdueBefore?: number;
}

const UNPLANNED: GroupPlan = { verdict: { is: 'as-planned' }, tasks: [] };

/** What the objects alone say of a cluster. */
export function readCluster(cluster: Cluster | undefined, owner: MarkOwner) {
  const failure = cluster?.rendering.failure;
  const isFinal = topologyTrouble(cluster?.object)?.isStalled === true;
  return {
    isMarked: cluster !== undefined && isMarked(cluster, owner),
    isPaused: pausedManagerOf(cluster, owner) !== undefined,
    unrendered: cluster && isUnrendered(cluster) ? waitingFor(cluster) : undefined,
    failure:
      failure !== undefined && (isFinal || cluster?.source) ? { message: failure, isFinal } : undefined,
  };
}

/** A cluster for which no plan is in hand. */
export function readUnplanned(cluster: Cluster, owner: MarkOwner, groups = groupsOf(cluster)): Reading {
  const id = clusterKey(cluster);
  const round: State.Round = {
    ...readCluster(cluster, owner),
    id,
    cluster: cluster.name,
    stage: 'written',
    reserves: [],
    groups: groups.map((group) => readGroup(id, idOf(group), cluster, owner, UNPLANNED)),
  };
  return { round, owner, cluster };
}

export function readGroup(
  round: string,
  id: GroupId,
  cluster: Cluster | undefined,
  owner: MarkOwner,
  plan: GroupPlan,
): State.Group {
  const { verdict, tasks } = plan;
  const debts = debtsOf(cluster)
    .filter(({ group }) => group === id.group)
    .map(({ machine, host, isReplaced }) => ({ machine, name: host, isReplaced }));
  const planned = { id: groupKey(round, id), label: groupLabel(id), role: id.role, verdict, tasks, debts };
  const group = findGroup(cluster, id);
  if (!group) {
    const nothing = { replicas: 0, maxUnavailable: 0, machines: [], sets: [] };
    return { ...planned, ...nothing, presence: 'absent', hold: 'none', seal: 'none' };
  }
  const { object, role, replicas, autoscaled } = group;
  const current = role === 'worker' ? currentMachineSet(group) : undefined;
  const machines =
    role === 'worker'
      ? group.machines
      : sortedBy(group.machines, (each) => each.object.metadata.creationTimestamp ?? '');
  return {
    presence: object.metadata.deletionTimestamp ? 'deleting' : 'present',
    ...planned,
    replicas,
    maxUnavailable: plan.maxUnavailable ?? group.strategy.maxUnavailable,
    autoscaled,
    isUnbrakable: group.isUnbrakable,
    steeredSize: group.steeredSize,
    hold: holdOn(group, owner),
    mayBeEdited: isEditedUnderHold(object) || isHeldForClassEdit(object),
    isUnobserved: !hasObservedGeneration(group),
    seal: sealOf(group, owner).state,
    machines: machines.map((machine) => readMachine(machine, owner, plan)),
    sets: group.machineSets.map((set) => ({
      id: qualifiedName(set.object),
      replicas: set.replicas ?? 0,
      isCurrent: set === current,
      difference: fieldsApart(set, group).join(', '),
    })),
    bareNodes: machines.length === 0 ? group.nodes : [],
  };
}

function holdOn({ object, held }: Group, owner: MarkOwner): State.Group['hold'] {
  if (!held) return 'none';
  if (!isHeldByRefit(object)) return 'foreign';
  return isMarkedBy(object, Mark.hold, owner) ? 'own' : 'inherited';
}

/** The healthy Machines, as last read. A Machine that has not changed is the same object on the next turn. */
const settled = new WeakMap<Machine, { owner: MarkOwner; state: State.Machine }>();

export function readMachine(
  machine: Machine,
  owner: MarkOwner,
  plan: Omit<GroupPlan, 'verdict' | 'tasks'>,
): State.Machine {
  const [listedAs, last] = [plan.listed?.(machine), settled.get(machine)];
  if (last?.owner === owner && last.state.listedAs === listedAs) return last.state;
  const { object, upToDate, deleting, healthy } = machine;
  const { namespace, creationTimestamp, deletionTimestamp } = object.metadata;
  const has = (name: string) => annotationOf(object, name) !== undefined;
  const set = ownerName(object, 'MachineSet');
  const marks: State.MachineMark[] = (['brake', 'shield', 'leaving'] as const).filter((mark) =>
    has(Mark[mark]),
  );
  if (isMarkedBy(object, Mark.original, owner)) marks.push('original');
  const state: State.Machine = {
    id: qualifiedName(object),
    name: nameInPlan(machine),
    set: set && `${namespace}/${set}`,
    hasHost: machine.host !== undefined,
    hasNode: machine.hasJoined,
    upToDate,
    deleting,
    healthy,
    // A brake can land just after a drain has begun. That Node no longer serves.
    failed: hasFailed(machine) || (deleting && machineView.readField(object, 'drainStartedAt') !== undefined),
    awaitsCleanup: CLEANUP_HOOKS.some(has),
    isChosen: has(Annotation.deleteMachine) && !has(Mark.leaving),
    listedAs,
    marks,
    replaces: ownerOfMark(object, Mark.replacement)?.replaces,
    isInherited: has(Mark.brake) && !isMarkedBy(object, Mark.brake, owner),
  };
  // Most Machines are healthy, and need no more reading.
  if (healthy && !state.failed && (upToDate || set)) {
    settled.set(machine, { owner, state });
    return state;
  }
  return {
    isReady: hasCondition(object, 'NodeReady', 'True'),
    ...state,
    unreachable: isNodeUnreachable(machine),
    needsRemediation: needsRemediation(machine),
    isOverdue: Date.parse(deletionTimestamp ?? creationTimestamp ?? '') < (plan.overdueBefore ?? 0),
    difference: differenceOf(object),
  };
}

/** The condition lists one field a line. */
function differenceOf(machine: KubeObject): string | undefined {
  const { status, message = '' } = conditionOf(machine, 'UpToDate') ?? {};
  const fields = withoutQuotations(message).replace(/^\* /gm, '').trim().split('\n');
  return status === 'False' && message ? fields.join('; ') : undefined;
}
