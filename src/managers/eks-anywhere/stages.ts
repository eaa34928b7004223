import type { Finding } from '../../plan/finding.js';
import { carriesEdits, type Span, type Staging } from '../../planner/rounds.js';
import { unique } from '../../support/collections.js';
import { sameJson } from '../../support/json.js';
import { causesOf } from './causes.js';
import { hopsBetween, withHopImages } from './hops.js';
import { MINOR, minorsBetween } from './minors.js';
import { releaseChanges } from './releases.js';
import type { WorkerSpec } from './schema.js';
import { atSmallerSizes, growthNeedsShrinkage, growthOf } from './sizes.js';
import {
  canRunAnyPod,
  configsOf,
  findNodeGroup,
  hasWorkers,
  isSelfManaged,
  nodeGroupsOf,
  type Specs,
  withClusterSpec,
  withSpec,
  workersOf,
} from './specs.js';
import type { Subject } from './subject.js';

/** What the specs are to be after one round. */
export interface Stage {
  title: string;
  specs: Specs;
  /** The edits that are neither sizes nor versions are made here. */
  isMain?: boolean;
  /** Of the images that it lacks. */
  findings?: Finding[];
}

const namesOf = (workers: WorkerSpec[]) => workers.map(({ name }) => name);

/** Stages need groups that can be told apart, and versions that can be counted, with none ahead of the goal. */
function canStage({ current, desired }: Subject): boolean {
  const goal = desired.cluster.spec.kubernetesVersion;
  const names = namesOf(workersOf(desired));
  const minors = [current, desired].flatMap(nodeGroupsOf).map(({ minor }) => minor);
  return (
    unique(names).length === names.length &&
    minors.every((minor) => MINOR.test(minor) && minorsBetween(minor, goal) >= 0)
  );
}

/** Where it cannot be staged, everything goes in one write, whether or not that is allowed. */
export function stagingOf(subject: Subject, canClimb: boolean): Staging {
  const isStaged = canClimb && canStage(subject);
  const rolls = isStaged && editsRoll(subject);
  return { shrinksFirst: rolls || (isStaged && growthNeedsShrinkage(subject)), growsLast: rolls };
}

/** The writes that take the specs from `latest` through a span. Rollouts go a minor at a time. */
export function stagesIn(subject: Subject, span: Span, latest: Specs): Stage[] {
  const { context, current, desired } = subject;
  const isMain = carriesEdits(span);
  if (span.to.grown) {
    const grows = nodeGroupsOf(desired).some((group) => growthOf(subject, group) > 0);
    const last = grows ? 'Grow' : 'Finish the upgrade';
    return [{ title: span.from.shrunk ? last : titleOf(current, desired), specs: desired, isMain }];
  }
  const lingering = lingeringGroup(subject);
  const survivors = namesOf(lingering ? [...keptGroups(subject), lingering] : keptGroups(subject));
  const shrunk = atSmallerSizes(subject, current, survivors);
  if (!isMain) return [{ title: 'Shrink', specs: shrunk }];
  const goal = goalOfRollouts(subject, survivors, lingering);
  const hops = hopsBetween(shrunk, goal).map((hop) => withHopImages(hop, goal, context.policy));
  return hops.map((hop, index) => ({
    ...hop,
    title: titleOf(hops[index - 1]?.specs ?? latest, hop.specs),
    isMain: index === 0,
  }));
}

export function sameSpecs(a: Specs, b: Specs): boolean {
  const specsOf = (specs: Specs) => configsOf(specs).map(({ spec }) => spec);
  return sameJson(specsOf(a), specsOf(b));
}

function titleOf(before: Specs, after: Specs): string {
  const upgraded = nodeGroupsOf(after).find(({ name, minor }) => {
    const old = findNodeGroup(before, name);
    return old && old.minor !== minor;
  });
  if (upgraded) return `Upgrade to ${upgraded.minor}`;
  const sizes = (specs: Specs) => nodeGroupsOf(specs).map(({ name = '', spec }) => [name, spec.count]);
  return sameJson(sizes(before), sizes(after)) ? 'Update' : 'Scale';
}

function editsRoll({ context, current, desired }: Subject): boolean {
  const newRelease = releaseChanges(current.cluster.spec, desired.cluster.spec, context.fleet.objects);
  return nodeGroupsOf(desired).some((group) => {
    const old = findNodeGroup(current, group.name);
    if (!old) return false;
    const sides = { before: current, after: desired, old, group, releaseChanges: newRelease };
    const causes = causesOf(sides);
    return old.minor !== group.minor || causes.some(({ machine, config }) => machine ?? config);
  });
}

function keepsVersion({ current, desired }: Subject): boolean {
  return current.cluster.spec.kubernetesVersion === desired.cluster.spec.kubernetesVersion;
}

function keptGroups({ current, desired }: Subject): WorkerSpec[] {
  const wanted = namesOf(workersOf(desired));
  return workersOf(current).filter(({ name }) => wanted.includes(name));
}

/**
 * A group that the files remove but that outlives the shrinking, because going without it for a while would roll
 * the control plane once more, or leave a manager's own pods nowhere to run.
 */
function lingeringGroup(subject: Subject): WorkerSpec | undefined {
  const { current, desired } = subject;
  const kept = keptGroups(subject);
  const keptSuffice = isSelfManaged(current) ? kept.some(canRunAnyPod) : kept.length > 0;
  const allMustGoFirst = !hasWorkers(desired) && !keepsVersion(subject);
  if (keptSuffice || allMustGoFirst) return undefined;
  const removed = workersOf(current).filter((worker) => !kept.includes(worker));
  return removed.find(canRunAnyPod) ?? removed[0];
}

/** The specs once every rollout is over, and before anything grows. */
function goalOfRollouts(subject: Subject, survivors: string[], lingering: WorkerSpec | undefined): Specs {
  const { current, desired } = subject;
  // A first or last worker group rolls the control plane, so it comes or goes with the other edits if it may.
  if (keepsVersion(subject) && (lingering || !hasWorkers(current))) {
    return atSmallerSizes(subject, desired, namesOf(workersOf(desired)));
  }
  return atSmallerSizes(subject, lingering ? withGroup(subject, lingering) : desired, survivors);
}

/** The desired specs, plus a group that is still to be removed. Unless pinned, it takes the control plane's new image. */
function withGroup({ current, desired }: Subject, worker: WorkerSpec): Specs {
  const machines = new Map(desired.machines);
  const { name } = worker.machineGroupRef;
  const machine = current.machines.get(name);
  const controlPlane = findNodeGroup(desired, undefined)?.machine;
  if (machine && controlPlane && !machines.has(name)) {
    const { osImageURL, templateRef } = worker.kubernetesVersion ? machine.spec : controlPlane.spec;
    machines.set(
      name,
      withSpec(machine, { osImageURL, templateRef: machine.spec.templateRef && templateRef }),
    );
  }
  const templates = new Map([...current.templates, ...desired.templates]);
  const workerNodeGroupConfigurations = [...workersOf(desired), worker];
  return withClusterSpec({ ...desired, machines, templates }, { workerNodeGroupConfigurations });
}
