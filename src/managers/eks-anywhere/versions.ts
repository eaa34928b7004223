import { annotationOf } from '../../model/marks.js';
import { blocker, type Finding } from '../../plan/finding.js';
import { minorOf, parseVersion } from '../../support/version.js';
import {
  describeGroup,
  findNodeGroup,
  liveGroupOf,
  type NodeGroup,
  nodeGroupsOf,
  placeOf,
  type Specs,
  type Subject,
} from './specs.js';
import { statusView } from './views.js';

/** A Kubernetes version as EKS Anywhere's specs give it, such as `1.34`. */
export const MINOR = /^1\.[1-9]\d{0,2}$/;

/** How many minors `to` is above `from`. NaN, which fails every comparison, unless they share a major. */
export function minorsBetween(from: string | undefined, to: string | undefined): number {
  const [old, next] = [parseVersion(from), parseVersion(to)];
  return old && next && old.major === next.major ? next.minor - old.minor : Number.NaN;
}

/** One minor up from `from`, but not past `limit`. */
export function stepTowards(from: string, limit: string): string {
  const version = parseVersion(from);
  return version && minorsBetween(from, limit) > 1 ? `${version.major}.${version.minor + 1}` : limit;
}

const SKIP_RELEASE_SKEW = 'anywhere.eks.amazonaws.com/skip-eksa-version-skew-check';

/** More than any release offers, so a longer upgrade must be a typing mistake. */
const MOST_HOPS = 10;

function versionPlace({ cluster }: Specs, group: NodeGroup) {
  return placeOf(cluster, ...(group.pin ? group.path : ['spec']), 'kubernetesVersion');
}

/** Version changes that no series of rounds can make. See pkg/api/v1alpha1/versionskew.go. */
export function* checkMinors({ current, desired }: Subject): Generator<Finding> {
  for (const group of nodeGroupsOf(desired)) {
    const old = findNodeGroup(current, group.name);
    // A group that follows the cluster's version would only repeat the control plane's finding.
    if (!old || (group.role === 'worker' && !group.pin && !old.pin)) continue;
    const hops = minorsBetween(old.minor, group.minor);
    const move = `Kubernetes cannot go from ${old.minor} to ${group.minor} on ${describeGroup(group)}`;
    if (hops < 0) {
      const message = `${move}: EKS Anywhere refuses every downgrade, even of an upgrade that has not finished. Keep ${old.minor}.`;
      yield blocker('version-skew', message, versionPlace(desired, group));
    } else if (hops > MOST_HOPS) {
      const message = `${move}: one plan covers at most ${MOST_HOPS} minors.`;
      yield blocker('version-skew', message, versionPlace(desired, group));
    }
  }
}

/** The webhook measures from the stored spec, so on its own it lets an unfinished upgrade skip a minor. */
export function* checkRunning({ live, current }: Subject, next: Specs): Generator<Finding> {
  for (const group of nodeGroupsOf(next)) {
    const stored = findNodeGroup(current, group.name)?.minor;
    const machines = liveGroupOf(live, group)?.machines ?? [];
    const behind = machines.find(({ version }) => minorsBetween(version, group.minor) > 1);
    if (!behind?.version || minorsBetween(stored, group.minor) !== 1) continue;
    const message =
      `Machines of ${describeGroup(group)} still run ${minorOf(behind.version)}, so going to ${group.minor} would ` +
      `skip a minor. Finish the upgrade to ${stored} first.`;
    yield blocker('version-skew', message, versionPlace(next, group));
  }
}

export function* checkReleaseSkew({ current, desired }: Subject): Generator<Finding> {
  const { cluster } = desired;
  const [from, to] = [current.cluster.spec.eksaVersion, cluster.spec.eksaVersion];
  const stored = current.cluster.object;
  if (!parseVersion(from) || !parseVersion(to) || annotationOf(stored, SKIP_RELEASE_SKEW) === 'true') return;
  const hops = minorsBetween(from, to);
  const isRepair = hops < 0 && statusView.read(stored).failureReason === 'EksaVersionInvalid';
  if (hops === 0 || hops === 1 || isRepair) return;
  const rule =
    hops < 0 ? 'its minor cannot be lowered' : 'it rises by one minor at a time, each in a plan of its own';
  const message = `eksaVersion cannot go from ${from} to ${to}: ${rule}.`;
  yield blocker('version-skew', message, placeOf(cluster, 'spec', 'eksaVersion'));
}
