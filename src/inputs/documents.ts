import { Kind, KNOWN_KINDS } from '../kube/kinds.js';
import { isType, type KubeObject, type ResourceType, refTo } from '../kube/objects.js';
import type { Document, DocumentPath } from '../model/desired.js';
import { faultInStandIn, KEPT_KEY } from '../secrets/kept.js';
import { badInput, type RefitError } from '../support/errors.js';
import { isObject, type Json, type JsonObject, objectAt, textAt, valueAt } from '../support/json.js';
import { Limit } from './limits.js';
import type { ParsedDocument } from './yaml.js';

const CLUSTER_SCOPED = [
  'Namespace',
  'Node',
  'PersistentVolume',
  'CustomResourceDefinition',
  'ClusterRole',
  'ClusterRoleBinding',
  'MutatingWebhookConfiguration',
  'ValidatingWebhookConfiguration',
];

type Located = Pick<ParsedDocument, 'value' | 'locate' | 'sourceText'>;

/** The objects in a document, as an API server would store them. They still hold their secrets. */
export function objectsIn(parsed: Located): Document[] {
  const { value } = parsed;
  const items = valueAt(value, 'items');
  if (!textAt(value, 'kind')?.endsWith('List') || items === undefined) return [readObject(parsed)];
  if (items === null) return [];
  if (!Array.isArray(items)) throw refusal(parsed, 'items must be a list. Start each with "- ".', ['items']);
  return items.map((item, index) =>
    readObject({
      value: item,
      locate: (path = []) => parsed.locate(['items', index, ...path]),
      sourceText: (path) => parsed.sourceText(['items', index, ...path]),
    }),
  );
}

function refusal(parsed: Located, message: string, path?: DocumentPath): RefitError {
  return badInput(message, parsed.locate(path));
}

function readObject(parsed: Located): Document {
  const object = validated(withoutNulls(parsed.value, parsed), parsed);
  checkKind(object, parsed);
  if (!CLUSTER_SCOPED.includes(object.kind)) object.metadata.namespace ||= 'default';
  if (isType(object, Kind.secret)) foldStringData(object, parsed);
  return { object, locate: parsed.locate, sourceText: parsed.sourceText };
}

/**
 * Returns a deep copy without null members, which a server drops too, and with an export's marked texts as texts. Values
 * shared through an alias are copied.
 */
function withoutNulls(value: Json, parsed: Located, path: DocumentPath = []): Json {
  const marked = isObject(value) && Object.keys(value).length === 1 ? value[KEPT_KEY] : undefined;
  if (typeof marked === 'string') return withoutNulls(marked, parsed, [...path, KEPT_KEY]);
  const fault =
    typeof value === 'string'
      ? faultInStandIn(value, path.at(-1) === KEPT_KEY)
      : misreadText(value, path, textAt(parsed.value, 'apiVersion'));
  if (fault) throw refusal(parsed, fault, path);
  if (typeof value !== 'object' || value === null) return value;
  if (path.length > Limit.nesting)
    throw refusal(parsed, `nested deeper than the limit of ${Limit.nesting} levels.`);
  if (Array.isArray(value)) return value.map((item, index) => withoutNulls(item, parsed, [...path, index]));
  const copy: JsonObject = {};
  for (const [key, member] of Object.entries(value)) {
    if (member === null || member === undefined || key === '__proto__') continue;
    copy[key] = withoutNulls(member, parsed, [...path, key]);
  }
  return copy;
}

/** Refuses what was meant as text but is parsed as something else, because only text can be hidden. */
function misreadText(value: Json, path: DocumentPath, apiVersion = ''): string | undefined {
  const field = path.at(-1);
  if (typeof value === 'number' && /(passw(or)?d|licenseToken)$/i.test(String(field)))
    return `${field} must be text. Put it in quotes.`;
  if (!isObject(value) || !/cluster\.x-k8s\.io\/|^anywhere\.eks\./.test(apiVersion)) return undefined;
  if (field === 'content' && path.at(-3) === 'files')
    return 'content must be text. Put it in quotes, or indent it under "content: |".';
  const [key = '', ...others] = typeof field === 'number' ? Object.keys(value) : [];
  const isCommand = /[a-z]Commands$/.test(String(path.at(-2))) && typeof field === 'number';
  return isCommand || (others.length === 0 && /\s/.test(key))
    ? 'this item must be text, and YAML reads it as a mapping. Put one that holds ": " in quotes.'
    : undefined;
}

function validated(value: Json, parsed: Located): KubeObject {
  if (!isObject(value))
    throw refusal(
      parsed,
      'this document is not a Kubernetes object. It needs apiVersion, kind and metadata.',
    );
  for (const field of ['apiVersion', 'kind', 'metadata.name']) {
    if ((valueAt(value, field) ?? '') !== '') continue;
    throw refusal(parsed, `this document has no ${field}.`, field.split('.'));
  }
  const mappings = ['labels', 'annotations'].flatMap((field) => {
    const mapping = valueAt(value, `metadata.${field}`) ?? {};
    if (!isObject(mapping))
      throw refusal(parsed, `metadata.${field} must be a mapping.`, ['metadata', field]);
    return Object.entries(mapping).map(([key, text]) => ({ path: ['metadata', field, key], text }));
  });
  const names = ['apiVersion', 'kind', 'metadata.name', 'metadata.namespace'].map((field) => ({
    path: field.split('.'),
    text: valueAt(value, field) ?? '',
  }));
  const wrong = [...names, ...mappings].find(({ text }) => typeof text !== 'string');
  if (wrong) throw refusal(parsed, `${wrong.path.join('.')} must be text. Put it in quotes.`, wrong.path);
  return value as KubeObject;
}

const looseKey = ({ group, kind }: ResourceType) =>
  `${group}/${kind.normalize('NFKC').replace(/\W/g, '')}`.toLowerCase();
const BY_LOOSE_KEY = new Map(KNOWN_KINDS.map((type) => [looseKey(type), type]));

/** Refuses a misspelt kind such as `cluster`, which the planner would ignore as another program's. */
function checkKind(object: KubeObject, parsed: Located): void {
  const meant = BY_LOOSE_KEY.get(looseKey(refTo(object)));
  if (!meant || isType(object, meant)) return;
  const message = `write the kind exactly as ${meant.kind}, and its apiVersion in lower case.`;
  throw refusal(parsed, message, ['kind']);
}

function foldStringData(secret: KubeObject, parsed: Located): void {
  const data: JsonObject = {};
  for (const field of ['data', 'stringData']) {
    for (const [key, text] of Object.entries(objectAt(secret, field) ?? {})) {
      if (typeof text !== 'string')
        throw refusal(parsed, `${field}.${key} must be text. Put it in quotes.`, [field, key]);
      data[key] = field === 'data' ? text.replace(/\s/g, '') : Buffer.from(text).toString('base64');
    }
  }
  secret.data = data;
  delete secret.stringData;
}
