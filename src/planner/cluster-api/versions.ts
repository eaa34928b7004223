import semver from 'semver';
import { type Group, groupLabel, type Role } from '../../model/group.js';
import { annotationOf } from '../../model/marks.js';
import { blocker, type Finding, type FindingPlace, warning } from '../../plan/finding.js';
import { isDefined } from '../../support/collections.js';
import { minorOf, parseVersion } from '../../support/version.js';

export interface VersionPlan {
  role: Role;
  group?: string;
  live?: Group;
  /** The group as it will be, where that is known. */
  after?: Group;
  version?: string;
  /** It will have to build machines. */
  builds: boolean;
  place: FindingPlace;
}

const SKIP_PREFLIGHT = 'machineset.cluster.x-k8s.io/skip-preflight-checks';

const minor = (version: string) => parseVersion(version)?.minor ?? 0;
const isValid = (version: string | undefined): version is string => semver.valid(version) !== null;

/** Oldest first. A Machine that never joined runs nothing, so an upgrade stuck on it can be taken back. */
function running(group: Group | undefined): string[] {
  const joined = group?.machines.filter(({ node }) => node).map(({ version }) => version) ?? [];
  return (joined.length > 0 ? joined : [group?.version]).filter(isValid).sort(semver.compare);
}

/** The webhooks compare a version with the previous spec at most. These rules go by the running Machines. */
export function checkVersions(groups: VersionPlan[]): Finding[] {
  const controlPlane = groups.find(({ role }) => role === 'control-plane');
  return groups
    .flatMap((group) => {
      const { version, place } = group;
      if (version === undefined) return droppedVersion(group);
      if (!isValid(version)) {
        return blocker(
          'version-invalid',
          `${version} is not a full Kubernetes version. Write one like v1.34.2.`,
          place,
        );
      }
      if (group === controlPlane) return [downgrade(group, version), skippedMinor(group, version)];
      const hasLeader = controlPlane !== undefined && isValid(controlPlane.version);
      return [downgrade(group, version), hasLeader ? skew(group, version, controlPlane) : undefined];
    })
    .filter(isDefined);
}

function droppedVersion(group: VersionPlan): Finding | undefined {
  if (!group.after || !group.live?.version) return undefined;
  const message = `${groupLabel(group)} runs ${group.live.version}, and would be rebuilt with no version at all. Put its version back.`;
  return blocker('version-invalid', message, group.place);
}

function downgrade(group: VersionPlan, version: string): Finding | undefined {
  const newest = running(group.live).at(-1);
  if (!newest || version === group.live?.version || semver.gte(version, newest)) return undefined;
  const fact = `${groupLabel(group)} has machines that run ${newest}, and ${version} is older`;
  return minorOf(version) === minorOf(newest)
    ? warning('version-patch-downgrade', `${fact}. Check that this is meant.`, group.place)
    : blocker(
        'version-downgrade',
        `${fact}. Kubernetes cannot go back a minor version: ask for ${minorOf(newest)}.`,
        group.place,
      );
}

function skippedMinor({ live, place }: VersionPlan, version: string): Finding | undefined {
  const [oldest] = running(live);
  if (!oldest || minor(version) <= minor(oldest) + 1) return undefined;
  const message = `The control plane has machines that run ${oldest}, and can move up only one minor version at a time. Upgrade to 1.${minor(oldest) + 1} before ${minorOf(version)}.`;
  return blocker('version-skips-minor', message, place);
}

function skew(group: VersionPlan, version: string, controlPlane: VersionPlan): Finding | undefined {
  const { version: leader = '' } = controlPlane;
  const [label, leading] = [groupLabel(group), minorOf(leader)];
  if (minor(version) > minor(leader)) {
    const message = `${label} would run ${minorOf(version)}, ahead of its control plane's ${leading}. Upgrade the control plane too.`;
    return blocker('version-skew', message, group.place);
  }
  // The control plane goes first, so it must also tolerate the workers as they are today.
  const [oldest = version] = [...running(group.live), version].sort(semver.compare);
  const allowed = minor(leader) < 28 ? 2 : 3;
  const isMoving = leader !== controlPlane.live?.version || version !== group.live?.version;
  if (minor(leader) - minor(oldest) > allowed && isMoving) {
    const message = `${label} would run ${minorOf(oldest)}, more than ${allowed} minor versions behind its control plane's ${leading}. Upgrade it first.`;
    return blocker('version-skew', message, group.place);
  }
  if (minor(version) === minor(leader) || !needsEqualMinor(group.after ?? group.live)) return undefined;
  const fact = `Cluster API builds no kubeadm machine for ${label} at ${minorOf(version)} while the control plane is at ${leading}`;
  if (group.builds)
    return blocker('version-cannot-join', `${fact}. Move the group to ${leading}.`, group.place);
  return isMoving
    ? warning(
        'version-left-behind',
        `${fact}, so the group will neither heal nor grow until it is upgraded.`,
        group.place,
      )
    : undefined;
}

function needsEqualMinor(group: Group | undefined): boolean {
  const skipped = annotationOf(group?.object, SKIP_PREFLIGHT) ?? '';
  return (
    group?.bootstrapTemplate?.kind === 'KubeadmConfigTemplate' &&
    !/\b(All|KubeadmVersionSkew)\b/.test(skipped)
  );
}
