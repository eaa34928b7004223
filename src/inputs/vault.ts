import { hash, randomUUID } from 'node:crypto';
import type { Key, ObservedSecrets } from '../secrets/key.js';
import { placeholderOf } from '../secrets/placeholders.js';

/** Every vault of a process gives a text the same placeholder, and one that strays into a message tells nothing. */
const SALT = randomUUID();

/** Where hidden text is kept while a plan is made. Neither JSON nor a debugger's print shows what it holds. */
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
