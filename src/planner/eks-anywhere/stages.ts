import { type Cluster, findGroup } from '../../model/cluster.js';
import { describeSelector, selects } from '../../model/selector.js';
import type { Finding } from '../../plan/finding.js';
import { groupBy, sum } from '../../support/collections.js';
import { sameJson } from '../../support/json.js';
import type { PlanContext } from '../context.js';
import { causesOf } from './causes.js';
import { hopsBetween, withHopImages } from './hops.js';
import { releaseChanges } from './releases.js';
import type { WorkerSpec } from './schema.js';
import {
  configsOf,
  findNodeGroup,
  isSelfManaged,
  type NodeGroup,
  nodeGroupsOf,
  type Specs,
  selectorOf,
  withClusterSpec,
  withSpec,
  workersOf,
} from './specs.js';
import { canRunAnyPod } from './validity.js';

/** What the specs are to be after one round. */
export interface Stage {
  title: string;
  specs: Specs;
  /** The edits that are neither sizes nor versions are made here, those to secrets among them. */
  isMain?: boolean;
}

/** One cluster: as it runs, as its specs are stored, and as the files want it. */
export interface Subject {
  context: PlanContext;
  live: Cluster;
  current: Specs;
  desired: Specs;
}

/** How many machines a group has once its spec is written. An autoscaler keeps the number it has chosen. */
export function sizeOf(
  { spec, autoscaling }: NodeGroup,
  now?: { replicas: number; autoscaled: boolean },
): number {
  if (!autoscaling) return spec.count;
  if (now?.autoscaled) return now.replicas;
  return Math.min(Math.max(now?.replicas ?? 0, autoscaling.minCount), autoscaling.maxCount);
}

/** Everything in one write, whether or not that is allowed. */
export function singleStage({ current, desired }: Subject): Stage {
  return { title: titleOf(current, desired), specs: desired, isMain: true };
}

/** Shrinks, then rolls a minor at a time, then grows: the order that needs the fewest spares. */
export function stagesOf(subject: Subject): { stages: Stage[]; findings: Finding[] } {
  const { context, current, desired } = subject;
  const keepsVersion = current.cluster.spec.kubernetesVersion === desired.cluster.spec.kubernetesVersion;
  const rolls = editsRoll(subject);
  if (!rolls && !growthNeedsShrinkage(subject)) return { stages: [singleStage(subject)], findings: [] };

  const { kept, leaving } = membership(subject, keepsVersion);
  const shrunk = resized(subject, current, [...kept, ...leaving]);
  const stages: Stage[] = [{ title: 'Shrink', specs: shrunk }];
  const findings: Finding[] = [];
  if (rolls) {
    // A first or last worker group rolls the control plane, so it comes or goes with the other edits if it may.
    const changesMembers = keepsVersion && (leaving.length > 0 || workersOf(current).length === 0);
    const goal = changesMembers
      ? resized(
          subject,
          desired,
          workersOf(desired).map(({ name }) => name),
        )
      : resized(subject, withGroupsKept(subject, leaving), [...kept, ...leaving]);
    for (const [index, hop] of hopsBetween(shrunk, goal).entries()) {
      const { specs, findings: missing } = withHopImages(hop, goal, context.policy);
      stages.push({ title: titleOf(stages.at(-1)?.specs ?? current, specs), specs, isMain: index === 0 });
      findings.push(...missing);
    }
  }
  const grows = nodeGroupsOf(desired).some((group) => direction(subject, group) > 0);
  stages.push({ title: grows ? 'Grow' : 'Finish the upgrade', specs: desired, isMain: !rolls });
  const isNeeded = (stage: Stage, index: number) =>
    stage.isMain || !sameSpecs(stages[index - 1]?.specs ?? current, stage.specs);
  return { stages: stages.filter(isNeeded), findings };
}

function sameSpecs(a: Specs, b: Specs): boolean {
  const specsOf = (specs: Specs) => configsOf(specs).map(({ spec }) => spec);
  return sameJson(specsOf(a), specsOf(b));
}

function titleOf(before: Specs, after: Specs): string {
  const groups = nodeGroupsOf(after).map((group) => ({ group, old: findNodeGroup(before, group.name) }));
  const upgraded = groups.find(({ group, old }) => old && old.minor !== group.minor);
  if (upgraded) return `Upgrade to ${upgraded.group.minor}`;
  const sizes = (specs: Specs) => nodeGroupsOf(specs).map(({ name = '', spec }) => [name, spec.count]);
  return sameJson(sizes(before), sizes(after)) ? 'Update' : 'Scale';
}

function editsRoll({ context, current, desired }: Subject): boolean {
  const newRelease = releaseChanges(current.cluster.spec, desired.cluster.spec, context.fleet.objects);
  return nodeGroupsOf(desired).some((group) => {
    const old = findNodeGroup(current, group.name);
    if (!old) return false;
    const sides = { before: current, after: desired, old, group, releaseChanges: newRelease };
    const causes = causesOf(sides, context.snapshot.secretDifferences);
    return old.minor !== group.minor || causes.some(({ machine, config }) => machine ?? config);
  });
}

function machinesGained({ live }: Subject, group: NodeGroup): number {
  const now = findGroup(live, { role: group.role, group: group.name });
  return sizeOf(group, now) - (now?.replicas ?? 0);
}

