// Damage by an editor that YAML accepts. It would be written to the cluster, and could replace every node.
import { Kind } from '../kube/kinds.js';
import type { DocumentPath } from '../model/desired.js';
import { WRITTEN_GROUPS } from '../model/upstreams.js';
import { badInput } from '../support/errors.js';
import { type Json, objectsAt, textAt, valueAt } from '../support/json.js';
import { Limit } from './limits.js';
import type { ParsedDocument } from './yaml.js';

const DAMAGE: [RegExp, string][] = [
  [/\ufffd/, 'this text holds a character that is not UTF-8. Type it again, and save the file as UTF-8.'],
  [
    /^(“[^“”]*”|‘[^‘]*’)$/,
    'this text is in curly quotes, which would become part of it. Use straight ones instead, or around them if they belong.',
  ],
];

export const damageTo = (text: string) => DAMAGE.find(([pattern]) => pattern.test(text))?.[1];

/** Whoever escapes such a character, or puts curly quotes inside straight ones or in a block, means it. */
export function refuseDamage(text: string, document: ParsedDocument, path: DocumentPath): void {
  const damage = damageTo(text) && damageTo(document.asTyped(path) ?? text);
  if (damage) throw badInput(damage, document.locate(path));
}

/** It matters only in what refit may write. A server's own objects are taken as they are. */
export function refuseDamagedObjects(document: ParsedDocument): void {
  const visit = (value: Json | undefined, path: DocumentPath) => {
    if (typeof value === 'string') refuseDamage(value, document, path);
    else if (value && typeof value === 'object' && path.length <= Limit.nesting)
      for (const [key, member] of Object.entries(value)) visit(member, [...path, key]);
  };
  if (mayBeWritten(document.value)) visit(document.value, []);
  for (const [index, item] of objectsAt(document.value, 'items').entries())
    if (mayBeWritten(item)) visit(item, ['items', index]);
}

const WRITTEN_API = new RegExp(`(${WRITTEN_GROUPS})/`);

const mayBeWritten = (object: Json) =>
  !valueAt(object, 'metadata.resourceVersion') &&
  !textAt(object, 'kind')?.endsWith('List') &&
  (WRITTEN_API.test(textAt(object, 'apiVersion') ?? '') || textAt(object, 'kind') === Kind.secret.kind);
