import type { Json } from '../support/json.js';
import { mapStrings } from './placeholders.js';

/**
 * In an exported file, `(kept)<digest>` stands for a hidden text that the object has in the cluster. The digest is keyed,
 * as in a snapshot. It names the text and not its place, so a list of commands can be edited around it.
 */
const KEPT = /\(kept\)<([0-9a-f]+)>/g;

/**
 * A text with a stand-in is written as a mapping with this one key. An API server refuses that where it expects text, so
 * no other tool can put the stand-in on a node in place of a command.
 */
export const KEPT_KEY = 'onlyForRefit';

export const keptText = (digest: string) => `(kept)<${digest}>`;
export const hasKeptText = (value: Json) => JSON.stringify(value).search(KEPT) >= 0;

/** Why a file's text must not be taken as it stands. `isMarked`: it is under `KEPT_KEY`. */
export function faultInStandIn(text: string, isMarked: boolean): string | undefined {
  if (isMarked) {
    return text.replace(KEPT, '').includes('(kept)')
      ? 'this "(kept)" has lost part of its digest. Put the real text in its place, or export again.'
      : undefined;
  }
  return text === '(kept)' || text.includes('(kept)<')
    ? `other tools would write this "(kept)" to your nodes. Leave its text under "${KEPT_KEY}:", or put the real text here.`
    : undefined;
}

/** Puts back each text that `textOf` knows by its digest. */
export function withKeptTexts<Value extends Json>(
  value: Value,
  textOf: (digest: string) => string | undefined,
): Value {
  return mapStrings(value, (text) => text.replace(KEPT, (kept, digest: string) => textOf(digest) ?? kept));
}
