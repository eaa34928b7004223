import * as z from 'zod';
import { type KubeReader, unlessForbidden } from '../kube/api.js';
import { Kind } from '../kube/kinds.js';
import type { KubeObject } from '../kube/objects.js';
import { annotationOf, parseMark } from '../model/marks.js';
import { HOME_NAMESPACE } from '../model/plan-marks.js';
import { type MeasuredTime, measuredTimeSchema } from '../plan/record.js';
import { sortedBy, uniqueBy } from '../support/collections.js';

export const HISTORY_LABEL = 'refit.dev/history';

/** What can be learnt of an entry without fetching its plan. They are a stored format. */
export const HistoryMark = {
  digest: 'refit.dev/digest',
  /** Counts up with each save, since the operators' clocks need not agree. */
  sequence: 'refit.dev/sequence',
  hostTimes: 'refit.dev/host-times',
} as const;

export const sequenceOf = (entry: KubeObject) => Number(annotationOf(entry, HistoryMark.sequence)) || 0;

/** The metadata of the history's entries, oldest first. */
export async function listHistory(api: KubeReader): Promise<KubeObject[]> {
  const options = { namespace: HOME_NAMESPACE, labelSelector: HISTORY_LABEL, metadataOnly: true };
  return (await api.list(Kind.configMap, options)).toSorted((a, b) => sequenceOf(a) - sequenceOf(b));
}

/** For each group, what the last plan that timed it measured. Nothing if there is none, or it may not be read. */
export async function observeHostTimes(api: KubeReader): Promise<MeasuredTime[] | undefined> {
  const entries = await unlessForbidden(listHistory(api), () => []);
  const keyOf = ({ namespace, cluster, group }: MeasuredTime) => [namespace, cluster, group].join('/');
  const times = sortedBy(uniqueBy(entries.flatMap(timesIn), keyOf), keyOf);
  return times.length > 0 ? times : undefined;
}

const timesSchema = z.array(measuredTimeSchema);
const timesIn = (entry: KubeObject) =>
  parseMark(timesSchema, annotationOf(entry, HistoryMark.hostTimes)) ?? [];
