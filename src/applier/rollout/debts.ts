import * as z from 'zod';
import type { KubeApi } from '../../kube/api.js';
import type { Cluster } from '../../model/cluster.js';
import { Mark, parseMark } from '../../model/marks.js';
import { digestOfJson, shortDigest } from '../../plan/digest.js';
import { memoized } from '../../support/memoized.js';
import { annotate } from './marks.js';

/** A host for which the after-host command has yet to pass. It outlives a run and its plan, so this is a stored format. */
const debtSchema = z.object({
  /** The namespace and name of its Machine, or the name of a Node that has none. */
  machine: z.string(),
  /** Absent for the control plane. */
  group: z.string().optional(),
  host: z.string(),
  node: z.string().optional(),
  isReplaced: z.boolean(),
});
export type StoredDebt = z.infer<typeof debtSchema>;

const parseDebt = memoized((value) => parseMark(debtSchema, value) ?? []);

/** Not the host's own group, which may be removed together with its last host. */
const bearerOf = ({ controlPlane, object }: Cluster) => controlPlane?.object ?? object;

/** Each has an annotation of its own, so that a write never depends on what was read of the others. */
const markOf = (machine: string) => `${Mark.owedPrefix}${shortDigest(digestOfJson(machine))}`;

export function debtsOf(cluster: Cluster | undefined): StoredDebt[] {
  const annotations = (cluster && bearerOf(cluster).metadata.annotations) ?? {};
  return Object.entries(annotations).flatMap(([name, value]) =>
    name.startsWith(Mark.owedPrefix) ? parseDebt(value) : [],
  );
}

export function recordDebt(api: KubeApi, cluster: Cluster, debt: StoredDebt): Promise<void> {
  return annotate(api, bearerOf(cluster), { [markOf(debt.machine)]: JSON.stringify(debt) });
}

export function settleDebt(api: KubeApi, cluster: Cluster, machine: string): Promise<void> {
  return annotate(api, bearerOf(cluster), { [markOf(machine)]: null });
}
