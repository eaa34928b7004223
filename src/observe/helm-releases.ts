import { gunzipSync } from 'node:zlib';
import { parseAllDocuments } from 'yaml';
import * as z from 'zod';
import type { KubeReader, ListOptions } from '../kube/api.js';
import { Kind } from '../kube/kinds.js';
import { type KubeObject, type ObjectRef, qualifiedName, refTo } from '../kube/objects.js';
import { jsonObjectSchema, kubeObjectSchema } from '../model/snapshot.js';
import type { ReleaseId } from '../plan/steps/stack.js';
import { groupBy, isDefined } from '../support/collections.js';
import { RefitError } from '../support/errors.js';
import { type Json, type JsonObject, objectAt, objectsAt, textAt } from '../support/json.js';

/** The latest revision of a release. Its values and its manifest hold secrets. */
export interface Release extends ReleaseId {
  chart: string;
  version: string;
  status: string;
  values: JsonObject;
  manifest: string;
  /** When helm began this revision. */
  startedAt: number;
  /** The Secret that it is stored in. */
  record: KubeObject;
}

const recordSchema = z.object({
  name: z.string(),
  namespace: z.string(),
  info: z.object({ status: z.string(), last_deployed: z.string().default('') }),
  chart: z.object({ metadata: z.object({ name: z.string(), version: z.string() }) }),
  config: jsonObjectSchema.nullish(),
  manifest: z.string().default(''),
});

export async function readReleases(
  api: KubeReader,
  names: string[],
  options: ListOptions = {},
): Promise<Release[]> {
  // Each revision's Secret holds a whole chart, so only the latest is read in full.
  const labelSelector = `owner=helm,name in (${names.join(',')})`;
  const revisions = await api.list(Kind.secret, { ...options, labelSelector, metadataOnly: true });
  const histories = groupBy(revisions, ({ metadata }) => `${metadata.namespace}/${metadata.labels?.name}`);
  const records = await Promise.all([...histories.values()].map((history) => api.get(latestOf(history))));
  return records
    .filter(isDefined)
    .map(decode)
    .filter((release) => release.status !== 'uninstalled');
}

export async function readRelease(api: KubeReader, id: ReleaseId): Promise<Release | undefined> {
  return (await readReleases(api, [id.name], { namespace: id.namespace }))[0];
}

function latestOf(history: KubeObject[]): ObjectRef {
  const revision = ({ metadata }: KubeObject) => Number(metadata.labels?.version);
  return refTo(history.reduce((latest, record) => (revision(record) > revision(latest) ? record : latest)));
}

function decode(record: KubeObject): Release {
  try {
    // Helm encodes its gzipped JSON in base64, and the Secret does so again.
    const stored = Buffer.from(textAt(record, 'data.release') ?? '', 'base64').toString();
    const json = gunzipSync(Buffer.from(stored, 'base64')).toString();
    const { name, namespace, info, chart, config, manifest } = recordSchema.parse(JSON.parse(json));
    return {
      name,
      namespace,
      chart: chart.metadata.name,
      version: chart.metadata.version,
      status: info.status,
      values: config ?? {},
      manifest,
      startedAt: Date.parse(info.last_deployed),
      record,
    };
  } catch {
    // The cause is left out, since a parser's message quotes what it could not parse.
    throw new RefitError('request-failed', `Secret ${qualifiedName(record)} holds no readable helm release.`);
  }
}

/** Helm installs the items of a List too, but looks for a keep policy on the List alone. */
function withItems(document: Json): Json[] {
  const items = objectsAt(document, 'items');
  if (items.length === 0) return [document];
  const annotations = objectAt(document, 'metadata.annotations');
  return items.flatMap((item) =>
    withItems({ ...item, metadata: { ...objectAt(item, 'metadata'), annotations } }),
  );
}

export function objectsIn(manifest: string): KubeObject[] {
  return parseAllDocuments(manifest, { uniqueKeys: false, merge: true, logLevel: 'error' })
    .flatMap((document) => withItems(document.toJS({ maxAliasCount: -1 })))
    .flatMap((object) => kubeObjectSchema.safeParse(object).data ?? []);
}
