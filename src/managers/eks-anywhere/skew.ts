import { findGroup } from '../../model/cluster.js';
import { annotationOf } from '../../model/marks.js';
import { blocker, type Finding } from '../../plan/finding.js';
import { textAt } from '../../support/json.js';
import { minorOf, parseVersion } from '../../support/version.js';
import { minorsBetween } from './minors.js';
import { describeGroup, findNodeGroup, type NodeGroup, nodeGroupsOf, placeOf, type Specs } from './specs.js';
import type { Subject } from './subject.js';

const SKIP_RELEASE_SKEW = 'anywhere.eks.amazonaws.com/skip-eksa-version-skew-check';

/** More than any release offers, so a longer climb is a slip of the keyboard. */
const MOST_HOPS = 10;

function versionPlace({ cluster }: Specs, group: NodeGroup) {
  return placeOf(cluster, ...(group.pin ? group.path : ['spec']), 'kubernetesVersion');
}

/** Version changes that no series of rounds can make. */
export function* checkClimb({ current, desired }: Subject): Generator<Finding> {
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
    const machines = findGroup(live, { role: group.role, group: group.name })?.machines ?? [];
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
  const isRepair = hops < 0 && textAt(stored, 'status.failureReason') === 'EksaVersionInvalid';
  if (hops === 0 || hops === 1 || isRepair) return;
  const rule =
    hops < 0 ? 'its minor cannot be lowered' : 'it rises by one minor at a time, each in a plan of its own';
  const message = `eksaVersion cannot go from ${from} to ${to}: ${rule}.`;
  yield blocker('version-skew', message, placeOf(cluster, 'spec', 'eksaVersion'));
}
