// What kubeadm's webhook would refuse, and the other control planes' accept.

import { STRATEGY } from '../api/cluster-api.js';
import { parseFields } from '../api/view.js';
import { type KubeObject, objectName } from '../kube/objects.js';
import { hasNeverServed, nameInPlan } from '../model/machine.js';
import { FEWEST_TO_LOSE_ONE } from '../model/strategy.js';
import { blocker, type Finding, type FindingPlace, warning } from '../plan/finding.js';
import type { ClusterChange, GroupChange, Round } from '../planner/change.js';
import { movesHosts } from '../planner/rounds.js';
import { uniqueBy } from '../support/collections.js';
import { textAt } from '../support/json.js';
import { parseVersion } from '../support/version.js';
import { count, listOf } from '../support/words.js';
import type { Reviewed, SettingFault } from './profile.js';
import { groupViewOf } from './registry.js';

/** A round that moves the hosts of a control plane. */
export interface PlaneMove {
  group: GroupChange;
  /** The control plane as the round leaves it. */
  object: KubeObject;
  /** If not, a class's patch hides it, and `object` is the live one. */
  isForeseen: boolean;
  place: FindingPlace;
}

/** Lets `review` check each round's move of the control plane's hosts, and put another in its place. */
export function reviewMoves(
  change: ClusterChange,
  review: (move: PlaneMove) => { group?: GroupChange; findings: Finding[] },
): Reviewed {
  const findings: Finding[] = [];
  const reviewed = ({ controlPlane }: Round, group: GroupChange) => {
    const object = controlPlane ?? group.live?.object;
    if (!object || group.target.role !== 'control-plane' || !movesHosts(group)) return group;
    const place = { cluster: change.name, object: objectName(object) };
    const move = { group, object, isForeseen: controlPlane !== undefined, place };
    const outcome = review(move);
    findings.push(...outcome.findings, ...checkQuorum({ ...move, group: outcome.group ?? group }));
    return outcome.group ?? group;
  };
  const rounds = change.rounds.map((round) => ({
    ...round,
    groups: round.groups.map((group) => reviewed(round, group)),
  }));
  return { change: { ...change, rounds }, findings: uniqueBy(findings, ({ message }) => message) };
}

function* checkQuorum({ group: { replicas, roll, strategy }, place }: PlaneMove): Generator<Finding> {
  if (replicas.to < 1) {
    yield blocker('replicas-invalid', 'A control plane needs at least one replica.', place);
  } else if (
    roll &&
    strategy.type !== 'InPlace' &&
    strategy.maxSurge === 0 &&
    replicas.to < FEWEST_TO_LOSE_ONE
  ) {
    const message = `${place.object} would give up a member before it has built the next, and has ${count(replicas.to, 'replica')}. That needs three. Set its maxSurge to 1.`;
    yield blocker('quorum-at-risk', message, place);
  } else if (replicas.to !== replicas.from && replicas.to % 2 === 0) {
    const message = `With ${replicas.to} members, etcd survives no more failures than with ${replicas.to - 1}. Give ${place.object} an odd number of replicas.`;
    yield warning('replicas-even', message, place);
  }
}

/** For a controller that is left to follow its `rolloutStrategy`. */
export function checkRollingUpdate({ group, object, place }: PlaneMove): Finding[] {
  const written = groupViewOf(object).readField(object, 'strategy');
  if (!group.roll || written === undefined) return [];
  const { type, maxSurge = 1 } = parseFields(STRATEGY, written);
  if (type !== 'RollingUpdate') {
    const message = `${place.object} would keep its outdated machines, since its rolloutStrategy.type is ${type ?? 'not set'}. Set it to RollingUpdate.`;
    return [blocker('strategy-unsupported', message, place)];
  }
  const message = `refit paces a control plane one host at a time. Set the maxSurge of ${place.object} to 0 or 1.`;
  return maxSurge === 0 || maxSurge === 1 ? [] : [blocker('strategy-unsupported', message, place)];
}

/** For a control plane that no brake can stop before it removes a member. */
export function checkMembers({ group: { live, roll, replicas }, place }: PlaneMove): Finding[] {
  const unwell =
    live?.machines.filter((each) => !each.healthy && !each.deleting && !hasNeverServed(each)) ?? [];
  if (unwell.length === 0 || !(roll || replicas.to < replicas.from)) return [];
  const message = `${place.object} is not healthy on ${listOf(unwell.map(nameInPlan))}, and no brake can keep it from taking down another member. Repair or delete each such Machine first.`;
  return [blocker('quorum-at-risk', message, place)];
}

/** Says what a rollout without brakes gives up. `why` is a clause. */
export function warnUnbraked({ place }: PlaneMove, why: string): Finding {
  const message =
    `${why}. Apply checks every host of ${place.object} once, before the first goes. No check can come between hosts: ` +
    'not the gate, local data, budgets, the server, quorum or the first replacement. It continues if refit dies.';
  return warning('rollout-unbraked', message, place);
}

/** Where a bootstrap config names a release, that is installed whatever the Machine asks for. */
export function pinnedVersionIn(object: KubeObject, path: string, version?: string): SettingFault[] {
  const pinned = textAt(object, path);
  const [found, wanted] = [pinned, version].map(parseVersion);
  if (!found || !wanted || (found.minor === wanted.minor && found.patch === wanted.patch)) return [];
  const problem = `${path} is ${pinned}, so hosts would be wiped to install that and not ${version}. Change it too, or take it out`;
  return [{ code: 'version-pinned', isRefused: false, path, problem }];
}
