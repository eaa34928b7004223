// Random edits to a cluster's files, made by walking the schemas of their kinds.
import type { KubeObject } from '../../../src/kube/objects.js';
import { groupBy } from '../../../src/support/collections.js';
import { isObject, type Json, sameJson } from '../../../src/support/json.js';
import type { Dice } from './dice.js';
import { examplesFor } from './examples.js';

export interface Schema {
  type?: string;
  properties?: Record<string, Schema>;
  additionalProperties?: Schema;
  items?: Schema;
  required?: string[];
  enum?: Json[];
  format?: string;
  minimum?: number;
  maximum?: number;
  'x-kubernetes-int-or-string'?: boolean;
}

export interface Source {
  dice: Dice;
  /** Of the object's `spec`. */
  schemaOf(object: KubeObject): Schema | undefined;
}

export interface Change {
  /** `Kind/name`. */
  object: string;
  /** A list's items are `[]`. */
  path: string;
  before?: Json;
  after?: Json;
}

const SHARE = { twoFields: 0.25, mistake: 0.05, removal: 0.25, emptied: 0.02, everywhere: 0.7 };
/** Sections of another kind of cluster, which cannot be added to a running one or have no controller here. */
const ELSEWHERE =
  /^(topology|machinePools|bottlerocketConfiguration|externalEtcdConfiguration|etcdEncryption)$/;
const TEXT: Schema = { type: 'string' };
const TEXTS: Schema = { type: 'object', additionalProperties: TEXT };
const METADATA: Schema = { type: 'object', properties: { labels: TEXTS, annotations: TEXTS } };
const MISTAKES: Json[] = ['Not valid!', '', -1, 1.5, true, ['x'], { x: 'y' }];

/** Changes one field of the objects, or two. */
export function randomEdit(
  objects: KubeObject[],
  source: Source,
): { objects: KubeObject[]; changes: Change[] } {
  const changes: Change[] = [];
  const wanted = source.dice.chance(SHARE.twoFields) ? 2 : 1;
  let edited = objects;
  while (changes.length < wanted) {
    const walk = new Walk(source.dice);
    const object = pickObject(edited, source);
    const next = walk.editObject(object, source.schemaOf(object));
    if (sameJson(object, next)) continue;
    const change = { object: `${object.kind}/${object.metadata.name}`, ...walk.change };
    changes.push(change);
    edited = edited.map((each) => (each === object ? next : each));
    if (isVersionChange(change) && source.dice.chance(SHARE.everywhere))
      edited = JSON.parse(JSON.stringify(edited).replaceAll(change.before, change.after));
    if (object.kind.endsWith('Template') && !sameJson(object.spec, next.spec))
      edited = renamed(edited, object);
  }
  return { objects: edited, changes };
}

/** An upgrade is usually a search and replace. */
const isVersionChange = ({ before, after }: Change) =>
  [before, after].every((value) => typeof value === 'string' && /^v?1\.3\d[.\d]*$/.test(value));

/** Templates are immutable, so an edited one gets a new name, which its references follow. */
function renamed(objects: KubeObject[], { kind, metadata: { name } }: KubeObject): KubeObject[] {
  return JSON.parse(JSON.stringify(objects), (_key, value) => {
    if (value?.kind !== kind) return value;
    if (value.name === name) return { ...value, name: `${name}-b` };
    return value.metadata?.name === name
      ? { ...value, metadata: { ...value.metadata, name: `${name}-b` } }
      : value;
  });
}

function pickObject(objects: KubeObject[], { dice, schemaOf }: Source): KubeObject {
  const kinds = [...groupBy(objects, ({ kind }) => kind).values()];
  return dice.pick(
    dice.pick(kinds, ([first]) => Math.log2(fieldsIn(described(schemaOf(first), first.spec)) + 1)),
  );
}

function fieldsIn({ properties, items }: Schema): number {
  if (items) return fieldsIn(items);
  return Object.values(properties ?? {}).reduce((sum, member) => sum + fieldsIn(member), 0) || 1;
}

/** Where the schema takes anything, the value that is there says what fits. */
function described(schema: Schema = {}, value?: Json): Schema {
  const isOpen = (schema.type ?? 'object') === 'object' && !schema.properties && !schema.additionalProperties;
  if (!isOpen || value === undefined || schema['x-kubernetes-int-or-string']) return schema;
  if (Array.isArray(value)) return { type: 'array', items: described({}, value[0]) };
  if (!isObject(value)) return { type: typeof value === 'number' ? 'integer' : typeof value };
  const members = Object.entries(value).map(([key, member]) => [key, described({}, member)]);
  return { type: 'object', properties: Object.fromEntries(members) };
}

/** One walk from an object's root down to the field that it changes. */
class Walk {
  readonly #dice: Dice;
  #isDescribed = true;
  change: Omit<Change, 'object'>;

  constructor(dice: Dice) {
    this.#dice = dice;
  }

  editObject(object: KubeObject, schema?: Schema): KubeObject {
    const [key, part] = this.#dice.chance(0.08) ? ['metadata', METADATA] : ['spec', schema];
    this.#isDescribed = part?.properties !== undefined;
    return {
      ...object,
      [key]: this.#into(described(part, object[key]), object[key], `${object.kind}.${key}`),
    };
  }

