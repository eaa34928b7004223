import type { KubeReader } from '../kube/api.js';
import type { KubeObject } from '../kube/objects.js';
import { type Cluster, clusterKey, groupsOf, isUnrendered } from '../model/cluster.js';
import type { Fleet } from '../model/fleet.js';
import type { Group } from '../model/group.js';
import { isAtBrake, type Machine, nameInPlan } from '../model/machine.js';
import { NO_OWNER } from '../model/mark-owner.js';
import { isHeldByRefit } from '../model/marks.js';
import { systemClock } from '../support/clock.js';
import { isDefined } from '../support/collections.js';
import { RefitError } from '../support/errors.js';
import { sameJson } from '../support/json.js';
import { listOf } from '../support/words.js';
import { isFinished } from './journal/journal.js';
import { bearersOfOpenPlans, endOpenPlans } from './journal/plan-marks.js';
import { pack, readJournals, type StoredJournal, writeJournal } from './journal/stored.js';
import { withLock } from './lock.js';
import { type ApplyOptions, operatorOf } from './options.js';
import { debtsOf } from './rollout/debts.js';
import { markedObjects, unmark } from './rollout/marks.js';
import { paceUnplanned } from './rollout/pace.js';
import { readUnplanned } from './rollout/read.js';
import { labelOf } from './rollout/rounds.js';
import { isEditedUnderHold, isHeldForClassEdit } from './rollout/seals.js';
import { readChosenClusters } from './scope.js';

/** What the controllers will do to a cluster once refit's marks are removed. */
export type Abandonment = { cluster: string; consequences: string[] };

/** What would follow from `abandonRuns`. It only reads. */
export async function previewAbandonment(api: KubeReader, only?: readonly string[]): Promise<Abandonment[]> {
  return (await findLeftovers(api, only)).abandonments;
}

/** Removes refit's marks, provided that this still has the consequences that were approved. */
export async function abandonRuns(
  approved: readonly Abandonment[],
  options: ApplyOptions,
  only?: readonly string[],
) {
  const { clock = systemClock } = options;
  const hasWork = approved.length > 0 || (await findLeftovers(options.api, only)).journals.length > 0;
  if (!hasWork && (await bearersOfOpenPlans(options.api, only)).length === 0) return;
  await withLock(options, async (api) => {
    const { clusters, configs, journals, abandonments } = await findLeftovers(api, only);
    if (!sameJson(abandonments, [...approved])) {
      throw new RefitError(
        'plan-stale',
        'The clusters have changed since that was shown. Run abandon again.',
      );
    }
    for (const object of configs) await unmark(api, object);
    const readings = clusters.map((cluster) => readUnplanned(cluster, NO_OWNER));
    await paceUnplanned(readings, 'abandon', api);
    await endOpenPlans(api, only);
    const now = new Date(clock.now()).toISOString();
    for (const { cluster, plan, record } of journals) {
      const runs = record.runs.concat({
        operator: operatorOf(options),
        startedAt: now,
        endedAt: now,
        outcome: 'abandoned',
      });
      await writeJournal(api, { cluster, record: { ...record, runs } }, pack(plan));
    }
  });
}

/** Marks are looked for on the clusters themselves, since a journal can be deleted or replaced. */
async function findLeftovers(api: KubeReader, only: readonly string[] | undefined) {
  const journals = await readJournals(api);
  const fleet = await readChosenClusters(api, journals, only);
  const clusters = [...fleet.clusters.values()].filter(
    (cluster) =>
      heldConfigs(cluster, fleet).length + markedObjects(cluster).length + debtsOf(cluster).length > 0,
  );
  const keys = new Set(clusters.map(clusterKey));
  const isChosen = ({ cluster }: StoredJournal) => !only || (cluster && only.includes(cluster.name));
  const isOpen = ({ cluster, record }: StoredJournal) =>
    !isFinished(record) || (cluster && keys.has(clusterKey(cluster)));
  return {
    clusters,
    configs: clusters.flatMap((cluster) => heldConfigs(cluster, fleet)),
    journals: journals.filter(isChosen).filter(isOpen),
    abandonments: clusters.map((cluster) => ({
      cluster: cluster.name,
      consequences: consequencesFor(cluster),
    })),
  };
}

/** With the Cluster, if it is paused between the hops of a chained upgrade. */
function heldConfigs(cluster: Cluster, fleet: Fleet): KubeObject[] {
  const children = (cluster.source?.configs ?? []).map((child) => fleet.objects.get(child));
  return [...children, cluster.object].filter(isDefined).filter(isHeldByRefit);
}

function consequencesFor(cluster: Cluster): string[] {
  const ofGroups = groupsOf(cluster).flatMap((group) =>
    consequencesForGroup(group).map((line) => `${labelOf(group)}: ${line}`),
  );
  const owed = debtsOf(cluster).map(({ host }) => host);
  if (owed.length > 0) ofGroups.push(`the after-host command will not be run for ${listOf(owed)}.`);
  if (isHeldByRefit(cluster.object))
    return ['Its chained upgrade will go on to the end, with no brake, gate or window.', ...ofGroups];
  if (!isUnrendered(cluster)) return ofGroups;
  return [
    `${cluster.manager.title} has yet to render its specs as they now stand, so any group may roll.`,
    ...ofGroups,
  ];
}

function consequencesForGroup(group: Group): string[] {
  const { object, machines, replicas } = group;
  const names = (some: Machine[]) => listOf(some.map(nameInPlan));
  if (object.metadata.deletionTimestamp && machines.length > 0) {
    return [`it is being removed, so ${names(machines)} will be drained at once.`];
  }
  const braked = machines.filter(isAtBrake);
  const staying = machines.filter((machine) => !machine.deleting);
  const outdated = staying.filter((machine) => !machine.upToDate);
  const size = staying.filter((machine) => machine.hasJoined).length;

  const lines = braked.length > 0 ? [`${names(braked)} will be drained at once.`] : [];
  if (outdated.length > 0) lines.push(`${names(outdated)} will be replaced, with no brake, gate or window.`);
  else if (size !== replicas) lines.push(`it will go from ${size} machines to ${replicas}.`);
  else if (isEditedUnderHold(object)) lines.push('its spec has changed under the hold, so it may roll.');
  else if (isHeldForClassEdit(object)) lines.push('it is held for an edit to its class, so it may roll.');
  return lines;
}
