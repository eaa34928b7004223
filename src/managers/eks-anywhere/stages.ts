import type { Finding } from '../../plan/finding.js';
import { carriesEdits, type Span, type Staging } from '../../planner/rounds.js';
import { unique } from '../../support/collections.js';
import { sameJson } from '../../support/json.js';
import { causesOf } from './causes.js';
import { hopsBetween, withHopImages } from './hops.js';
import type { WorkerSpec } from './schema.js';
import { atSmallerSizes, growthNeedsShrinkage } from './sizes.js';
import {
  canRunAnyPod,
  configsOf,
  findNodeGroup,
  hasWorkers,
  isSelfManaged,
  nodeGroupsOf,
  type Specs,
  type Subject,
  withClusterSpec,
  withSpec,
  workersOf,
} from './specs.js';
import { MINOR, minorsBetween } from './versions.js';

/** What the specs are to be after one round. */
export interface Stage {
  specs: Specs;
  /** The edits that are neither sizes nor versions are made here. */
  isMain?: boolean;
  /** About the OS images that a hop lacks. */
  findings?: Finding[];
}

const namesOf = (workers: WorkerSpec[]) => workers.map(({ name }) => name);

/** A change can be split only if group names are unique, every version is a valid minor, and none is above the goal. */
function canStage({ current, desired }: Subject): boolean {
  const goal = desired.cluster.spec.kubernetesVersion;
  const names = namesOf(workersOf(desired));
  const minors = [current, desired].flatMap(nodeGroupsOf).map(({ minor }) => minor);
  return (
    unique(names).length === names.length &&
    minors.every((minor) => MINOR.test(minor) && minorsBetween(minor, goal) >= 0)
  );
}

/** A change that cannot be split goes in one write, and the checks then report what is wrong with it. */
export function stagingOf(subject: Subject, hasValidMinors: boolean): Staging {
  const isStaged = hasValidMinors && canStage(subject);
  const rolls = isStaged && editsRoll(subject);
  return { shrinksFirst: rolls || (isStaged && growthNeedsShrinkage(subject)), growsLast: rolls };
}

/** The writes that take the specs through a span. Rollouts go a minor at a time. */
export function stagesIn(subject: Subject, span: Span): Stage[] {
  const { context, current, desired } = subject;
  const isMain = carriesEdits(span);
  if (span.to.grown) return [{ specs: desired, isMain }];
  const removedLast = groupRemovedLast(subject);
  const staying = namesOf(removedLast ? [...keptGroups(subject), removedLast] : keptGroups(subject));
  const shrunk = atSmallerSizes(subject, current, staying);
  if (!isMain) return [{ specs: shrunk }];
  const goal = goalOfRollouts(subject, staying, removedLast);
  return hopsBetween(shrunk, goal).map((hop, index) => ({
    ...withHopImages(hop, goal, context.policy),
    isMain: index === 0,
  }));
}

export function sameSpecs(a: Specs, b: Specs): boolean {
  const specsOf = (specs: Specs) => configsOf(specs).map(({ spec }) => spec);
  return sameJson(specsOf(a), specsOf(b));
}

function editsRoll({ context, current, desired }: Subject): boolean {
  return nodeGroupsOf(desired).some((group) => {
    const old = findNodeGroup(current, group.name);
    if (!old) return false;
    const causes = causesOf(current, desired, group, context.fleet.objects);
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
 * A group that the files remove, but that stays until after the rollouts. Removing it earlier would roll the control
 * plane once more, or leave a management cluster's own pods nowhere to run.
 */
function groupRemovedLast(subject: Subject): WorkerSpec | undefined {
  const { current, desired } = subject;
  const kept = keptGroups(subject);
  const keptSuffice = isSelfManaged(current) ? kept.some(canRunAnyPod) : kept.length > 0;
  const allMustGoFirst = !hasWorkers(desired) && !keepsVersion(subject);
  if (keptSuffice || allMustGoFirst) return undefined;
  const removed = workersOf(current).filter((worker) => !kept.includes(worker));
  return removed.find(canRunAnyPod) ?? removed[0];
}

/** The specs once every rollout is over, and before anything grows. */
function goalOfRollouts(subject: Subject, staying: string[], removedLast: WorkerSpec | undefined): Specs {
  const { current, desired } = subject;
  // A first or last worker group rolls the control plane, so it comes or goes with the other edits if it may.
  if (keepsVersion(subject) && (removedLast || !hasWorkers(current))) {
    return atSmallerSizes(subject, desired, namesOf(workersOf(desired)));
  }
  return atSmallerSizes(subject, removedLast ? withGroup(subject, removedLast) : desired, staying);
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
