import { createECDH, createHmac } from 'node:crypto';
import { Kind } from '../kube/kinds.js';
import { isType, type KubeObject, keyOf, refOf, refTo } from '../kube/objects.js';
import { sortedBy } from '../support/collections.js';
import type { HiddenTexts } from './placeholders.js';

/** Makes keyed digests of hidden text. Without the key, a guess cannot be tested against one. */
export class Key {
  readonly #secret: string | Uint8Array;

  constructor(secret: string | Uint8Array) {
    this.#secret = secret;
  }

  digest(text: string): string {
    return this.#derive('text', text).toString('hex', 0, 16);
  }

  /** With this, somebody who lacks the key can make digests that only the key can check. */
  get publicKey(): string {
    return this.#exchange().getPublicKey('base64', 'compressed');
  }

  /** An ECDH exchange: two keys derive the same shared key from each other's `publicKey`. */
  sharedWith(publicKey: string): Key {
    return new Key(this.#exchange().computeSecret(publicKey, 'base64'));
  }

  #derive(purpose: string, text = ''): Buffer {
    return createHmac('sha256', this.#secret).update(`${purpose} ${text}`).digest();
  }

  #exchange() {
    const exchange = createECDH('prime256v1');
    exchange.setPrivateKey(this.#derive('exchange'));
    return exchange;
  }
}

/** The current side's hidden texts, and the key that binds them. It is never saved. */
export interface ObservedSecrets extends HiddenTexts {
  /** The cluster's key. A saved snapshot does not have it. */
  key?: Key;
  /** A random key for one plan, used when planning from a saved snapshot. */
  oneTimeKey?: Key;
}

export const KEY_CRDS = ['machines.cluster.x-k8s.io', 'hardware.tinkerbell.org'];

/**
 * The objects whose uid can be the key, best first. A uid is random, lasts as long as its object, needs no write, and
 * can be read by a role that reads no Secret. These uids are kept out of plans and snapshots.
 */
export function keyHolders(objects: readonly KubeObject[]): KubeObject[] {
  const withUid = objects.filter(({ metadata }) => metadata.uid);
  const crds = withUid.filter((object) => isType(object, Kind.crd));
  const clusters = withUid.filter((object) => isType(object, Kind.cluster));
  return [
    ...KEY_CRDS.flatMap((name) => crds.filter(({ metadata }) => metadata.name === name)),
    ...sortedBy(clusters, keyOf),
  ];
}

export function keyIn(holder: KubeObject | undefined): Key | undefined {
  return holder?.metadata.uid ? new Key(holder.metadata.uid) : undefined;
}

/** Finds the key among these objects, and returns a snapshot's `vault` and `key`. The key itself stays in the vault. */
export function secretsOf(vault: ObservedSecrets, objects: readonly KubeObject[]) {
  const [holder] = keyHolders(objects);
  vault.key = keyIn(holder);
  if (!holder || !vault.key) return { vault };
  const { namespace, name } = holder.metadata;
  return { vault, key: { object: refOf(refTo(holder), namespace, name), publicKey: vault.key.publicKey } };
}
