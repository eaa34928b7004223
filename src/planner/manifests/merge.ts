import {
  generationOf,
  inGeneration,
  KEPT_WHEN_BLANK,
  unsetInV1beta1,
  withFieldsMoved,
} from '../../api/conversion.js';
import { argumentMap } from '../../api/extra-args.js';
import { type KubeObject, splitApiVersion } from '../../kube/objects.js';
import { isGitOpsMark } from '../../model/gitops.js';
import { DURATION_FIELD } from '../../model/stored.js';
import { isDefined } from '../../support/collections.js';
import { parseDuration } from '../../support/duration.js';
import { type IsUnset, withoutMembers } from '../../support/fields.js';
import {
  isObject,
  type Json,
  type JsonObject,
  keysOfBoth,
  sameJson,
  textAt,
  textMap,
  valueAt,
} from '../../support/json.js';
import { fieldsOf, itemKeyOf, recordedFields, serverDefaultsOf, shapeOf } from './field-record.js';

type Maybe = Json | undefined;

/** One field as it is, as the file has it, and as the record of the previous file has it. */
interface Sides {
  live: Maybe;
  file: Maybe;
  owned: Maybe;
}

interface Rules {
  defaults?: KubeObject;
  /** Without a record no field counts as removed, and the file's list replaces the live one. */
  recorded: boolean;
  /** One of Cluster API's own kinds, so refit knows which values the server drops. */
  isOwnKind: boolean;
  isUnset: IsUnset;
  /** The file has its arguments in maps, so it says nothing of their order. */
  hasUnorderedArguments: boolean;
}

/** Controllers and refit fill these in. managers/cluster-api/replicas.ts handles a file without `replicas`. */
const NEVER_REMOVED =
  /^spec\.(replicas|controlPlaneEndpoint)$|[rR]ef\.namespace$|[lL]abels\.cluster\.x-k8s\.io\/(cluster|deployment)-name$|\.refit\.dev\//;

/** A v1beta1 controller moves a reference to its provider's newest version. */
const REFERENCE_VERSION = /(infrastructureRef|configRef|controlPlaneRef|\.ref)\.apiVersion$/;

/** Any other list is compared in order, arguments too: see `matchesKubeadmConfig` in the control plane's `filters.go`. */
const UNORDERED = /variables$/;

/** The webhook adds the class's defaults to a topology's variables. */
const VARIABLES = 'spec.topology.variables';

/**
 * A three-way merge of the file into the live object. Fields that the file dropped go, and those that others set
 * stay.
 */
export function mergeFile(live: KubeObject, written: KubeObject, gitOps: boolean): KubeObject {
  const generation = generationOf(live);
  const file = withFieldsMoved(written, generation);
  const record = recordedFields(live, gitOps);
  const spec = serverDefaultsOf(live);
  const apiVersion = `${splitApiVersion(live.apiVersion).group}/v1beta1`;
  const defaults = { apiVersion, kind: live.kind, metadata: { name: live.metadata.name }, spec };
  const isV1beta1 = generationOf(written) === 'v1beta1';
  const rules: Rules = {
    defaults: spec && inGeneration(defaults, generation),
    recorded: record !== undefined,
    isOwnKind: generation !== undefined,
    isUnset: isV1beta1 && generation ? unsetInV1beta1(generation) : () => false,
    // A GitOps tool sends the map, and conversion sorts it.
    hasUnorderedArguments: isV1beta1 && !gitOps,
  };
  const owned = record ?? fieldsOf(file);
  const mergeAt = (path: string) =>
    merge({ live: valueAt(live, path), file: valueAt(file, path), owned: valueAt(owned, path) }, path, rules);
  const [labels, annotations] = ['metadata.labels', 'metadata.annotations'].map((path) =>
    textMap(mergeAt(path)),
  );
  return { ...live, metadata: { ...live.metadata, labels, annotations }, spec: mergeAt('spec') };
}

function merge(sides: Sides, path: string, rules: Rules): Maybe {
  const { live } = sides;
  const merged = mergeValue(sides, path, rules);
  const isUnset = (value: Maybe) => value === undefined || rules.isUnset(value, path);
  // Changing one spelling of "unset" for another would replace machines needlessly.
  if (isUnset(merged)) return isUnset(live) ? live : undefined;
  const isOnlyReordered =
    rules.hasUnorderedArguments && /xtraArgs$/.test(path) && sameJson(argumentMap(merged), argumentMap(live));
  return isOnlyReordered ? live : merged;
}

function mergeValue(sides: Sides, path: string, rules: Rules): Maybe {
  const { live, file, owned } = sides;
  if (file === undefined) return owned === undefined ? live : removed(sides, path, rules);
  if (live === undefined) return added(file, owned, path, rules);
  if (isObject(live) && isObject(file)) return mergeMembers(sides, path, rules);
  if (Array.isArray(live) && Array.isArray(file)) return mergeItems(live, file, owned, path, rules);
  return meansTheSame(live, file, path) ? live : file;
}

