import type { KubeObject } from '../../kube/objects.js';
import { type ObjectWrite, update } from '../../plan/write.js';
import { isObject, type Json, type JsonObject, sameJson } from '../../support/json.js';

export type FieldPath = readonly (string | number)[];

/** Without a value, the field is removed. */
export interface FieldEdit {
  path: FieldPath;
  value?: Json;
}

export function labelEdit(key: string, value?: string): FieldEdit {
  return { path: ['metadata', 'labels', key], value };
}

function member(parent: Json | undefined, key: string | number): Json | undefined {
  if (Array.isArray(parent)) return parent[Number(key)];
  return isObject(parent) && Object.hasOwn(parent, key) ? parent[key] : undefined;
}

export function fieldOf(root: Json | undefined, path: FieldPath): Json | undefined {
  return path.reduce(member, root);
}

function changes(live: KubeObject, { path, value }: FieldEdit): boolean {
  const found = fieldOf(live, path);
  // An empty field is an absent one, but an empty label is a label.
  return path[0] === 'metadata' ? found !== value : !sameJson(found || undefined, value);
}

/**
 * `part` with one more field set. A list keeps the length that it has in `live`, with `{}` for the items that
 * are left alone, so that apply can pair them up.
 */
function withField(
  part: Json | undefined,
  live: Json | undefined,
  path: FieldPath,
  value?: Json,
): Json | undefined {
  const [key, ...rest] = path;
  if (key === undefined) return value;
  const inner = withField(member(part, key), member(live, key), rest, value);
  if (typeof key === 'string') {
    const siblings = isObject(part) ? part : {};
    return inner === undefined ? siblings : { ...siblings, [key]: inner };
  }
  const length = Math.max(key + 1, Array.isArray(live) ? live.length : 0);
  return Array.from({ length }, (_, index) => (index === key ? inner : member(part, index)) ?? {});
}

/** A write that mentions these fields and no others. Nothing if the object has them already. */
export function editFields(live: KubeObject, edits: readonly FieldEdit[]): ObjectWrite | undefined {
  const needed = edits.filter((edit) => changes(live, edit));
  if (needed.length === 0) return undefined;
  const partWith = (side: (edit: FieldEdit) => Json | undefined) =>
    needed.reduce<JsonObject>((part, edit) => {
      const next = withField(part, live, edit.path, side(edit));
      return isObject(next) ? next : part;
    }, {});
  return update(live, {
    before: partWith(({ path }) => fieldOf(live, path)),
    after: partWith(({ value }) => value),
  });
}
