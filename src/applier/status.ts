import { failedWith, type KubeReader } from '../kube/api.js';
import { type Cluster, clusterKey, groupsOf } from '../model/cluster.js';
import type { Fleet } from '../model/fleet.js';
import { isBraked, nameInPlan } from '../model/machine.js';
import { annotationOf, isHeldByRefit } from '../model/marks.js';
import { bearerRefOf, type CommandNames, commandsOn, PlanMark } from '../model/plan-marks.js';
import { topologyTrouble } from '../model/topology.js';
import { shortDigest } from '../plan/digest.js';
import type { Outcome } from '../plan/record.js';
import { drainedBy } from '../plan/step-traits.js';
import { type Clock, systemClock } from '../support/clock.js';
import { isDefined } from '../support/collections.js';
import type { HostPhase } from './events.js';
import { isFinished } from './journal/journal.js';
import { readJournals, type StoredJournal } from './journal/stored.js';
import { lockHolder } from './lock.js';
import { ownerOfMarks } from './park.js';
import { adviceOn } from './rollout/advice.js';
import { labelOf } from './rollout/rounds.js';
import { phaseOf } from './rollout/tracking.js';
import { readChosenClusters } from './scope.js';

/** One cluster's latest plan. Without `cluster`, the steps on hardware and management components. */
export interface JournalStatus {
  cluster?: string;
  namespace?: string;
  /** Only its first twelve digits, if the journal is lost. */
  digest: string;
  /** `crashed`: its last run never ended, and nobody renews the lock. `unknown`: there are marks, and no journal of them. */
  state: Outcome | 'running' | 'crashed' | 'unknown';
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
  /** The names of the commands that the work was begun with, such as its gate. */
  commands: CommandNames;
  /** The groups that are free to claim any spare that matches them, with no run watching. */
  openClaims: string[];
  /** Whether `park` would leave the cluster safer than it is. */
  shouldPark: boolean;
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
  const own = journals.find(({ cluster }) => !cluster);
  const fleet = await readChosenClusters(api, journals).catch((error) => {
    // No cluster can be read halfway through a provider upgrade.
    if (!own || isFinished(own.record) || !failedWith(error, 'unavailable')) throw error;
    return undefined;
  });
  const newestStart = journals
    .flatMap(({ record }) => record.runs.at(-1)?.startedAt ?? [])
    .sort()
    .at(-1);
  const unaccounted = fleet ? withoutJournals(fleet, journals) : [];
  // An edit to a class, or a change of controllers, marks clusters that have no steps and so no journal of their own.
  const isReached = ({ plan }: { plan: string }) =>
    own !== undefined && plan === shortDigest(own.record.digest);

  const statusOf = (journal: StoredJournal): JournalStatus => {
    const { cluster, record } = journal;
    const last = record.runs.at(-1);
    const state =
      last?.outcome ?? (holder !== undefined && last?.startedAt === newestStart ? 'running' : 'crashed');
    const clusters = cluster
      ? [fleet?.clusters.get(clusterKey(cluster))]
      : unaccounted.filter(isReached).map((each) => each.cluster);
    return {
      cluster: cluster?.name,
      namespace: cluster?.namespace,
      digest: record.digest,
      state,
      operator: last?.operator,
      since: last?.endedAt ?? last?.startedAt,
      message: last?.message,
      steps: stepsOf(journal),
      ...marksOn(clusters.filter(isDefined), fleet, state, cluster !== undefined),
    };
  };
  const lost = unaccounted
    .filter((each) => !isReached(each))
    .map(
      ({ cluster, plan }): JournalStatus => ({
        cluster: cluster.name,
        namespace: cluster.namespace,
        digest: `sha256:${plan}`,
        state: 'unknown',
        steps: [],
        ...marksOn([cluster], fleet, 'unknown', false),
      }),
    );
  const silentHolder = lock?.isSilent ? lock.name : undefined;
  return { lockHolder: holder, silentHolder, journals: [...journals.map(statusOf), ...lost] };
}

/** The clusters that bear a plan's marks, and have no unfinished journal. */
function withoutJournals(fleet: Fleet, journals: readonly StoredJournal[]) {
  const known = new Set(
    journals.flatMap(({ cluster, record }) => (cluster && !isFinished(record) ? clusterKey(cluster) : [])),
  );
  return [...fleet.clusters.values()].flatMap((cluster) => {
    const plan = ownerOfMarks(cluster)?.plan ?? annotationOf(bearerIn(fleet, cluster), PlanMark.open);
    return plan === undefined || known.has(clusterKey(cluster)) ? [] : { cluster, plan };
  });
}

const bearerIn = (fleet: Fleet | undefined, { object }: Cluster) => fleet?.objects.get(bearerRefOf(object));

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
  fleet: Fleet | undefined,
  state: JournalStatus['state'],
  hasSteps: boolean,
) {
  const groups = clusters.flatMap(groupsOf);
  const advice = clusters.map(adviceOn);
  const openClaims = state === 'running' ? [] : advice.flatMap((each) => each.openClaims);
  // Without steps that still hold, `park` can only close the claims.
  const canFinish =
    hasSteps &&
    ['crashed', 'interrupted', 'halted'].includes(state) &&
    advice.some(({ shouldPark }) => shouldPark);
  return {
    moving: groups.flatMap((group) =>
      group.machines
        .filter((machine) => machine.deleting || !machine.hasJoined)
        .map((machine) => ({
          group: labelOf(group),
          host: nameInPlan(machine),
          phase: phaseOf(machine),
        })),
    ),
    held: groups.filter((group) => isHeldByRefit(group.object)).map(labelOf),
    brakes: groups.flatMap((group) => group.machines).filter(isBraked).length,
    cautions: fleet
      ? [...clusters.flatMap(describeTopology), ...advice.flatMap(({ cautions }) => cautions)]
      : ['The clusters cannot be read just now, so their holds and brakes are not shown.'],
    commands: Object.assign({}, ...clusters.map((cluster) => commandsOn(bearerIn(fleet, cluster)))),
    openClaims,
    shouldPark: openClaims.length > 0 || canFinish,
  };
}

function describeTopology({ name, object }: Cluster): string[] {
  if (isHeldByRefit(object))
    return [`the topology of ${name} is paused in a chained upgrade, so no edit to it takes effect.`];
  const trouble = topologyTrouble(object);
  return trouble?.isStalled ? [`the topology of ${name} is stalled. ${trouble.description}.`] : [];
}
