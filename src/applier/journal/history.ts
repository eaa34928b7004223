import { type KubeApi, type KubeReader, unlessForbidden } from '../../kube/api.js';
import { type KubeObject, refTo } from '../../kube/objects.js';
import { annotationOf } from '../../model/marks.js';
import { HOME_NAMESPACE } from '../../model/plan-marks.js';
import { HISTORY_LABEL, HistoryMark, listHistory, sequenceOf } from '../../observe/history.js';
import { measuredTimes } from '../../plan/host-times.js';
import type { Plan } from '../../plan/plan.js';
import type { HostTimes, RunRecord } from '../../plan/record.js';
import { groupBy, isDefined, sortedBy, unique } from '../../support/collections.js';
import { RefitError } from '../../support/errors.js';
import { sameJson } from '../../support/json.js';
import { joinClusterPlans, splitByCluster } from './by-cluster.js';
import { isFinished } from './journal.js';
import { fateOf } from './plan-marks.js';
import {
  journalName,
  pack,
  packedContent,
  readJournals,
  type StoredJournal,
  unpackContent,
} from './stored.js';

/** The entries have fixed names and are overwritten in turn, so a run needs no right to delete. */
export const MOST_PLANS = 20;

/** A plan that has run here. One from before there was a history has only the steps that its journals keep. */
export interface PastPlan {
  plan: Plan;
  record: RunRecord;
}

const digestIn = (entry: KubeObject) => annotationOf(entry, HistoryMark.digest);
const lastStartOf = ({ record }: PastPlan) => record.runs.at(-1)?.startedAt ?? '';

/** The latest first. An entry is saved as a run starts and ends, so its journals say what has happened in between. */
export async function readHistory(
  api: KubeReader,
  onWarning?: (message: string) => void,
): Promise<PastPlan[]> {
  const [entries, journals] = await Promise.all([listHistory(api), readJournals(api)]);
  const digests = unique([...entries.map(digestIn), ...journals.map(({ record }) => record.digest)]);
  const plans = await Promise.all(
    digests.filter(isDefined).map(async (digest) => {
      const entry = entries.find((each) => digestIn(each) === digest);
      const past = withJournals(await readEntry(api, entry, onWarning), digest, journals);
      return past && withEnd(past, api);
    }),
  );
  return sortedBy(plans.filter(isDefined), lastStartOf).reverse();
}

/** A plan's own record cannot say what has become of it since its last run. The marks on its clusters do. */
async function withEnd({ plan, record }: PastPlan, api: KubeReader): Promise<PastPlan> {
  if (record.steps.every(({ finishedAt }) => finishedAt)) return { plan, record };
  const end = (await unlessForbidden(fateOf(plan, api), () => undefined))?.end;
  return { plan, record: { ...record, takenOverBy: end?.by, isAbandoned: end?.isAbandoned } };
}

async function readEntry(
  api: KubeReader,
  entry: KubeObject | undefined,
  onWarning?: (message: string) => void,
) {
  const configMap = entry && (await api.get(refTo(entry)));
  try {
    return configMap && unpackContent(configMap);
  } catch (error) {
    // One entry must not keep the others from being read, or a run from starting.
    if (!(error instanceof RefitError)) throw error;
    onWarning?.(error.message);
    return undefined;
  }
}

function withJournals(kept: PastPlan | undefined, digest: string, all: readonly StoredJournal[]) {
  const journals = all.filter(({ record }) => record.digest === digest);
  const [first, ...others] = journals.map(({ plan }) => plan);
  const plan = kept?.plan ?? (first && joinClusterPlans(first, others));
  const records = [kept, ...journals].filter(isDefined).map(({ record }) => record);
  return plan && { plan, record: mergeRecords(plan, records) };
}

