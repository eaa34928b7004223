import { hash, randomUUID } from 'node:crypto';
import type { Key, ObservedSecrets } from '../secrets/key.js';
import { placeholderOf } from '../secrets/placeholders.js';

/** Shared, so that all vaults give a text the same placeholder. Random, so that a leaked placeholder reveals nothing. */
const SALT = randomUUID();

/** Holds hidden text while a plan is made. Its fields are private, so that neither JSON nor `inspect` shows them. */
export class Vault implements ObservedSecrets {
  key?: Key;
  oneTimeKey?: Key;
  readonly #texts = new Map<string, string>();
  readonly #workflows = new Map<string, string>();

  get workflows(): Map<string, string> {
    return this.#workflows;
  }

  hide(text: string): string {
    const placeholder = placeholderOf(`~${hash('sha256', SALT + text).slice(0, 20)}`);
    this.#texts.set(placeholder, text);
    return placeholder;
  }

  textOf(placeholder: string): string | undefined {
    return this.#texts.get(placeholder);
  }

  toJSON(): undefined {
    return undefined;
  }
}