/** Above 0 for a group that grows. Even a count that an autoscaler overrides may not change with the version. */
function direction(subject: Subject, group: NodeGroup): number {
  const old = findNodeGroup(subject.current, group.name);
  if (!old) return 1;
  const isResized = old.spec.count !== group.spec.count || !sameJson(old.autoscaling, group.autoscaling);
  return isResized ? machinesGained(subject, group) || group.spec.count - old.spec.count : 0;
}

/** Whether some pool is too small to grow until another group has given hosts back to it. */
function growthNeedsShrinkage(subject: Subject): boolean {
  const { context, live, current, desired } = subject;
  const { hosts } = context.fleet;
  const newRows = context.desired.hosts?.filter(({ hostname }) => !hosts.has(hostname)) ?? [];
  const spares = [...[...hosts.values()].filter(({ owner }) => !owner), ...newRows];
  const released = nodeGroupsOf(current)
    .filter(({ name }) => {
      const group = findNodeGroup(desired, name);
      return !group || machinesGained(subject, group) < 0;
    })
    .flatMap(({ role, name }) => findGroup(live, { role, group: name })?.machines ?? [])
    .flatMap(({ host }) => hosts.get(host ?? '') ?? []);
  const growing = nodeGroupsOf(desired).filter((group) => machinesGained(subject, group) > 0);
  return [...groupBy(growing, (group) => describeSelector(selectorOf(group))).values()].some((groups) => {
    const matches = ({ labels }: (typeof spares)[number]) =>
      groups.some((group) => selects(selectorOf(group), labels));
    const needed = sum(groups.map((group) => machinesGained(subject, group)));
    return needed > spares.filter(matches).length && released.some(matches);
  });
}

/**
 * The groups that outlive the shrinking. `leaving` holds one that the files remove, when going without it for
 * a while would roll the control plane once more, or leave a manager's own pods nowhere to run.
 */
function membership(
  { current, desired }: Subject,
  keepsVersion: boolean,
): { kept: string[]; leaving: string[] } {
  const wanted = workersOf(desired).map(({ name }) => name);
  const kept = workersOf(current).filter(({ name }) => wanted.includes(name));
  const removed = workersOf(current).filter(({ name }) => !wanted.includes(name));
  const standsAlone = isSelfManaged(current) ? kept.some(canRunAnyPod) : kept.length > 0;
  const mustGoFirst = wanted.length === 0 && !keepsVersion;
  const last = standsAlone || mustGoFirst ? undefined : (removed.find(canRunAnyPod) ?? removed[0]);
  return { kept: kept.map(({ name }) => name), leaving: last ? [last.name] : [] };
}

/** The desired specs, plus groups that are still to be removed. Those take the control plane's new image. */
function withGroupsKept({ current, desired }: Subject, names: string[]): Specs {
  const lingering = workersOf(current).filter(({ name }) => names.includes(name));
  const [controlPlane] = nodeGroupsOf(desired);
  const machines = new Map(desired.machines);
  for (const { machineGroupRef, kubernetesVersion } of lingering) {
    const machine = current.machines.get(machineGroupRef.name);
    if (!machine || machines.has(machineGroupRef.name)) continue;
    const { osImageURL, templateRef } = (kubernetesVersion ? machine : (controlPlane?.machine ?? machine))
      .spec;
    machines.set(
      machineGroupRef.name,
      withSpec(machine, { osImageURL, templateRef: machine.spec.templateRef && templateRef }),
    );
  }
  const templates = new Map([...current.templates, ...desired.templates]);
  const workerNodeGroupConfigurations = [...workersOf(desired), ...lingering];
  return withClusterSpec({ ...desired, machines, templates }, { workerNodeGroupConfigurations });
}

/** `specs` with only the named worker groups, and every group at the smaller of its two sizes. */
function resized(subject: Subject, specs: Specs, names: string[]): Specs {
  const smaller = (name: string | undefined) => {
    const [old, group] = [findNodeGroup(subject.current, name), findNodeGroup(subject.desired, name)];
    if (!old || !group) return old ?? group;
    const change = direction(subject, group);
    return change === 0 ? findNodeGroup(specs, name) : change < 0 ? group : old;
  };
  const workers = workersOf(specs)
    .filter(({ name }) => names.includes(name))
    .map((worker): WorkerSpec => {
      const group = smaller(worker.name);
      return {
        ...worker,
        count: group?.spec.count ?? worker.count,
        autoscalingConfiguration: group?.autoscaling,
      };
    });

  const controlPlane = specs.cluster.spec.controlPlaneConfiguration;
  const count = smaller(undefined)?.spec.count ?? controlPlane.count;
  const strategy = controlPlane.upgradeRolloutStrategy;
  // Cluster API refuses maxSurge 0 on fewer than three nodes.
  const needsSurge = count < 3 && controlPlane.count >= 3 && strategy?.rollingUpdate;
  return withClusterSpec(specs, {
    controlPlaneConfiguration: {
      ...controlPlane,
      count,
      upgradeRolloutStrategy: needsSurge ? { ...strategy, rollingUpdate: { maxSurge: 1 } } : strategy,
    },
    workerNodeGroupConfigurations: workers.length > 0 ? workers : undefined,
  });
}