/** Each record can lack something: a journal covers one cluster, and starts afresh if it was lost. */
function mergeRecords({ digest, steps }: Plan, records: readonly RunRecord[]): RunRecord {
  const ofStep = groupBy(
    records.flatMap((record) => record.steps),
    ({ id }) => id,
  );
  const earliest = (times: (string | undefined)[]) => times.filter(isDefined).sort()[0];
  const hostsIn = (entries: HostTimes[]) => fullest(entries, (each) => `${each.startedAt} ${each.host}`);
  return {
    formatVersion: 1,
    digest,
    simulated: false,
    runs: fullest(
      records.flatMap(({ runs }) => runs),
      ({ startedAt }) => startedAt,
    ),
    steps: steps.map(({ id, summary }) => {
      const copies = ofStep.get(id) ?? [];
      return {
        id,
        summary,
        startedAt: earliest(copies.map(({ startedAt }) => startedAt)),
        finishedAt: earliest(copies.map(({ finishedAt }) => finishedAt)),
        hosts: hostsIn(copies.flatMap(({ hosts }) => hosts)),
        wiped: hostsIn(copies.flatMap(({ wiped }) => wiped)),
      };
    }),
  };
}

/** Of the copies of each entry, the one that says most. They come in the order of their keys. */
function fullest<Entry extends object>(entries: Entry[], keyOf: (entry: Entry) => string): Entry[] {
  const sizeOf = (entry: Entry) => Object.values(entry).filter(isDefined).length;
  return [...groupBy(sortedBy(entries, keyOf), keyOf).values()].map((copies) =>
    copies.reduce((best, copy) => (sizeOf(copy) >= sizeOf(best) ? copy : best)),
  );
}

/**
 * Saves a run's plan and record, and before them those of the plans whose journals it will replace. With `isPart`, the
 * plan came from journals, and does not replace one that is kept whole.
 */
export async function keepHistory(api: KubeApi, current: PastPlan, isPart = false): Promise<void> {
  const journals = await readJournals(api);
  const own = current.plan.digest;
  const names = new Set(splitByCluster(current.plan).map(({ cluster }) => journalName(cluster)));
  const replaced = journals.filter(({ cluster }) => names.has(journalName(cluster)));
  const others = unique(replaced.map(({ record }) => record.digest)).filter((digest) => digest !== own);

  for (const digest of [...others, own]) {
    const entries = await listHistory(api);
    const entry = entries.find((each) => digestIn(each) === digest);
    // It has been dropped already, and must not push a later one out.
    if (digest !== own && !entry && entries.length >= MOST_PLANS) continue;
    const kept = await readEntry(api, entry);
    const plan = (isPart && kept?.plan) || withoutObserved(current.plan);
    const record = mergeRecords(plan, [kept?.record, current.record].filter(isDefined));
    const past = withJournals(digest === own ? { plan, record } : kept, digest, journals);
    if (!past || sameJson(past.record, kept?.record)) continue;
    const sequence =
      entry && digest !== own ? sequenceOf(entry) : Math.max(0, ...entries.map(sequenceOf)) + 1;
    await writeEntry(api, entry?.metadata.name ?? nameForNext(entries, journals), sequence, past);
  }
}

/** Only a rehearsal needs that, and it is most of a plan's size. */
const withoutObserved = (plan: Plan): Plan => ({
  ...plan,
  context: { ...plan.context, observed: undefined },
});

/** A free name, or else that of the oldest plan which nobody could want to resume. */
function nameForNext(entries: readonly KubeObject[], journals: readonly StoredJournal[]): string {
  const open = new Set(journals.flatMap(({ record }) => (isFinished(record) ? [] : record.digest)));
  const rankOf = (name: string) => {
    const entry = entries.find(({ metadata }) => metadata.name === name);
    if (!entry) return 0;
    return sequenceOf(entry) + (open.has(digestIn(entry) ?? '') ? 2 ** 32 : 0);
  };
  const names = Array.from({ length: MOST_PLANS }, (_, index) => `history.${index + 1}`);
  return names.reduce((best, name) => (rankOf(name) < rankOf(best) ? name : best));
}

async function writeEntry(api: KubeApi, name: string, sequence: number, { plan, record }: PastPlan) {
  const annotations = {
    [HistoryMark.digest]: record.digest,
    [HistoryMark.sequence]: String(sequence),
    [HistoryMark.hostTimes]: JSON.stringify(measuredTimes(plan, record)),
  };
  const metadata = { namespace: HOME_NAMESPACE, name, labels: { [HISTORY_LABEL]: '' }, annotations };
  await api.write({
    verb: 'apply',
    object: { apiVersion: 'v1', kind: 'ConfigMap', metadata, ...packedContent(pack(plan), record) },
  });
}
