import { hardwareView } from '../../api/tinkerbell.js';
import { Kind } from '../../kube/kinds.js';
import type { Labels } from '../../kube/label-selector.js';
import { isType, type KubeObject, refTo } from '../../kube/objects.js';
import type { Document } from '../../model/desired.js';
import { gitOpsToolOf } from '../../model/gitops.js';
import { Mark } from '../../model/marks.js';
import { creation, type ObjectWrite, update } from '../../plan/write.js';
import type { PlanContext } from '../../planner/context.js';
import {
  isSetByControllers,
  keptMetadata,
  missingLabels,
  type Unwritten,
  withoutLabels,
} from '../../planner/hardware/host-change.js';
import { documentSource } from '../../secrets/redact.js';
import { uncovered } from '../../support/fields.js';
import { isObject, type Json, type JsonObject, valueAt, withValue } from '../../support/json.js';
import { listOf } from '../../support/words.js';
import { tinkerbell } from './inventory.js';

/** What it takes to bring a Hardware, a BMC or a Secret in line with its document. */
interface DocumentChange {
  write?: ObjectWrite;
  /** After the write. */
  labels: Labels;
  unwritten: Unwritten[];
}

/** Tinkerbell's provider sets these on a Hardware that it claims. */
const PROVIDERS_FIELDS = [
  'spec.userData',
  'spec.metadata.state',
  'spec.metadata.instance.state',
  'spec.metadata.instance.userdata',
];
const CRD_DEFAULTS: Record<string, Json> = {
  'spec.connection.port': 623,
  'spec.connection.providerOptions.intelAMT.hostScheme': 'http',
};

export function compareDocument(
  context: PlanContext,
  { object }: Document,
  selectorKeys: ReadonlySet<string>,
): DocumentChange {
  const { labels = {} } = object.metadata;
  const annotations = ownAnnotations(object);
  const source = documentSource(object);
  const live = context.fleet.objects.get(refTo(object));
  if (!live) {
    const { status: _status, ...wanted } = object;
    const metadata = { ...wanted.metadata, annotations: object.metadata.annotations && annotations };
    return { write: creation({ ...wanted, metadata }, { source }), labels, unwritten: [] };
  }

  const liveLabels = live.metadata.labels ?? {};
  const { dropped, kept } = missingLabels(liveLabels, labels, selectorKeys);
  const content = contentOf(withLivePxe(object, live));
  const before = {
    metadata: {
      labels: only(liveLabels, [...Object.keys(labels), ...dropped]),
      annotations: only(live.metadata.annotations, [...Object.keys(annotations), Mark.fenced]),
    },
    ...contentOf(live),
  };
  const merged = overlay(contentOf(live), content);
  const after = { metadata: { labels, annotations }, ...(isObject(merged) && merged) };
  const write = update(live, { before, after }, { source });

  const keptAnnotations = Object.keys(live.metadata.annotations ?? {}).filter((key) => !(key in annotations));
  const unwritten = [
    ...keptMetadata(context, live.kind, [...kept, ...keptAnnotations]),
    ...keptFields(live.kind, content, merged),
    ...providersFields(context, object, live),
  ];
  const tool = gitOpsToolOf(live);
  if (!write || !tool)
    return { write, labels: { ...withoutLabels(liveLabels, dropped), ...labels }, unwritten };
  const message = `the ${live.kind} differs from its document, and ${tool} applies it. Merge the change, then plan again`;
  return { labels: liveLabels, unwritten: [...unwritten, { severity: 'warning', message }] };
}

/** Drops the controllers' annotations. An exported document may say that its host is provisioned, which the provider trusts. */
function ownAnnotations({ metadata: { annotations = {} } }: KubeObject): Record<string, string> {
  return Object.fromEntries(Object.entries(annotations).filter(([key]) => !isSetByControllers(key)));
}

function only(values: Labels = {}, keys: readonly string[]): Labels {
  return Object.fromEntries(Object.entries(values).filter(([key]) => keys.includes(key)));
}

function contentOf(object: KubeObject): JsonObject {
  const content: JsonObject = isType(object, Kind.secret)
    ? { type: object.type ?? 'Opaque', data: object.data }
    : { spec: object.spec };
  return PROVIDERS_FIELDS.reduce((rest, path) => withValue(rest, path, undefined), content);
}

/** As `kubectl apply` merges a custom resource: field by field, and a list that differs as a whole. */
function overlay(live: Json | undefined, wanted: Json | undefined): Json | undefined {
  if (uncovered(live, wanted).length === 0) return live;
  if (!isObject(live) || !isObject(wanted)) return wanted;
  const members = Object.keys(wanted).map((key) => [key, overlay(live[key], wanted[key])]);
  return { ...live, ...Object.fromEntries(members) };
}

/** The interfaces of a document, each with the live one that has its MAC. */
function pairInterfaces(wanted: KubeObject, live: KubeObject) {
  const { interfaces } = hardwareView.read(live);
  return hardwareView.read(wanted).interfaces.map(({ mac, allowPxe }) => ({
    allowPxe,
    match: interfaces.find((each) => each.mac?.toLowerCase() === mac?.toLowerCase()),
  }));
}

/** Provisioning turns `allowPXE` off. Turned on again, a running host would netboot at its next restart. */
function withLivePxe(wanted: KubeObject, live: KubeObject): KubeObject {
  const isInUse = tinkerbell.ownerOf(live) !== undefined;
  return pairInterfaces(wanted, live).reduce((result, { match }, index) => {
    const path = `spec.interfaces.${index}.netboot.allowPXE`;
    return match || isInUse ? withValue(result, path, match ? match.allowPxe : false) : result;
  }, wanted);
}

function keptFields(kind: string, content: JsonObject, merged: Json | undefined): Unwritten[] {
  const paths = uncovered(content, merged)
    .filter(({ path, before }) => CRD_DEFAULTS[path] !== before)
    .map(({ path }) => path);
  if (paths.length === 0) return [];
  const message = `the ${kind} keeps ${listOf(paths)}, which its document lacks. Add that to the document, or remove it with kubectl`;
  return [{ severity: 'warning', message }];
}

function providersFields({ snapshot }: PlanContext, wanted: KubeObject, live: KubeObject): Unwritten[] {
  const differing = PROVIDERS_FIELDS.filter(
    (path) => uncovered(valueAt(live, path), valueAt(wanted, path)).length > 0,
  );
  const flags = pairInterfaces(wanted, live).flatMap(({ allowPxe, match }) => {
    const asked = allowPxe === true;
    return match && (match.allowPxe === true) !== asked ? [asked] : [];
  });
  const leftAlone = (severity: Unwritten['severity'], field: string): Unwritten => ({
    severity,
    message: `${field} differs from the document and is not written, because Tinkerbell sets it as it provisions a host`,
  });
  return [
    ...differing.map((path) => leftAlone('warning', path)),
    // Every host that has been provisioned differs in this way from the document that it was made from.
    ...flags.map((asked) => leftAlone(asked && !snapshot.assumed ? 'info' : 'warning', 'netboot.allowPXE')),
  ];
}
