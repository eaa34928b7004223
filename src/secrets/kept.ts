import type { Json } from '../support/json.js';
import { mapStrings } from './placeholders.js';

/**
 * In an exported file, `(kept)<digest>` stands for a hidden text that the object has in the cluster. The digest is keyed,
 * as in a snapshot. It names the text and not its place, so a list of commands can be edited around it.
 */
const KEPT = /\(kept\)<([0-9a-f]+)>/g;

export const keptText = (digest: string) => `(kept)<${digest}>`;
export const hasKeptText = (value: Json) => JSON.stringify(value).search(KEPT) >= 0;

/** Puts back each text that `textOf` knows by its digest. */
export function withKeptTexts<Value extends Json>(
  value: Value,
  textOf: (digest: string) => string | undefined,
): Value {
  return mapStrings(value, (text) => text.replace(KEPT, (kept, digest: string) => textOf(digest) ?? kept));
}
