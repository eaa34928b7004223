import type { KubeReader } from '../kube/api.js';
import type { KubeObject } from '../kube/objects.js';
import { type Cluster, clusterKey, groupsOf } from '../model/cluster.js';
import { childrenOf, isReconciled } from '../model/eks-anywhere.js';
import type { Fleet } from '../model/fleet.js';
import { nameInPlan } from '../model/machine.js';
import { isHeldByRefit } from '../model/marks.js';
import { systemClock } from '../support/clock.js';
import { isDefined } from '../support/collections.js';
import { RefitError } from '../support/errors.js';
import { sameJson } from '../support/json.js';
import { listOf } from '../support/words.js';
import { isFinished } from './journal/journal.js';
import { pack, writeJournal } from './journal/stored.js';
import { DEFAULT_LOCK_TIMEOUT, Lock } from './lock.js';
import type { ApplyOptions } from './options.js';
import { isEditedUnderHold, markedObjects, unmark } from './pacing/marks.js';
import { motionOf } from './pacing/motion.js';
import { labelOf } from './pacing/round.js';
import { readRuns } from './status.js';

/** What the controllers will do to a cluster once refit's marks are off it. */
export type Abandonment = { cluster: string; consequences: string[] };

function marksIn(cluster: Cluster, fleet: Fleet): KubeObject[] {
  const children = cluster.eksaCluster ? childrenOf(cluster.eksaCluster, fleet.objects) : [];
  const configs = children.map((child) => fleet.objects.get(child)).filter(isDefined);
  return [...configs.filter(isHeldByRefit), ...markedObjects(cluster)];
}

function consequencesFor(cluster: Cluster, fleet: Fleet): string[] {
  const ofGroups = groupsOf(cluster).flatMap((group) => {
    const label = labelOf(group);
    const { waiting } = motionOf(group);
    const outdated = group.machines.filter((machine) => !machine.current && !machine.deleting);
    if (group.object.metadata.deletionTimestamp && group.machines.length > 0) {
      return [
        `${label}: it is being removed, so ${listOf(group.machines.map(nameInPlan))} will be drained at once.`,
      ];
    }
    const size = group.machines.filter((machine) => !machine.deleting && machine.node).length;
    return [
      waiting.length > 0 && `${label}: ${listOf(waiting.map(nameInPlan))} will be drained at once.`,
      outdated.length > 0 &&
        `${label}: ${listOf(outdated.map(nameInPlan))} will be replaced, with no brake, gate or window.`,
      outdated.length === 0 &&
        size !== group.replicas &&
        `${label}: it will go from ${size} machines to ${group.replicas}.`,
      outdated.length === 0 &&
        size === group.replicas &&
        isEditedUnderHold(group.object) &&
        `${label}: its spec has changed under the hold, so it may roll.`,
    ];
  });
  const { eksaCluster } = cluster;
  const isUnrendered = eksaCluster && !isReconciled(eksaCluster, fleet.objects);
  return [
    isUnrendered && 'EKS Anywhere has yet to render its specs as they now stand, so any group may roll.',
    ...ofGroups,
  ].filter((line) => typeof line === 'string');
}

async function survey(api: KubeReader, only: readonly string[] | undefined) {
  const { journals, fleet } = await readRuns(api);
  const isChosen = (name: string | undefined) => only?.includes(name ?? '') ?? true;
  const clusters = [...fleet.clusters.values()].filter(
    (cluster) => isChosen(cluster.name) && marksIn(cluster, fleet).length > 0,
  );
  const marked = new Set(clusters.map(clusterKey));
  return {
    marks: clusters.flatMap((cluster) => marksIn(cluster, fleet)),
    journals: journals.filter(
      ({ cluster, record }) =>
        isChosen(cluster?.name) && (!isFinished(record) || (cluster && marked.has(clusterKey(cluster)))),
    ),
    abandonments: clusters.map((cluster) => ({
      cluster: cluster.name,
      consequences: consequencesFor(cluster, fleet),
    })),
  };
}

/** What `abandonRuns` would let loose. It only reads. */
export async function previewAbandonment(api: KubeReader, only?: readonly string[]): Promise<Abandonment[]> {
  return (await survey(api, only)).abandonments;
}

/** Removes refit's marks, provided that this still has the consequences that were approved. */
export async function abandonRuns(
  approved: readonly Abandonment[],
  options: ApplyOptions,
  only?: readonly string[],
) {
  const { clock = systemClock, operator = 'unknown', lockTimeout = DEFAULT_LOCK_TIMEOUT } = options;
  if ((await survey(options.api, only)).journals.length + approved.length === 0) return;
  const lock = new Lock(options.api, clock, operator);
  const api = lock.guard(options.api);
  await lock.acquire(lockTimeout, () => {});
  try {
    const { marks, journals, abandonments } = await survey(api, only);
    if (!sameJson(abandonments, [...approved])) {
      throw new RefitError(
        'plan-stale',
        'The clusters have moved on since that was shown. Run abandon again.',
      );
    }
    for (const object of marks) await unmark(api, object);
    const now = new Date(clock.now()).toISOString();
    for (const { cluster, plan, record } of journals) {
      const runs = [
        ...record.runs,
        { operator, startedAt: now, endedAt: now, outcome: 'abandoned' as const },
      ];
      await writeJournal(api, { cluster, record: { ...record, runs } }, pack(plan));
    }
  } finally {
    await lock.release();
  }
}
