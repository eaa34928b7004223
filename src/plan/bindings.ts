import { hash } from 'node:crypto';
import * as z from 'zod';
import { objectRefSchema } from '../model/snapshot.js';
import type { Key } from '../secrets/key.js';
import { idOf, isPlaceholder, PLACEHOLDER, placeholdersIn, REDACTED } from '../secrets/placeholders.js';
import { wasShownAs } from '../secrets/text.js';
import { mapTexts, textsOf } from '../support/fields.js';
import type { Json } from '../support/json.js';

/** By the number of a placeholder. */
const digestsSchema = z.record(z.string(), z.string());

export const bindingsSchema = z.object({
  /** The object whose uid is the key. */
  key: objectRefSchema,
  digests: digestsSchema,
});

/** For the new text of a plan made from a snapshot, under a key shared between this one and the cluster's. */
export const oneTimeBindingsSchema = z.object({ publicKey: z.string(), digests: digestsSchema });

interface Bound {
  bindings?: z.infer<typeof bindingsSchema>;
  context?: { bindings?: z.infer<typeof oneTimeBindingsSchema> };
}

/** What a plan records of a text's digest. It includes the number, so that equal Secrets do not look equal. */
export function bindingOf(id: string, digest: string): string {
  return hash('sha256', `${id} ${digest}`).slice(0, 24);
}

export const isSavedDigest = (id: string) => /^[0-9a-f]{32}$/.test(id);

/** The bindings that a part of a plan needs. */
export function bindingsFor(part: Json, { bindings }: Bound): Bound['bindings'] {
  const ids = [...placeholdersIn(part)].map(idOf).filter((id) => bindings?.digests[id] !== undefined);
  const digests = Object.fromEntries(ids.map((id) => [id, bindings?.digests[id] ?? '']));
  return bindings && ids.length > 0 ? { key: bindings.key, digests } : undefined;
}

/** The text behind each placeholder of a planned text. `isSure` is false if any of them could not be checked. */
interface Match {
  texts: [placeholder: string, text: string][];
  isSure: boolean;
}

/** Checks whether texts are the ones that a plan's placeholders stand for. It does not depend on what is hidden today. */
export class Bindings {
  readonly #plan?: Bound;
  readonly #key?: Key;
  readonly #sharedKey?: Key;

  /** Without a plan, a placeholder matches only itself. */
  constructor(plan?: Bound, key?: Key) {
    const publicKey = plan?.context?.bindings?.publicKey;
    this.#plan = plan;
    this.#key = key;
    this.#sharedKey = publicKey === undefined ? undefined : key?.sharedWith(publicKey);
  }

  match(text: string | undefined, planned: string): Match | undefined {
    if (text === undefined) return undefined;
    const placeholders = planned.match(PLACEHOLDER) ?? [];
    if (text === planned) return { texts: placeholders.map((each) => [each, each]), isSure: true };
    if (planned !== REDACTED && placeholders.every((each) => each === REDACTED)) {
      return placeholders.length > 0 && wasShownAs(text, planned) ? { texts: [], isSure: true } : undefined;
    }
    const [lead = '', ...literals] = planned.replace(PLACEHOLDER, '\0').split('\0');
    if (!text.startsWith(lead)) return undefined;

    // A hidden part can end wherever the readable text after it occurs. Its digest decides which occurrence is right.
    const match: Match = { texts: [], isSure: true };
    let at = lead.length;
    for (const [index, placeholder] of placeholders.entries()) {
      const literal = literals[index] ?? '';
      const found = this.#stretch(text.slice(at), placeholder, literal, index === placeholders.length - 1);
      if (!found) return undefined;
      match.texts.push([placeholder, found.text]);
      match.isSure &&= found.isSure;
      at += found.text.length + literal.length;
    }
    return match;
  }

  /** Replaces each text in `value` with the planned text at the same path, if they match. Earlier plans win. */
  asPlanned<Value extends Json>(value: Value, ...plans: Json[]): Value {
    const planned = plans.filter((each) => placeholdersIn(each).size > 0).map((each) => textsOf(each));
    if (planned.length === 0) return value;
    return mapTexts(value, (text, path) => {
      const matches = planned
        .flatMap((texts) => texts.get(path) ?? [])
        .map((candidate) => ({ candidate, match: this.match(text, candidate) }));
      const best = matches.find(({ match }) => match?.isSure) ?? matches.find(({ match }) => match);
      return best?.candidate ?? text;
    });
  }

  #stretch(rest: string, placeholder: string, literal: string, isLast: boolean) {
    const lastEnd = rest.length - literal.length;
    for (let end = isLast ? lastEnd : 0; end >= 0 && end <= lastEnd; end++) {
      if (!rest.startsWith(literal, end)) continue;
      const text = rest.slice(0, end);
      const holds = this.#holds(placeholder, text);
      if (holds !== false) return { text, isSure: holds === true };
    }
    return undefined;
  }

  /** Undefined if it cannot be checked. If a snapshot stands in for the cluster, the text is itself a placeholder. */
  #holds(placeholder: string, text: string): boolean | undefined {
    if (text === placeholder) return true;
    if (text === '') return false;
    if (text === REDACTED || placeholder === REDACTED) return undefined;
    if (!this.#plan) return false;
    const id = idOf(placeholder);
    const lasting = this.#plan.bindings?.digests[id];
    const agrees = (digest?: string, binding = lasting) =>
      digest === undefined || binding === undefined ? undefined : bindingOf(id, digest) === binding;
    if (isPlaceholder(text)) return isSavedDigest(idOf(text)) && agrees(idOf(text));
    if (lasting) return agrees(this.#key?.digest(text));
    return agrees(this.#sharedKey?.digest(text), this.#plan.context?.bindings?.digests[id]);
  }
}
