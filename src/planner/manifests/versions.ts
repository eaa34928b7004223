import semver from 'semver';
import { rulesFor } from '../../control-planes/planners.js';
import { profileOf } from '../../control-planes/registry.js';
import { type Group, groupLabel, type Role } from '../../model/group.js';
import { blocker, type Finding, type FindingPlace, warning } from '../../plan/finding.js';
import { minorOf, parseVersion } from '../../support/version.js';
import type { Round } from '../change.js';
import { buildingGroups } from './machine-checks.js';

export interface VersionPlan {
  role: Role;
  group?: string;
  live?: Group;
  /** The group as it will be, where that is known. */
  after?: Group;
  version?: string;
  place: FindingPlace;
}

const minor = (version: string) => parseVersion(version)?.minor ?? 0;
const isValid = (version: string | undefined): version is string => semver.parse(version)?.major === 1;

/**
 * The versions that a group runs, oldest first. A Machine that never joined is left out, so its upgrade can be
 * undone.
 */
function running(group: Group | undefined): string[] {
  const joined = group?.machines.filter(({ hasJoined }) => hasJoined).map(({ version }) => version) ?? [];
  return (joined.length > 0 ? joined : [group?.version]).filter(isValid).sort(semver.compare);
}

/** Checks versions against the running Machines. The webhooks compare only with the previous spec. */
export function* checkVersions(groups: VersionPlan[], rounds: Round[]): Generator<Finding> {
  const controlPlane = groups.find(({ role }) => role === 'control-plane');
  const building = buildingGroups(rounds);
  for (const group of groups) {
    const { version, live, place } = group;
    if (!isValid(version)) {
      yield* checkUnusable(group);
      continue;
    }
    yield* checkDowngrade(group, version);
    if (group === controlPlane) {
      yield* checkSuffix(group, version);
      const [oldest] = running(live);
      if (!oldest || minor(version) <= minor(oldest) + 1) continue;
      const message = `The control plane has machines that run ${oldest}, and can move up only one minor version at a time. Upgrade to 1.${minor(oldest) + 1} before ${minorOf(version)}.`;
      yield blocker('version-skips-minor', message, place);
    } else if (controlPlane) {
      const builds = building.some(({ target }) => target.group === group.group);
      yield* checkSkew(group, controlPlane, builds);
    }
  }
}

function checkUnusable(group: VersionPlan): Finding[] {
  const { version, live, after, place } = group;
  if (version === undefined && !(after && live?.version)) return [];
  const message =
    version === undefined
      ? `${groupLabel(group)} runs ${live?.version}, and would be rebuilt with no version at all. Put its version back.`
      : `${version} is not a full Kubernetes version. Write one like v1.34.2.`;
  return [blocker('version-invalid', message, place)];
}

function checkSuffix({ live, after, place }: VersionPlan, version: string): Finding[] {
  const object = (after ?? live)?.object;
  const suffix = rulesFor(object).versionSuffix;
  if (!suffix || version === live?.version || suffix.pattern.test(version)) return [];
  const message = `${version} is not a release of ${profileOf(object)?.title}. Write one like v${semver.coerce(version)}${suffix.example}.`;
  return [blocker('version-invalid', message, place)];
}

/** Any other suffix names a distribution's build, which semver would take for a pre-release. */
const withoutBuild = (version: string) => version.replace(/^([^-+]*)-(?!alpha|beta|rc).*/, '$1');

function checkDowngrade(group: VersionPlan, version: string): Finding[] {
  const newest = running(group.live).at(-1);
  if (!newest || version === group.live?.version) return [];
  if (semver.gte(withoutBuild(version), withoutBuild(newest))) return [];
  const fact = `${groupLabel(group)} has machines that run ${newest}, and ${version} is older`;
  if (minorOf(version) === minorOf(newest)) {
    return [warning('version-patch-downgrade', `${fact}. Check that this is meant.`, group.place)];
  }
  const message = `${fact}. Kubernetes cannot go back a minor version: ask for ${minorOf(newest)}.`;
  return [blocker('version-downgrade', message, group.place)];
}

/** Compares a worker group's version with its control plane's. `builds`: the plan gives the group new machines. */
function checkSkew(group: VersionPlan, controlPlane: VersionPlan, builds: boolean): Finding[] {
  const { version, place } = group;
  if (!isValid(version) || !isValid(controlPlane.version)) return [];
  const isMoving = [group, controlPlane].some((each) => each.version !== each.live?.version);
  const [label, leading] = [groupLabel(group), minorOf(controlPlane.version)];
  if (minor(version) > minor(controlPlane.version)) {
    const message = `${label} would run ${minorOf(version)}, ahead of its control plane's ${leading}. Upgrade the control plane too.`;
    return [blocker('version-skew', message, place)];
  }
  // The control plane goes first, so it must also tolerate the workers as they are today.
  const [oldest = version] = [...running(group.live), version].sort(semver.compare);
  const allowed = minor(controlPlane.version) < 28 ? 2 : 3;
  if (minor(controlPlane.version) - minor(oldest) > allowed && isMoving) {
    const message = `${label} would run ${minorOf(oldest)}, more than ${allowed} minor versions behind its control plane's ${leading}. Upgrade it first.`;
    return [blocker('version-skew', message, place)];
  }
  const planned = group.after ?? group.live;
  const bootstrap = planned?.bootstrapTemplate;
  if (
    minor(version) === minor(controlPlane.version) ||
    !planned ||
    !rulesFor(bootstrap).needsEqualMinor?.(planned)
  )
    return [];
  const fact = `Cluster API builds no ${profileOf(bootstrap)?.title} machine for ${label} at ${minorOf(version)} while the control plane is at ${leading}`;
  if (builds) return [blocker('version-cannot-join', `${fact}. Move the group to ${leading}.`, place)];
  const message = `${fact}, so the group will neither heal nor grow until it is upgraded.`;
  return isMoving ? [warning('version-left-behind', message, place)] : [];
}
