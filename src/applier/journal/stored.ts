import { brotliCompressSync, brotliDecompressSync, constants } from 'node:zlib';
import type * as z from 'zod';
import { text, view } from '../../api/view.js';
import type { KubeApi, KubeReader } from '../../kube/api.js';
import { Kind } from '../../kube/kinds.js';
import type { KubeObject } from '../../kube/objects.js';
import type { ClusterId } from '../../model/cluster.js';
import { HOME_NAMESPACE } from '../../model/plan-marks.js';
import { type Plan, planSchema } from '../../plan/plan.js';
import { type RunRecord, runRecordSchema } from '../../plan/record.js';
import { clusterIdSchema } from '../../plan/write.js';
import { sortedBy } from '../../support/collections.js';
import { RefitError } from '../../support/errors.js';
import type { ClusterJournal } from './by-cluster.js';

const JOURNAL_LABEL = 'refit.dev/journal';
const JOURNAL_FORMAT_VERSION = '1';
/** A ConfigMap holds 1 MiB. */
const MOST_BYTES = 1_000_000;
const MOST_UNPACKED_BYTES = 256 * 1024 * 1024;

const journalView = view({
  formatVersion: text('data.formatVersion'),
  namespace: text('data.namespace'),
  name: text('data.cluster'),
  plan: text('binaryData.plan'),
  record: text('binaryData.record'),
});

export interface StoredJournal extends ClusterJournal {
  record: RunRecord;
}

export function journalName(cluster: ClusterId | undefined): string {
  return cluster ? `journal.${cluster.namespace}.${cluster.name}` : 'journal';
}

/** Host lists repeat from step to step, far apart, so the window is as wide as Brotli allows. */
export function pack(value: unknown): string {
  const params = { [constants.BROTLI_PARAM_QUALITY]: 4, [constants.BROTLI_PARAM_LGWIN]: 24 };
  return brotliCompressSync(JSON.stringify(value), { params }).toString('base64');
}

function unpack<Value>(configMap: KubeObject, key: 'plan' | 'record', schema: z.ZodType<Value>): Value {
  try {
    const packed = Buffer.from(journalView.readField(configMap, key) ?? '', 'base64');
    return schema.parse(
      JSON.parse(brotliDecompressSync(packed, { maxOutputLength: MOST_UNPACKED_BYTES }).toString()),
    );
  } catch (cause) {
    throw unreadable(
      configMap,
      'is damaged, or holds steps that only a later refit knows. Deleting it loses the history of its plan, and what "refit park" needs',
      cause,
    );
  }
}

function unreadable({ metadata }: KubeObject, why: string, cause?: unknown): RefitError {
  return new RefitError('bad-input', `The journal in ConfigMap ${HOME_NAMESPACE}/${metadata.name} ${why}.`, {
    cause,
  });
}

export async function readJournals(api: KubeReader): Promise<StoredJournal[]> {
  const configMaps = await api.list(Kind.configMap, {
    namespace: HOME_NAMESPACE,
    labelSelector: JOURNAL_LABEL,
  });
  return sortedBy(configMaps, ({ metadata }) => metadata.name).map((configMap) => {
    const { namespace, name } = journalView.read(configMap);
    return { cluster: clusterIdSchema.safeParse({ namespace, name }).data, ...unpackContent(configMap) };
  });
}

/** A journal and an entry of the history hold the same two things. */
export function unpackContent(configMap: KubeObject): { plan: Plan; record: RunRecord } {
  if (journalView.readField(configMap, 'formatVersion') !== JOURNAL_FORMAT_VERSION)
    throw unreadable(configMap, 'was written by a later refit. Upgrade this one');
  return {
    plan: unpack(configMap, 'plan', planSchema),
    record: unpack(configMap, 'record', runRecordSchema),
  };
}

export function packedContent(packedPlan: string, record: RunRecord, cluster?: ClusterId) {
  return {
    data: {
      formatVersion: JOURNAL_FORMAT_VERSION,
      namespace: cluster?.namespace,
      cluster: cluster?.name,
      digest: record.digest,
    },
    binaryData: {
      plan: packedPlan,
      record: packWithin(record, MOST_BYTES - Buffer.byteLength(packedPlan, 'base64')),
    },
  };
}

/** `packedPlan` is `pack(plan)`, which a run computes once and not at every save. */
export async function writeJournal(api: KubeApi, journal: Omit<StoredJournal, 'plan'>, packedPlan: string) {
  const { cluster, record } = journal;
  const object = {
    apiVersion: 'v1',
    kind: 'ConfigMap',
    metadata: { namespace: HOME_NAMESPACE, name: journalName(cluster), labels: { [JOURNAL_LABEL]: '' } },
    ...packedContent(packedPlan, record, cluster),
  };
  await api.write({ verb: 'apply', object });
}

/** Drops the oldest host entries until the record fits. */
function packWithin(record: RunRecord, bytes: number): string {
  const longest = Math.max(
    0,
    ...record.steps.map(({ hosts, wiped }) => Math.max(hosts.length, wiped.length)),
  );
  for (let kept = longest; ; kept = Math.floor(kept / 2)) {
    const newest = <Item>(items: Item[]) => items.slice(Math.max(0, items.length - kept));
    const steps = record.steps.map((step) => ({
      ...step,
      hosts: newest(step.hosts),
      wiped: newest(step.wiped),
    }));
    const packed = pack({ ...record, steps });
    if (kept === 0 || Buffer.byteLength(packed, 'base64') <= bytes) return packed;
  }
}