  #made(path: string, before: Json | undefined, after: Json | undefined): Json | undefined {
    this.change = { path: path.replace(/^\w+\./, ''), before, after };
    return after;
  }

  #edit(written: Schema, value: Json | undefined, path: string, isRequired = false): Json | undefined {
    const dice = this.#dice;
    const schema = described(written, value);
    const isLeaf = !schema.properties && !schema.items && !schema.additionalProperties;
    // A walk passes several sections, so each is removed less often than the field at its end.
    const removal = SHARE.removal * (isLeaf ? 1 : 0.1) * (isRequired ? 0.15 : 1);
    if (value !== undefined && dice.chance(removal)) return this.#made(path, value, undefined);
    // A stand-in's CRD would take a value that any provider's refuses.
    if (isLeaf && dice.chance(SHARE.mistake) && this.#isDescribed)
      return this.#made(path, value, dice.pick(MISTAKES));
    if (schema.items && dice.chance(SHARE.emptied)) return this.#made(path, value, []);
    if (isLeaf || (value === undefined && examplesFor(path) && dice.chance(0.8)))
      return this.#made(path, value, this.#fresh(schema, path, value));
    return this.#into(schema, value, path);
  }

  #into(schema: Schema, value: Json | undefined, path: string): Json {
    if (schema.items) return this.#intoList(schema, Array.isArray(value) ? value : [], path);
    const members = isObject(value) ? value : this.#required(schema, path);
    const { properties, additionalProperties, required = [] } = schema;
    if (!properties) {
      const [example] = Object.entries(this.#fresh(schema, path));
      const key = this.#dice.pick([...Object.keys(members), example[0]]);
      const at = `${path}.${key}`;
      const isNew = members[key] === undefined;
      const next = isNew
        ? this.#made(at, undefined, example[1])
        : this.#edit(additionalProperties, members[key], at);
      return defined({ ...members, [key]: next });
    }
    // Large sections get more edits, and so do the fields that the file has, but for those that it must have.
    const isWritten = (key: string) => isObject(value) && key in value;
    const weightOf = (key: string) =>
      (1 + Math.log2(fieldsIn(properties[key]))) *
      (isWritten(key) ? 3 : ELSEWHERE.test(key) ? 0.03 : 1) *
      biasOf(`${path}.${key}`);
    const key = this.#dice.pick(Object.keys(properties), weightOf);
    const old = isWritten(key) ? members[key] : undefined;
    return defined({
      ...members,
      [key]: this.#edit(properties[key], old, `${path}.${key}`, required.includes(key)),
    });
  }

  #intoList({ items }: Schema, list: Json[], path: string): Json[] {
    const dice = this.#dice;
    const item = `${path}[]`;
    const index = dice.pick([...list.keys()]);
    // The more fields an item has, the likelier it is that one of them changes.
    if (list.length > 0 && dice.chance(1 - 1 / Math.log2(2 + fieldsIn(items))))
      return list.with(index, this.#edit(items, list[index], item)).filter((each) => each !== undefined);
    const how = dice.pick(['add', 'remove', 'reverse'].slice(0, list.length + 1));
    if (how === 'remove') return this.#made(path, list, list.toSpliced(index, 1)) as Json[];
    if (how === 'reverse') return this.#made(path, list, list.toReversed()) as Json[];
    const added = this.#fresh(items, item);
    return this.#made(path, list.length > 0 ? list : undefined, [...list, added]) as Json[];
  }

  #required({ properties, required = [] }: Schema, path: string) {
    return Object.fromEntries(required.map((key) => [key, this.#fresh(properties[key], `${path}.${key}`)]));
  }

  /** A value that fits the schema, and that somebody might write in place of `old`. */
  #fresh(schema: Schema, path: string, old?: Json): Json {
    const dice = this.#dice;
    const { type, minimum = 0, maximum = Number.POSITIVE_INFINITY, properties } = schema;
    const examples = (schema.enum ?? examplesFor(path))?.filter((each) => fits(each, schema));
    if (examples?.length) return dice.pick(examples);
    if (schema['x-kubernetes-int-or-string']) return dice.pick([0, 1, 2, '50%']);
    if (type === 'boolean') return old === undefined ? dice.chance(0.6) : !old;
    if (type === 'integer') return Math.min(maximum, Math.max(minimum, dice.pick([0, 1, 30, 90, 600])));
    if (type === 'array') return [this.#fresh(schema.items, `${path}[]`)];
    if (schema.additionalProperties)
      return {
        [dice.pick(['tier', 'example.com/rack'])]: this.#fresh(schema.additionalProperties, `${path}.*`),
      };
    if (!properties) return typeof old === 'string' ? `${old}2` : dice.pick(['alpha', 'beta', 'gamma']);
    const extra = dice.pick(Object.keys(properties));
    return { [extra]: this.#fresh(properties[extra], `${path}.${extra}`), ...this.#required(schema, path) };
  }
}

/** The server refuses nearly every edit to these: they name another object, or EKS Anywhere never lets them change. */
const SELDOM = [
  /\.(ref|\w+Refs?|selector|clusterName|class)$/,
  /\.(tinkerbellIP|hookImagesURLPath|hookIsoURL|managementCluster|proxyConfiguration)$/,
  /^TinkerbellMachineConfig.*\.(osFamily|hardwareSelector|hardwareAffinity|certBundles)$/,
  /Configurations?(\[\])?\.(endpoint|labels|taints)$/,
];

/** Versions and sizes are what people edit most. */
function biasOf(path: string): number {
  if (/\.(version|kubernetesVersion|replicas|count)$/.test(path)) return 2;
  return SELDOM.some((field) => field.test(path)) ? 0.1 : 1;
}

function fits(value: Json, { type }: Schema): boolean {
  const actual = Array.isArray(value) ? 'array' : typeof value === 'number' ? 'integer' : typeof value;
  return type === undefined || type === actual;
}

const defined = (members: object) =>
  Object.fromEntries(Object.entries(members).filter(([, value]) => value !== undefined));
