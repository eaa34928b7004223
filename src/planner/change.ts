import type { HostInventory } from '../hosts/inventory.js';
import type { KubeObject } from '../kube/objects.js';
import type { ClusterManager } from '../managers/manager.js';
import { type Cluster, groupsOf } from '../model/cluster.js';
import { type Group, hasObservedGeneration, nodesWithoutMachines } from '../model/group.js';
import type { Host } from '../model/host.js';
import { isDueToGo } from '../model/machine.js';
import { isHeldByRefit } from '../model/marks.js';
import type { HostSelector } from '../model/selector.js';
import type { Strategy } from '../model/strategy.js';
import type { GroupTarget, PlannedCluster, PlannedRound } from '../plan/cluster.js';
import type { Precondition } from '../plan/precondition.js';
import type { ClusterStep } from '../plan/step.js';
import type { Certainty, Effect, Reason } from '../plan/steps/base.js';
import type { ObjectWrite } from '../plan/write.js';
import type { Contribution } from './context.js';

/**
 * One cluster's change, whoever manages it. The manager's planner says what is written and what that will do
 * to each group. The scheduler then assigns hosts, orders the work and makes the steps.
 */
export interface ClusterChange extends Omit<PlannedCluster, 'manager' | 'rounds' | 'wave'> {
  manager: ClusterManager;
  /** It moves to another release of its manager. No cluster may run a newer one than its management cluster. */
  changesRelease?: boolean;
  /** What its manager sets in the control plane, and refit cannot foresee. */
  unforeseen?: string;
  /** Absent for a cluster that is yet to be created. */
  live?: Cluster;
  /** None when the files describe the cluster as it is and nothing is pending. */
  rounds: Round[];
  /** Steps outside the cluster, such as a `class.apply`, that its first round needs. */
  needs: string[];
}

export interface ClusterContribution extends Contribution {
  /** Every cluster that the files describe or reach, changed or not. */
  clusters: ClusterChange[];
}

/** One write of the specs and all that follows from it. A planner gives scaling and rolling a round each where it can. */
export interface Round {
  /** Such as `Shrink` or `Upgrade to 1.34`. */
  title: string;
  writes: ObjectWrite[];
  preconditions: Precondition[];
  /** Every group, the control plane first. */
  groups: GroupChange[];
  /** The worker groups receive their change one by one, in the order above. */
  oneGroupAtATime?: boolean;
  chained?: PlannedRound['chained'];
  /** The spares that the cluster's controller demands before it acts, given the hosts that are then free. */
  gate?: (spares: readonly Pick<Host, 'id' | 'labels'>[]) => PlannedRound['gate'];
  /** The control plane as it will be, as far as that can be foreseen. */
  controlPlane?: KubeObject;
  /** Follows the control plane and precedes the workers. The scheduler gives it its round, its needs and a prefix to its id. */
  followUp?: ClusterStep;
}

export interface GroupChange {
  target: GroupTarget;
  /** The group as it is today, before any round. */
  live?: Group;
  replicas: { from: number; to: number };
  /** The one in force after the write. */
  strategy: Strategy;
  /** After the write. Absent when hosts are not counted. */
  selector?: HostSelector;
  inventory?: HostInventory;
  /** A new group that cannot be held, so it claims hosts while the control plane rolls. */
  startsWithSpec?: boolean;
  /** `pending`: only the Machines that are already outdated go, and those on the `retired` hosts. */
  roll?: { certainty: Certainty; reasons: Reason[]; pending?: boolean; retired?: string[] };
  /** An extension may update its outdated Machines, which are then not replaced. */
  mayBeInPlace?: boolean;
  /** What the rollout changes, where no write shows that. */
  effects?: Effect[];
  /** The Machines, by name, that are rebuilt at the operator's word. */
  replace?: { machines: string[]; reasons: Reason[] };
  templates: TemplateChange[];
  /** What new machines are built from, where a controller makes their template: a rendering, or a manager's config. */
  machineTemplate?: KubeObject;
  /** Where such a config has its workflow. */
  workflowPath?: string;
}

