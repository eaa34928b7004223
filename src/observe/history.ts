import type { KubeReader } from '../kube/api.js';
import { Kind } from '../kube/kinds.js';
import type { KubeObject } from '../kube/objects.js';
import { annotationOf } from '../model/marks.js';
import { HOME_NAMESPACE } from '../model/plan-marks.js';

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
