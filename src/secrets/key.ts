import { createECDH, createHmac } from 'node:crypto';
import { Kind } from '../kube/kinds.js';
import { isType, type KubeObject, keyOf, refOf, refTo } from '../kube/objects.js';
import { sortedBy } from '../support/collections.js';
import type { HiddenTexts } from './placeholders.js';

/** Makes digests of hidden text, against which nobody without the key can test a guess. */
export class Key {
  readonly #secret: string | Buffer;

  constructor(secret: string | Buffer) {
    this.#secret = secret;
  }

  digest(text: string): string {
    return this.#derive('text', text).toString('hex', 0, 16);
  }

  /** With this, somebody who lacks the key can make digests that only the key can check. */
  get publicKey(): string {
    return this.#exchange().getPublicKey('base64', 'compressed');
  }

  /** Each of two keys gets the same one from the other's `publicKey`. */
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

/** The hidden texts of the current side, and what binds them. It lives in memory only. */
export interface ObservedSecrets extends HiddenTexts {
  /** The cluster's. A saved snapshot does not give it away. */
  key?: Key;
  /** In its place, a random one for this plan alone. */
  oneTimeKey?: Key;
}

export const KEY_CRDS = ['machines.cluster.x-k8s.io', 'hardware.tinkerbell.org'];

/**
 * The objects whose uid can be the key, the best first. A uid is random, lasts as long as its object, needs no write
 * and can be read by a role that reads no Secret. These ones are kept out of plans and snapshots.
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

/** What a snapshot of these objects knows of its hidden text. The key itself stays in the vault. */
export function secretsOf(vault: ObservedSecrets, objects: readonly KubeObject[]) {
  const [holder] = keyHolders(objects);
  vault.key = keyIn(holder);
  if (!holder || !vault.key) return { vault };
  const { namespace, name } = holder.metadata;
  return { vault, key: { object: refOf(refTo(holder), namespace, name), publicKey: vault.key.publicKey } };
}
