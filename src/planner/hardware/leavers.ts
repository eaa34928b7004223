import { Annotation } from '../../kube/names.js';
import { keyOf } from '../../kube/objects.js';
import { type Cluster, groupsOf } from '../../model/cluster.js';
import type { Fleet } from '../../model/fleet.js';
import type { Group } from '../../model/group.js';
import { hasFailed, type Machine, nameInPlan } from '../../model/machine.js';
import { annotationOf } from '../../model/marks.js';
import { compareText, groupBy, sum } from '../../support/collections.js';
import type { ClusterChange, GroupChange } from '../change.js';

/** Who runs on a host. */
export interface HostConsumer {
  cluster: Cluster;
  group: Group;
}

/** By host. */
export function consumersOf(fleet: Fleet): Map<string, HostConsumer> {
  const consumers = new Map<string, HostConsumer>();
  for (const cluster of fleet.clusters.values()) {
    for (const group of groupsOf(cluster)) {
      for (const machine of group.machines) if (machine.host) consumers.set(machine.host, { cluster, group });
    }
  }
  return consumers;
}

/** Which of a group's Machines a scale-down takes first. */
export function leavingOrder(group: Group, isUnwanted: (host: string) => boolean): Machine[] {
  // The controller takes the first two kinds whatever refit asks of it.
  const preferences: ((machine: Machine) => boolean)[] = [
    (machine) => machine.deleting,
    (machine) => annotationOf(machine.object, Annotation.deleteMachine) !== undefined,
    (machine) => machine.host !== undefined && isUnwanted(machine.host),
    (machine) => machine.node === undefined || hasFailed(machine),
    (machine) => !machine.upToDate,
    () => true,
  ];
  return group.machines
    .map((machine) => ({ machine, rank: preferences.findIndex((prefers) => prefers(machine)) }))
    .sort((a, b) => a.rank - b.rank || compareText(nameInPlan(b.machine), nameInPlan(a.machine)))
    .map(({ machine }) => machine);
}

/** What the plan's rounds do with the Machines that a group has today. */
interface Turnover {
  /** How many go with a scale-down. */
  shrinks: number;
  /** Whether the rest are sure to be replaced. */
  replaced: boolean;
}

export function turnoversOf(changes: ClusterChange[]): (group: Group) => Turnover {
  const rounds = groupBy(
    changes.flatMap((change) => change.rounds.flatMap((round) => round.groups)),
    ({ live }) => live && keyOf(live.object),
  );
  const replacesAll = ({ roll, strategy }: GroupChange) =>
    roll?.certainty === 'certain' && !roll.pending && strategy.type !== 'InPlace';
  return ({ object }) => {
    const all = rounds.get(keyOf(object)) ?? [];
    const replacedIn = all.findIndex(replacesAll);
    const early = replacedIn < 0 ? all : all.slice(0, replacedIn + 1);
    return {
      shrinks: sum(early.map(({ replicas }) => Math.max(0, replicas.from - replicas.to))),
      replaced: replacedIn >= 0,
    };
  };
}