function meansTheSame(live: Json, file: Json, path: string): boolean {
  if (typeof live !== 'string' || typeof file !== 'string') return false;
  if (REFERENCE_VERSION.test(path)) return splitApiVersion(live).group === splitApiVersion(file).group;
  return DURATION_FIELD.test(path) && (parseDuration(live) ?? live) === (parseDuration(file) ?? file);
}

export function isBlank(value: Maybe): boolean {
  return (
    value === '' || value === false || (typeof value === 'object' && Object.keys(value ?? {}).length === 0)
  );
}

function added(file: Json, owned: Maybe, path: string, rules: Rules): Maybe {
  if (isBlank(file)) {
    const isStored = KEPT_WHEN_BLANK.test(path) || (file === false && rules.isOwnKind);
    // Go drops a blank value when it stores an object, so one that was written before is not missing.
    return isStored || owned === undefined ? file : undefined;
  }
  if (isObject(file)) return unlessBlank(mergeMembers({ live: undefined, file, owned }, path, rules));
  return sameJson(file, valueAt(rules.defaults, path))
    ? undefined
    : withoutMembers(file, rules.isUnset, path);
}

function removed({ live, owned }: Sides, path: string, rules: Rules): Maybe {
  if (live === undefined || NEVER_REMOVED.test(path) || isGitOpsMark(path)) return live;
  // Go always writes an empty section back.
  if (isObject(live) && isBlank(live)) return live;
  if (isObject(live)) {
    const sides = { live, file: undefined, owned: isObject(owned) ? owned : shapeOf(live) };
    return unlessBlank(mergeMembers(sides, path, rules));
  }
  if (Array.isArray(live)) return unlessBlank(mergeItems(live, [], owned, path, rules));
  return valueAt(rules.defaults, path);
}

function unlessBlank(value: Json): Maybe {
  return isBlank(value) ? undefined : value;
}

function mergeMembers(sides: Sides, path: string, rules: Rules): JsonObject {
  const [live = {}, file = {}, owned = {}] = [sides.live, sides.file, sides.owned].map((side) =>
    isObject(side) ? side : undefined,
  );
  const members = keysOfBoth(live, file).map((key) => [
    key,
    merge({ live: live[key], file: file[key], owned: owned[key] }, `${path}.${key}`, rules),
  ]);
  return Object.fromEntries(members.filter(([, value]) => value !== undefined));
}

function mergeItems(live: Json[], file: Json[], owned: Maybe, path: string, rules: Rules): Json[] {
  const key = itemKeyOf(live);
  if (key && (file.length === 0 || itemKeyOf(file) === key)) {
    return mergeNamedItems({ live, file, owned }, key, path, rules);
  }
  // Items without names cannot be told apart, so the file's list wins unless it only lacks what others added.
  const replacement = withoutMembers(file, rules.isUnset, path);
  if (!Array.isArray(owned)) return replacement;
  const merged = file.map(
    (item, index) =>
      merge({ live: live[index], file: item, owned: owned[index] }, `${path}[]`, rules) ?? null,
  );
  return sameJson(merged, live) ? live : replacement;
}

interface ListSides extends Sides {
  live: Json[];
  file: Json[];
}

function mergeNamedItems({ live, file, owned }: ListSides, key: string, path: string, rules: Rules): Json[] {
  const nameOf = (item: Json) => textAt(item, key) ?? '';
  const sameItem = (list: Maybe, item: Json) =>
    Array.isArray(list) ? list.find((other) => nameOf(other) === nameOf(item)) : undefined;
  // A record that does not itemise the list says that the file had all of it.
  const isOwnedWhole = owned === 0;

  const fromFile = file.map((item) => {
    const current = sameItem(live, item);
    if (current === undefined) return withoutMembers(item, rules.isUnset, `${path}[]`);
    const ownedItem = isOwnedWhole ? shapeOf(current) : sameItem(owned, item);
    return merge({ live: current, file: item, owned: ownedItem }, `${path}[]`, rules) ?? item;
  });
  const keepsOthers = path === VARIABLES || (rules.recorded && !isOwnedWhole);
  const fromOthers = keepsOthers
    ? live.filter((item) => !sameItem(file, item) && !sameItem(owned, item))
    : [];
  const items = [...fromFile, ...fromOthers];

  const liveOrder = live.filter((item) => sameItem(file, item)).map(nameOf);
  if (!UNORDERED.test(path) && !sameJson(liveOrder, file.map(nameOf))) return items;
  // Where the file moves nothing, others' items keep their places.
  const staying = live.map((item) => sameItem(items, item)).filter(isDefined);
  return [...staying, ...items.filter((item) => !sameItem(live, item))];
}
