import type { KubeObject } from '../../kube/objects.js';
import { type JsonObject, sameJson, valueAt } from '../../support/json.js';
import { parseVersion } from '../../support/version.js';
import type { Reader } from '../engine/cache.js';
import { isEmpty } from '../store/content.js';

/** Gives the reasons to refuse a write. A new object is its own `stored`, so only what it says by itself can fail. */
export type Rule = (next: KubeObject, stored: KubeObject, reader: Reader) => string[];

/** NaN where there is no version, so that no comparison with it holds. */
export const minor = (version: string | undefined) => parseVersion(version)?.minor ?? Number.NaN;

export const refuse = (condition: boolean, message: string) => (condition ? [message] : []);

export function immutable(next: JsonObject, stored: JsonObject, paths: string[], prefix = ''): string[] {
  return paths.flatMap((path) => {
    const [before, after] = [valueAt(stored, path), valueAt(next, path)];
    const same = sameJson(before, after) || (isEmpty(before) && isEmpty(after));
    return refuse(!same, `${prefix}${path}: field is immutable`);
  });
}

export function oneMinorUp(path: string, before: string | undefined, after: string | undefined): string[] {
  const step = minor(after) - minor(before);
  return refuse(step < 0 || step > 1, `${path}: only +1 minor version skew is supported`);
}
