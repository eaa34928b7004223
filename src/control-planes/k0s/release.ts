// From k0smotron 2.1, a deleting Machine keeps `isNeededScaleUp` false, and `isNeededScaleDown` then takes the next
// member. See its internal/controller/controlplane/scale.go. Up to 2.0.4 it builds the next Machine instead.
import semver from 'semver';
import { refTo } from '../../kube/objects.js';
import type { Fleet } from '../../model/fleet.js';
import { type InstalledProvider, type ProviderId, readInventory } from '../../model/provider.js';
import { blocker, type Finding } from '../../plan/finding.js';
import type { Precondition } from '../../plan/precondition.js';
import type { Step } from '../../plan/step.js';
import { traitsOf } from '../../plan/step-traits.js';
import type { ClusterChange, GroupChange } from '../../planner/change.js';
import type { PlaneMove } from '../checks.js';

/** What is known of the k0smotron that will make the rollout. */
export interface Release {
  /** Its entry in clusterctl's inventory. Installed any other way, it has none. */
  installed?: InstalledProvider;
  /** Once the plan has upgraded its providers. */
  version?: string;
}

const isK0smotron = ({ type, name }: ProviderId) =>
  type === 'ControlPlaneProvider' && name.includes('k0smotron');

export function releaseIn({ objects }: Fleet, ahead: readonly Step[]): Release {
  const installed = readInventory(objects).find(isK0smotron);
  const moves = ahead.flatMap((step) => traitsOf(step).upgrades ?? []);
  return {
    installed,
    version: semver.valid(moves.findLast(isK0smotron)?.to ?? installed?.version) ?? undefined,
  };
}

const replacesMembers = ({ target, roll, strategy, replicas }: GroupChange) =>
  target.role === 'control-plane' && roll !== undefined && strategy.type !== 'InPlace' && replicas.to > 1;

export function checkReplacement({ group, place }: PlaneMove, { version }: Release): Finding[] {
  // Only k0smotron 2 serves v1beta2.
  const isSafe = version ? semver.lt(version, '2.1.0-0') : group.live?.object.apiVersion.endsWith('/v1beta1');
  if (isSafe || !replacesMembers(group)) return [];
  const found = version
    ? `The release here will be v${version}`
    : "clusterctl's inventory does not say which release runs here";
  const message =
    `This replaces the machines of ${place.object}. From k0smotron 2.1, its controller goes on deleting members while one ` +
    `is still being deleted, down to one. ${found}. Change the version alone, with updateStrategy InPlace. Or accept a ` +
    'single member: back up etcd, make this change with replicas: 1, and then raise replicas in a second plan.';
  return [blocker('quorum-at-risk', message, place)];
}

/** The plan goes stale if somebody upgrades k0smotron before a round that replaces members. */
export function withReleasePinned(change: ClusterChange, { installed, version }: Release): ClusterChange {
  if (!installed || semver.valid(installed.version) !== version) return change;
  const expected = { version: installed.version };
  const pin: Precondition = { check: 'content', object: refTo(installed.object), expected };
  const rounds = change.rounds.map((round) =>
    round.groups.some(replacesMembers) ? { ...round, preconditions: [...round.preconditions, pin] } : round,
  );
  return { ...change, rounds };
}
