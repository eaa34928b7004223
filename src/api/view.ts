import { type KubeObject, type ObjectRef, type ResourceType, splitApiVersion } from '../kube/objects.js';
import type { DocumentPath } from '../model/desired.js';
import {
  isObject,
  type Json,
  type JsonObject,
  keysIn,
  TYPE_NAMES,
  textAt,
  valueAt,
} from '../support/json.js';
import { type ClusterApiVersion, clusterApiVersionOf } from './versions.js';

/** A dotted path, or one for each of Cluster API's generations if they differ. */
type Path = string | Record<ClusterApiVersion, string>;

export interface Field<Value = unknown> {
  path: Path;
  /** The type's name in a CRD. If absent, any value is allowed. */
  type?: 'string' | 'number' | 'boolean' | 'object' | 'array';
  /** The fields of an object, or of each item of a list. */
  members?: Shape;
  isLacking?: true;
  parse(value: Json | undefined, holder?: KubeObject): Value;
}

export type Shape = Record<string, Field>;
export type Parsed<Some extends Shape> = { [Name in keyof Some]: ReturnType<Some[Name]['parse']> };

const field =
  <Value>(type: Field['type'], parse: Field<Value>['parse']) =>
  (path: Path, members?: Shape): Field<Value> => ({ path, type, members, parse });

/** Go writes an unset string as `""`, so that counts as absent. */
export const text = field('string', (value) =>
  typeof value === 'string' && value !== '' ? value : undefined,
);
export const number = field('number', (value) => (typeof value === 'number' ? value : undefined));
export const flag = field('boolean', (value) => value === true);
export const texts = field('array', (value) =>
  Array.isArray(value) ? value.filter((item) => typeof item === 'string') : [],
);
/** A command line, in which a file may have left a number unquoted. */
export const words = field('array', (value) => (Array.isArray(value) ? value.map(String) : []));
/** These two return the value as it is written. */
export const section = field('object', (value) => (isObject(value) ? value : undefined));
export const anything = field(undefined, (value) => value);

/** For a field that one of several kinds with a common view does not have. */
export const lacking = (path: string): Field<undefined> => ({
  path,
  isLacking: true,
  parse: () => undefined,
});

export function list<Item extends Shape>(
  path: Path,
  members: Item,
): Field<(Parsed<Item> & { written: JsonObject })[]> {
  const parseItem = (item: Json) =>
    Object.assign(parseFields(members, item), { written: isObject(item) ? item : {} });
  return {
    path,
    type: 'array',
    members,
    parse: (value) => (Array.isArray(value) ? value.map(parseItem) : []),
  };
}

/** The target is in the same namespace as the object that holds the reference. */
export const reference = (path: Path): Field<ObjectRef | undefined> => ({
  path,
  type: 'object',
  members: { kind: text('kind'), name: text('name') },
  parse: targetOf,
});

function targetOf(value: Json | undefined, holder?: KubeObject): ObjectRef | undefined {
  const [kind, name] = [textAt(value, 'kind'), textAt(value, 'name')];
  if (!kind || !name) return undefined;
  return { group: groupIn(value), kind, namespace: holder?.metadata.namespace, name };
}

/** The API group that a reference names, in either generation. */
export function groupIn(reference: Json | undefined): string {
  return textAt(reference, 'apiGroup') ?? splitApiVersion(textAt(reference, 'apiVersion') ?? '').group;
}

/** For a reference whose path is data, as where a template is renamed. */
export function referenceAt(holder: KubeObject, path: string): ObjectRef | undefined {
  return targetOf(valueAt(holder, path), holder);
}

function pathIn(holder: KubeObject | undefined, path: Path): string {
  return typeof path === 'string' ? path : path[holder ? clusterApiVersionOf(holder) : 'v1beta2'];
}

export function parseFields<Some extends Shape>(shape: Some, value: Json | undefined, holder?: KubeObject) {
  const parsed: Record<string, unknown> = {};
  for (const name in shape) {
    const { path, parse } = shape[name] as Field;
    parsed[name] = parse(valueAt(value, pathIn(holder, path)), holder);
  }
  return parsed as Parsed<Some>;
}

/** The fields of a kind that refit reasons about. A value of the wrong type reads as absent: see `malformedIn`. */
export interface View<Fields = object> {
  shape: Shape;
  /** The object is kept for writes, so that the fields which refit does not know survive. */
  read(object: KubeObject): Fields & { object: KubeObject };
  /** Cheaper, where only one field of many objects is wanted. */
  readField<Name extends keyof Fields & string>(object: KubeObject, name: Name): Fields[Name];
  /** For a write or a finding. */
  pathOf(object: KubeObject, name: keyof Fields & string): string;
}

export type Viewed<Some extends Pick<View, 'read'>> = ReturnType<Some['read']>;
export type Views = readonly (readonly [ResourceType, Pick<View, 'shape'>])[];

export function view<Some extends Shape>(shape: Some): View<Parsed<Some>> {
  const pathOf = (object: KubeObject, name: string) => pathIn(object, (shape[name] as Field).path);
  return {
    shape,
    read: (object) => Object.assign(parseFields(shape, object, object), { object }),
    readField: (object, name) =>
      shape[name]?.parse(valueAt(object, pathOf(object, name)), object) as Parsed<Some>[typeof name],
    pathOf,
  };
}

type Malformed = { path: DocumentPath; expected: string };

/** Finds the first value of the wrong type, which a view would read as absent. Only a file can hold one. */
export function malformedIn(holder: KubeObject, shape: Shape, root: Json = holder): Malformed | undefined {
  for (const { path, type, members = {} } of Object.values(shape)) {
    const keys = keysIn(pathIn(holder, path));
    let [value, depth]: [Json | undefined, number] = [root, 0];
    for (; depth < keys.length && isObject(value); depth++) value = value[keys[depth] ?? ''];
    const wanted = depth < keys.length ? 'object' : type;
    if (value === undefined || value === null || !wanted) continue;
    const isList = Array.isArray(value);
    if ((isList ? 'array' : typeof value) !== wanted)
      return { path: keys.slice(0, depth), expected: TYPE_NAMES[wanted] };
    for (const [index, item] of [value].flat().entries()) {
      const inner = malformedIn(holder, members, item);
      if (inner) return { ...inner, path: [...keys, ...(isList ? [index] : []), ...inner.path] };
    }
  }
  return undefined;
}
