import type { Labels } from '../../kube/label-selector.js';
import { describeSelector, selects } from '../../model/selector.js';
import type { PlanContext } from '../../planner/context.js';
import { listedHosts } from '../../planner/hardware/listing.js';
import { groupBy, sum } from '../../support/collections.js';
import { sameJson } from '../../support/json.js';
import type { WorkerSpec } from './schema.js';
import {
  findNodeGroup,
  liveGroupOf,
  type NodeGroup,
  nodeGroupsOf,
  type Specs,
  type Subject,
  selectorOf,
  withClusterSpec,
  workersOf,
} from './specs.js';

/** How many machines a group has once its spec is written. An autoscaler keeps the number it has chosen. */
export function sizeOf(
  { spec, autoscaling }: NodeGroup,
  now?: { replicas: number; autoscaled: boolean },
): number {
  if (!autoscaling) return spec.count;
  if (now?.autoscaled) return now.replicas;
  return Math.min(Math.max(now?.replicas ?? 0, autoscaling.minCount), autoscaling.maxCount);
}

function machinesGained({ live }: Subject, group: NodeGroup): number {
  const now = liveGroupOf(live, group);
  return sizeOf(group, now) - (now?.replicas ?? 0);
}

/**
 * Above 0 for a group that the files enlarge, and below for one that they shrink. A count that an autoscaler
 * overrides is a size too, since the webhook refuses to change it along with the version.
 */
function growthOf(subject: Subject, group: NodeGroup): number {
  const old = findNodeGroup(subject.current, group.name);
  if (!old) return 1;
  const isResized = old.spec.count !== group.spec.count || !sameJson(old.autoscaling, group.autoscaling);
  return isResized ? machinesGained(subject, group) || group.spec.count - old.spec.count : 0;
}

/** Whether some pool is too small to grow until another group has given hosts back to it. */
export function growthNeedsShrinkage(subject: Subject): boolean {
  const growing = nodeGroupsOf(subject.desired).filter((group) => machinesGained(subject, group) > 0);
  const pools = groupBy(growing, (group) => describeSelector(selectorOf(group)));
  const released = labelsOfShrinkingGroups(subject);
  return [...pools.values()].some((groups) => {
    const selector = groups.flatMap(selectorOf);
    const isInPool = (labels: Labels) => selects(selector, { labels });
    const needed = sum(groups.map((group) => machinesGained(subject, group)));
    return released.some(isInPool) && needed > labelsOfSpares(subject.context).filter(isInPool).length;
  });
}

function labelsOfShrinkingGroups(subject: Subject): Labels[] {
  const { context, live, current, desired } = subject;
  const shrinks = ({ name }: NodeGroup) => {
    const group = findNodeGroup(desired, name);
    return !group || machinesGained(subject, group) < 0;
  };
  return nodeGroupsOf(current)
    .filter(shrinks)
    .flatMap((group) => liveGroupOf(live, group)?.machines ?? [])
    .flatMap(({ host }) => context.fleet.hosts.get(host ?? '') ?? [])
    .map(({ labels }) => labels);
}

/** The spares that are sure to be there once the inventory has been applied. */
function labelsOfSpares(context: PlanContext): Labels[] {
  const { fleet, pruneHardware } = context;
  const kept = pruneHardware ? [] : [...fleet.hosts.values()];
  const spares = new Map(kept.filter(({ owner }) => !owner).map(({ id, labels }) => [id, labels]));
  for (const [id, labels] of listedHosts(context)) {
    if (!fleet.hosts.get(id)?.owner) spares.set(id, labels);
  }
  return [...spares.values()];
}

/** `specs` with only the named worker groups, and every group at the smaller of its two sizes. */
export function atSmallerSizes(subject: Subject, specs: Specs, names: string[]): Specs {
  const smaller = (name: string | undefined) => {
    const old = findNodeGroup(subject.current, name);
    const wanted = findNodeGroup(subject.desired, name);
    if (!old || !wanted) return old ?? wanted;
    const growth = growthOf(subject, wanted);
    if (growth === 0) return findNodeGroup(specs, name);
    return growth < 0 ? wanted : old;
  };
  const workers = workersOf(specs)
    .filter(({ name }) => names.includes(name))
    .map((worker): WorkerSpec => {
      const group = smaller(worker.name);
      const count = group?.spec.count ?? worker.count;
      return { ...worker, count, autoscalingConfiguration: group?.autoscaling };
    });

  const controlPlane = specs.cluster.spec.controlPlaneConfiguration;
  const count = smaller(undefined)?.spec.count ?? controlPlane.count;
  const strategy = controlPlane.upgradeRolloutStrategy;
  // Cluster API refuses maxSurge 0 on fewer than three nodes.
  const needsSurge = count < 3 && controlPlane.count >= 3 && strategy?.rollingUpdate;
  const upgradeRolloutStrategy = needsSurge ? { ...strategy, rollingUpdate: { maxSurge: 1 } } : strategy;
  return withClusterSpec(specs, {
    controlPlaneConfiguration: { ...controlPlane, count, upgradeRolloutStrategy },
    workerNodeGroupConfigurations: workers.length > 0 ? workers : undefined,
  });
}
