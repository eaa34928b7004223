import type { HostInventory } from '../../hosts/inventory.js';
import { Kind } from '../../kube/kinds.js';
import type { Labels } from '../../kube/label-selector.js';
import { isType, type KubeObject, refTo } from '../../kube/objects.js';
import type { Document } from '../../model/desired.js';
import type { Fleet } from '../../model/fleet.js';
import { gitOpsToolOf } from '../../model/gitops.js';
import { Mark } from '../../model/marks.js';
import { creation, type ObjectWrite, update } from '../../plan/write.js';
import { documentSource } from '../../secrets/redact.js';
import { uncovered } from '../../support/fields.js';
import { isObject, type Json, type JsonObject, valueAt, withValue } from '../../support/json.js';
import { listOf } from '../../support/words.js';
import type { PlanContext } from '../context.js';
import { isSetByControllers, keptMetadata, missingLabels, type Unwritten } from './host-change.js';

/** What an inventory's own controllers do to its objects, and what must therefore not be written. */
export interface DocumentRules {
  /** Given a host's other writes, the one that has its BMC tried again, if the provider needs that. */
  recheck?(bmc: KubeObject | undefined, writes: readonly ObjectWrite[]): ObjectWrite | undefined;
  /** The fields that a host reads only while it is provisioned. */
  bootFields: string[];
  /** By path, what the CRDs fill in. */
  defaults: Record<string, Json>;
  /** The fields that a controller fills in from the hardware, where a document has none. */
  discovered?: string[];
  /** The fields of this live object that its provider sets. A document that differs in one gets a warning. */
  providersFields(live: KubeObject, fleet: Fleet): string[];
  /** More of those, each with its value on a host in use. In these a spare differs from its document as a matter of course. */
  whileInUse?: Record<string, Json>;
  /** The document with the provider's settings that a path cannot name, and what differed. */
  withProviders?(
    wanted: KubeObject,
    live: KubeObject,
    context: PlanContext,
  ): { object: KubeObject; unwritten: Unwritten[] };
  /** The annotations of a fence, beside refit's own mark. They go when the host is listed again. */
  fenceMarks?(live: KubeObject): string[];
  /** Why a host may not be written like this. */
  refusals?(next: KubeObject, live: KubeObject | undefined, fleet: Fleet): Unwritten[];
  /** Whether the write itself erases disks. */
  wipes?(next: KubeObject, live: KubeObject | undefined): boolean;
}

/** What it takes to bring a host, a BMC or a Secret in line with its document. */
interface DocumentChange {
  write?: ObjectWrite;
  unwritten: Unwritten[];
}

export function compareDocument(
  context: PlanContext,
  { object }: Document,
  {
    inventory,
    rules,
    selectorKeys,
  }: { inventory: HostInventory; rules: DocumentRules; selectorKeys: ReadonlySet<string> },
): DocumentChange {
  const { labels = {} } = object.metadata;
  const annotations = ownAnnotations(object);
  const source = documentSource(object);
  const live = context.fleet.objects.get(refTo(object));
  if (!live) {
    const { status: _status, ...wanted } = object;
    const metadata = { ...wanted.metadata, annotations: object.metadata.annotations && annotations };
    return { write: creation({ ...wanted, metadata }, { source }), unwritten: [] };
  }

  const liveLabels = live.metadata.labels ?? {};
  const { dropped, kept } = missingLabels(liveLabels, labels, selectorKeys);
  const adjusted = rules.withProviders?.(object, live, context);
  const ofClaim = Object.keys(rules.whileInUse ?? {});
  const providers = [...rules.providersFields(live, context.fleet), ...ofClaim];
  const [content, old] = [contentOf(adjusted?.object ?? object, providers), contentOf(live, providers)];
  const fence = [Mark.fenced, ...(rules.fenceMarks?.(live) ?? [])];
  const before = {
    metadata: {
      labels: only(liveLabels, [...Object.keys(labels), ...dropped]),
      annotations: only(live.metadata.annotations, [...Object.keys(annotations), ...fence]),
    },
    ...old,
  };
  const merged = overlay(old, content);
  const after = { metadata: { labels, annotations }, ...(isObject(merged) && merged) };
  const write = update(live, { before, after }, { source });

  const keptAnnotations = Object.keys(live.metadata.annotations ?? {}).filter(
    (key) => !(key in annotations || fence.includes(key)),
  );
  const isUsual = (path: string) => ofClaim.includes(path) && !inventory.ownerOf(live);
  const differing = providers.filter(
    (path) => uncovered(valueAt(live, path), valueAt(object, path)).length > 0,
  );
  const unwritten = [
    ...keptMetadata(context, live.kind, [...kept, ...keptAnnotations]),
    ...keptFields(live.kind, content, merged, rules),
    ...differing.map((path) =>
      leftToProvider(isUsual(path) && !context.snapshot.assumed ? 'info' : 'warning', path, inventory),
    ),
    ...(adjusted?.unwritten ?? []),
  ];
  const tool = gitOpsToolOf(live);
  if (!write || !tool) return { write, unwritten };
  const message = `the ${live.kind} differs from its document, and ${tool} applies it. Merge the change, then plan again`;
  return { unwritten: [...unwritten, { severity: 'warning', message }] };
}

export function leftToProvider(
  severity: Unwritten['severity'],
  field: string,
  { title }: HostInventory,
): Unwritten {
  return {
    severity,
    message: `${field} differs from the document and is not written, because ${title} sets it as it provisions a host`,
  };
}

/** Drops the controllers' annotations. An exported document may say that its host is provisioned, which the provider trusts. */
function ownAnnotations({ metadata: { annotations = {} } }: KubeObject): Record<string, string> {
  return Object.fromEntries(Object.entries(annotations).filter(([key]) => !isSetByControllers(key)));
}

function only(values: Labels = {}, keys: readonly string[]): Labels {
  return Object.fromEntries(Object.entries(values).filter(([key]) => keys.includes(key)));
}

function contentOf(object: KubeObject, providersFields: string[]): JsonObject {
  const content: JsonObject = isType(object, Kind.secret)
    ? { type: object.type ?? 'Opaque', data: object.data }
    : { spec: object.spec };
  return providersFields.reduce((rest, path) => withValue(rest, path, undefined), content);
}

/** As `kubectl apply` merges a custom resource: field by field, and a list that differs as a whole. */
function overlay(live: Json | undefined, wanted: Json | undefined): Json | undefined {
  if (uncovered(live, wanted).length === 0) return live;
  if (!isObject(live) || !isObject(wanted)) return wanted;
  const members = Object.keys(wanted).map((key) => [key, overlay(live[key], wanted[key])]);
  return { ...live, ...Object.fromEntries(members) };
}

function keptFields(
  kind: string,
  content: JsonObject,
  merged: Json | undefined,
  { defaults, discovered = [] }: DocumentRules,
): Unwritten[] {
  const paths = uncovered(content, merged)
    .filter(({ path, before }) => defaults[path] !== before && !discovered.includes(path))
    .map(({ path }) => path);
  if (paths.length === 0) return [];
  const message = `the ${kind} keeps ${listOf(paths)}, which its document lacks. Add that to the document, or remove it with kubectl`;
  return [{ severity: 'warning', message }];
}
