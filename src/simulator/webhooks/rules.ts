import type { KubeObject } from '../../kube/objects.js';
import { type JsonObject, sameJson, valueAt } from '../../support/json.js';
import { minorNumberOf } from '../../support/version.js';
import type { Reader } from '../engine/cache.js';
import { isEmpty } from '../store/content.js';

/** A reason to refuse a write, or false for a check that passed. */
export type Refusal = string | false;

/** On creation `stored` is the new object itself, so no check of a change can fail. */
export type Rule = (next: KubeObject, stored: KubeObject, reader: Reader) => Refusal[];

export function immutable(next: JsonObject, stored: JsonObject, paths: string[], prefix = ''): Refusal[] {
  return paths.map((path) => {
    const [before, after] = [valueAt(stored, path), valueAt(next, path)];
    const same = sameJson(before, after) || (isEmpty(before) && isEmpty(after));
    return !same && `${prefix}${path}: field is immutable`;
  });
}

export function oneMinorUp(path: string, before: string | undefined, after: string | undefined): Refusal {
  const step = minorNumberOf(after) - minorNumberOf(before);
  return (step < 0 || step > 1) && `${path}: only +1 minor version skew is supported`;
}
