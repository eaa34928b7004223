import type { KubeObject } from '../kube/objects.js';
import { redact } from '../model/secrets.js';
import { diffFields, type FieldChange, uncovered } from '../support/fields.js';
import type { Json, JsonObject } from '../support/json.js';
import { listOf } from '../support/words.js';

/** Provisioning a host turns these off. They are the controllers' to set. */
const NETBOOT_FLAGS = /\.(netboot|allow_pxe|always_pxe)\b/;

/** Where a live object departs from what a plan recorded of it: `before` is expected, `after` found. */
export function departures(live: KubeObject, expected: JsonObject, exact = false): FieldChange[] {
  const found = redact(live);
  const missing = uncovered(found, expected);
  const added = exact && missing.length === 0 ? additions(found, expected) : [];
  return [...missing, ...added].filter(({ path }) => !NETBOOT_FLAGS.test(path));
}

function additions(found: KubeObject, expected: JsonObject): FieldChange[] {
  const sections = Object.keys(expected).filter((section) => section !== 'metadata');
  return sections
    .flatMap((section) => uncovered(expected[section], found[section], section))
    .map(({ path, before, after }) => ({ path, before: after, after: before }));
}

function quote(value: Json | undefined): string {
  const text = value === undefined ? 'nothing' : JSON.stringify(value);
  return text.length > 120 ? `${text.slice(0, 117)}...` : text;
}

export function describeDepartures(changes: readonly FieldChange[]): string {
  const sentences = changes
    .flatMap(({ before, after, path }) => diffFields(before, after, path))
    .map(({ path, before, after }) => `${path}: expected ${quote(before)}, found ${quote(after)}`);
  return listOf(sentences, 5);
}
