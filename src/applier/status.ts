import type { KubeReader } from '../kube/api.js';
import { type Cluster, clusterKey, groupsOf } from '../model/cluster.js';
import type { Fleet } from '../model/fleet.js';
import { isBraked, nameInPlan } from '../model/machine.js';
import { isHeldByRefit } from '../model/marks.js';
import { topologyTrouble } from '../model/topology.js';
import { readScope } from '../observe/scope.js';
import type { Outcome } from '../plan/record.js';
import { clustersOf, drainedBy } from '../plan/step-traits.js';
import { type Clock, systemClock } from '../support/clock.js';
import { isDefined } from '../support/collections.js';
import type { HostPhase } from './events.js';
import { readJournals, type StoredJournal } from './journal/stored.js';
import { lockHolder } from './lock.js';
import { describeLeftovers } from './rollout/advice.js';
import { labelOf } from './rollout/rounds.js';
import { phaseOf } from './rollout/tracking.js';
import { scopeOfClusters } from './scope.js';

/** One cluster's latest plan. Without `cluster`, the steps on hardware and management components. */
export interface JournalStatus {
  cluster?: string;
  namespace?: string;
  digest: string;
  /** `crashed`: its last run never ended, and nobody holds the lock. */
  state: Outcome | 'running' | 'crashed';
  operator?: string;
  /** When its last run ended, or else began. */
  since?: string;
  message?: string;
  steps: {
    id: string;
    summary: string;
    state: 'done' | 'started' | 'pending';
    hostsDone: number;
    hostsPlanned: number;
  }[];
  moving: { group: string; host: string; phase: HostPhase }[];
  held: string[];
  brakes: number;
  cautions: string[];
}

export interface Status {
  /** The run that is at work. */
  lockHolder?: string;
  /** A run that has the lock and has stopped renewing it. It has died, is suspended, or is cut off. */
  silentHolder?: string;
  journals: JournalStatus[];
}

export async function readStatus(api: KubeReader, clock: Clock = systemClock): Promise<Status> {
  const lock = await lockHolder(api, clock);
  const holder = lock?.isSilent ? undefined : lock?.name;
  const journals = await readJournals(api);
  const fleet = await readClustersOf(journals, api);
  const newestStart = journals
    .flatMap(({ record }) => record.runs.at(-1)?.startedAt ?? [])
    .sort()
    .at(-1);
  const withJournals = new Set(journals.flatMap(({ cluster }) => (cluster ? clusterKey(cluster) : [])));
  // An edit to a class holds clusters that have no steps, and so no journal of their own.
  const withoutJournals = [...fleet.clusters.values()].filter(
    (cluster) => !withJournals.has(clusterKey(cluster)),
  );

  const statusOf = (journal: StoredJournal): JournalStatus => {
    const { cluster, record } = journal;
    const last = record.runs.at(-1);
    const isAlive = holder !== undefined && last?.startedAt === newestStart;
    return {
      cluster: cluster?.name,
      namespace: cluster?.namespace,
      digest: record.digest,
      state: last?.outcome ?? (isAlive ? 'running' : 'crashed'),
      operator: last?.operator,
      since: last?.endedAt ?? last?.startedAt,
      message: last?.message,
      steps: stepsOf(journal),
      ...marksOn(cluster ? [fleet.clusters.get(clusterKey(cluster))].filter(isDefined) : withoutJournals),
    };
  };
  return {
    lockHolder: holder,
    silentHolder: lock?.isSilent ? lock.name : undefined,
    journals: journals.map(statusOf),
  };
}

function readClustersOf(journals: readonly StoredJournal[], api: KubeReader): Promise<Fleet> {
  const scopes = journals.map(({ plan }) => scopeOfClusters(plan.steps.flatMap(clustersOf), plan));
  return readScope(api, {
    hardwareNamespace: scopes[0]?.hardwareNamespace ?? '',
    clusters: scopes.flatMap(({ clusters }) => clusters),
    objects: scopes.flatMap(({ objects }) => objects),
  });
}

function stepsOf({ plan, record }: StoredJournal): JournalStatus['steps'] {
  const planned = new Map(plan.steps.map((step) => [step.id, step]));
  return record.steps.map(({ id, summary, startedAt, finishedAt, hosts }) => {
    const step = planned.get(id);
    const begun = startedAt ? 'started' : 'pending';
    return {
      id,
      summary,
      state: finishedAt ? 'done' : begun,
      hostsDone: hosts.filter((host) => host.finishedAt).length,
      hostsPlanned: step ? drainedBy(step).length : 0,
    };
  });
}

function marksOn(
  clusters: readonly Cluster[],
): Pick<JournalStatus, 'moving' | 'held' | 'brakes' | 'cautions'> {
  const groups = clusters.flatMap(groupsOf);
  return {
    moving: groups.flatMap((group) =>
      group.machines
        .filter((machine) => machine.deleting || machine.node === undefined)
        .map((machine) => ({
          group: labelOf(group),
          host: nameInPlan(machine),
          phase: phaseOf(machine),
        })),
    ),
    held: groups.filter((group) => isHeldByRefit(group.object)).map(labelOf),
    brakes: groups.flatMap((group) => group.machines).filter(isBraked).length,
    cautions: clusters.flatMap((cluster) => [...describeStall(cluster), ...describeLeftovers(cluster)]),
  };
}

function describeStall({ name, object }: Cluster): string[] {
  const trouble = topologyTrouble(object);
  return trouble?.isStalled ? [`the topology of ${name} is stalled. ${trouble.description}.`] : [];
}