export interface TemplateChange {
  templateKind: string;
  from?: string;
  to?: string;
  certainty: Certainty;
  reasons: Reason[];
  /** Where refit regenerates the template itself: the new one before the round, the old one's deletion after. */
  create?: ObjectWrite;
  remove?: ObjectWrite;
}

function pendingRoll(live: Group): GroupChange['roll'] {
  if (live.machines.some(isDueToGo)) {
    return { certainty: 'certain', reasons: [{ message: 'a rollout was already pending' }], pending: true };
  }
  if (!isHeldByRefit(live.object)) return undefined;
  const possible = (message: string): GroupChange['roll'] => ({
    certainty: 'possible',
    reasons: [{ message }],
  });
  if (nodesWithoutMachines(live).length > 0)
    return possible('an earlier run held it, and it has no Machines to show what is left to replace');
  // Only its controller can tell whether its settings have changed, and the hold has kept it from looking.
  const isUnjudged = live.role === 'control-plane' && !hasObservedGeneration(live);
  return isUnjudged ? possible('its spec changed while an earlier run held it') : undefined;
}

/** A group that was parked before it could scale has its new `replicas`, but still its old machines. */
export function presentSize(live: Group): number {
  const isParkedAtRest =
    (isHeldByRefit(live.object) || live.steeredSize !== undefined) &&
    !live.autoscaled &&
    live.machines.every(({ upToDate }) => upToDate);
  return isParkedAtRest ? live.machines.length : live.replicas;
}

/** A group that no edit touches. Machines that were already outdated, or left at a brake, still have to go. */
export function unchangedGroup(live: Group): GroupChange {
  const named = (template?: { name: string }) => template && { oneOf: [template.name] };
  return {
    target: {
      role: live.role,
      group: live.name,
      edited: 'no',
      version: live.version,
      replicas: live.autoscaled ? undefined : live.replicas,
      infrastructureTemplate: named(live.infrastructureTemplate),
      bootstrapTemplate: named(live.bootstrapTemplate),
    },
    live,
    replicas: { from: live.replicas, to: live.replicas },
    strategy: live.strategy,
    selector: live.selector,
    inventory: live.inventory,
    roll: pendingRoll(live),
    templates: [],
  };
}

/** The selectors that a cluster has today, and those that the plan gives it. */
export function selectorsOf({ live, rounds }: ClusterChange): HostSelector[] {
  const groups = [...(live ? groupsOf(live) : []), ...rounds.flatMap((round) => round.groups)];
  return groups.flatMap(({ selector }) => (selector ? [selector] : []));
}

/** A round that writes nothing, for work that needs no edit: a pending rollout, a retired host, a repair. */
export function unchangedRound(live: Cluster, title: string): Round {
  return {
    title,
    writes: [],
    preconditions: [{ check: 'not-paused', cluster: { namespace: live.namespace, name: live.name } }],
    groups: groupsOf(live).map(unchangedGroup),
    controlPlane: live.controlPlane?.object,
  };
}

/** The same, for work that follows the cluster's rounds. Its groups are as those leave them, with nothing more to do. */
export function roundAfter({ rounds }: ClusterChange, live: Cluster, title: string): Round {
  const unchanged = unchangedRound(live, title);
  const { groups, controlPlane } = rounds.at(-1) ?? unchanged;
  const atRest = (group: GroupChange): GroupChange => ({
    ...group,
    target: { ...group.target, edited: 'no', replicas: undefined },
    replicas: { from: group.replicas.to, to: group.replicas.to },
    roll: undefined,
    replace: undefined,
    startsWithSpec: undefined,
    templates: [],
  });
  const staying = groups.filter(({ target }) => target.edited !== 'removed');
  return { ...unchanged, groups: staying.map(atRest), controlPlane };
}
