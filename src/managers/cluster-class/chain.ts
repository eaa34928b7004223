import semver from 'semver';
import type { KubeObject } from '../../kube/objects.js';
import { isHeldByRefit, Mark } from '../../model/marks.js';
import { entriesOf } from '../../model/topology.js';
import { withValue } from '../../support/json.js';
import { minorNumberOf } from '../../support/version.js';
import { liveGroup } from './groups.js';
import type { State } from './rendering.js';
import type { TopologyPlan } from './rounds.js';
import { classView, versionOf } from './views.js';

/** One round of a chained upgrade. */
export interface Hop {
  /** The control plane's. */
  version: string;
  /** The topology's. The workers move in the hop in which the two are the same. */
  goal: string;
}

/** How many minors a kubelet may be behind its control plane. */
const MOST_SKEW = 3;

/**
 * The hops by which Cluster API takes a cluster to its wanted version, or none for an ordinary upgrade. The control plane
 * takes the class's last version of each minor, and the workers follow at every third. See `upgrade_plan.go` in upstream's
 * `exp/topology/desiredstate`.
 */
export function chainOf({ live, edit, wanted }: TopologyPlan): Hop[] {
  const [from, target] = [live?.controlPlane?.version, versionOf(wanted.cluster)];
  const { kubernetesVersions: listed = [], upgradePlanner } = wanted.blueprint
    ? classView.read(wanted.blueprint.object)
    : {};
  if (!edit || !live?.controlPlane || !from || !target || !listed.includes(target) || upgradePlanner)
    return [];
  if (![from, ...listed].every((version) => semver.valid(version)) || semver.gte(from, target)) return [];

  const isLastOfMinor = (version: string, index: number) =>
    minorNumberOf(listed[index + 1]) > minorNumberOf(version);
  const between = listed
    .filter(isLastOfMinor)
    .filter((version) => minorNumberOf(version) > minorNumberOf(from))
    .filter((version) => minorNumberOf(version) < minorNumberOf(target));
  if (between.length < minorNumberOf(target) - minorNumberOf(from) - 1) return [];
  // A chain that is under way goes no further until the control plane has finished its present hop.
  const isMidway =
    from !== versionOf(live.object) && live.controlPlane.machines.some(({ version }) => version !== from);
  const versions = [...(isMidway ? [from] : []), ...between, target];
  if (versions.length === 1 && !isHeldByRefit(live.object)) return [];

  const workers = entriesOf(wanted.cluster).flatMap((entry) => liveGroup(live, entry)?.version ?? []);
  const oldest = Math.min(...workers.map(minorNumberOf));
  const movesWorkers = (version: string) => (minorNumberOf(version) - oldest) % MOST_SKEW === 0;
  return versions.map((version, index) => ({
    version,
    goal: versions.slice(index).find(movesWorkers) ?? target,
  }));
}

/**
 * The topology asks for one worker upgrade at a time, which gives the same rollouts as asking for the last. The hops
 * on the way to that differ only in a mark, from which a resumed run can tell how far it has come.
 */
export function atHop({ cluster, blueprint }: State, { version, goal }: Hop): State {
  const annotations = { ...cluster.metadata.annotations, [Mark.hop]: version };
  const marked: KubeObject = { ...cluster, metadata: { ...cluster.metadata, annotations } };
  return {
    cluster: withValue(marked, 'spec.topology.version', goal),
    blueprint,
    hop: version === goal ? undefined : version,
  };
}
