import type { KubeReader } from '../kube/api.js';
import { type Cluster, clusterKey, groupsOf } from '../model/cluster.js';
import type { Fleet } from '../model/fleet.js';
import { isBraked, nameInPlan } from '../model/machine.js';
import { isHeldByRefit } from '../model/marks.js';
import { readScope } from '../observe/scope.js';
import type { Outcome } from '../plan/record.js';
import { type Clock, systemClock } from '../support/clock.js';
import { isDefined, sortedBy } from '../support/collections.js';
import type { HostPhase } from './events.js';
import { phaseOf } from './handlers/nodes/tracking.js';
import { journalName, readJournals, type StoredJournal } from './journal/stored.js';
import { lockHolder } from './lock.js';
import { describeLeftovers } from './pacing/parking.js';
import { labelOf } from './pacing/round.js';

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
  lockHolder?: string;
  journals: JournalStatus[];
}

/** The journals, and the clusters that they are about as they are now. */
export async function readRuns(api: KubeReader): Promise<{ journals: StoredJournal[]; fleet: Fleet }> {
  const journals = sortedBy(await readJournals(api), ({ cluster }) => journalName(cluster));
  const planned = journals.flatMap(({ plan }) => plan.clusters);
  const fleet = await readScope(api, {
    hardwareNamespace: journals[0]?.plan.hardwareNamespace ?? '',
    clusters: [
      ...planned,
      ...journals
        .flatMap(({ plan }) => plan.steps)
        .flatMap((step) => (step.kind === 'class.apply' ? step.reaches : [])),
    ],
    objects: planned.filter(({ manager }) => manager === 'eks-anywhere').map(({ object }) => object),
  });
  return { journals, fleet };
}

export async function readStatus(api: KubeReader, clock: Clock = systemClock): Promise<Status> {
  const [{ journals, fleet }, holder] = await Promise.all([readRuns(api), lockHolder(api, clock)]);
  const newest = journals
    .map(({ record }) => record.runs.at(-1)?.startedAt)
    .filter(isDefined)
    .sort()
    .at(-1);
  return {
    lockHolder: holder,
    journals: journals.map((journal) => {
      const last = journal.record.runs.at(-1);
      const isAlive = holder !== undefined && last?.startedAt === newest;
      return {
        cluster: journal.cluster?.name,
        namespace: journal.cluster?.namespace,
        digest: journal.record.digest,
        state: last?.outcome ?? (isAlive ? 'running' : 'crashed'),
        operator: last?.operator,
        since: last?.endedAt ?? last?.startedAt,
        message: last?.message,
        steps: stepsOf(journal),
        ...marksOn(journal.cluster && fleet.clusters.get(clusterKey(journal.cluster))),
      };
    }),
  };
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
      hostsPlanned: step?.kind === 'nodes.rollout' || step?.kind === 'nodes.scale' ? step.hosts.length : 0,
    };
  });
}

function marksOn(
  cluster: Cluster | undefined,
): Pick<JournalStatus, 'moving' | 'held' | 'brakes' | 'cautions'> {
  const groups = cluster ? groupsOf(cluster) : [];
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
    held: groups.filter((group) => isHeldByRefit(group.object)).map((group) => labelOf(group)),
    brakes: groups.flatMap((group) => group.machines).filter(isBraked).length,
    cautions: cluster ? describeLeftovers(cluster) : [],
  };
}
