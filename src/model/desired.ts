import type { KubeObject } from '../kube/objects.js';
import type { HiddenTexts } from '../secrets/placeholders.js';
import type { Location } from '../support/errors.js';
import { listAt, numberAt, withValue } from '../support/json.js';

export type DocumentPath = readonly (string | number)[];

/** One YAML or JSON document of the user's, redacted. One that names no namespace is in `default`. */
export interface Document {
  object: KubeObject;
  /** The line of that field, or of its nearest ancestor that the file has. */
  locate(path?: DocumentPath): Location;
  /** A scalar as it was typed, which tells `1.30` from `1.3`. */
  sourceText(path: DocumentPath): string | undefined;
  /** Set if it was fetched with a missing ClusterClass from a provider's repository. It may be created, but never changed. */
  fetched?: { reference: string; digest: string; secretSource: string };
}

/** One valid row of a hardware CSV, normalised. */
export interface HostRow {
  hostname: string;
  mac: string;
  /** The network columns and the disk are empty if a CSV with a `bmc_address` column leaves them out. */
  ip: string;
  netmask: string;
  gateway: string;
  nameservers: string[];
  disk: string;
  labels: Record<string, string>;
  vlanId?: string;
  bmcIp?: string;
  /** A URL, which also names the protocol. */
  bmcAddress?: string;
  /** Placeholders for the BMC's login, as a Secret's data. An empty cell is left out, and keeps what the cluster has. */
  credentials?: { username?: string; password?: string };
  location: Location;
}

/** A key that a mapping has twice, with different values. The later one is read. */
export interface RepeatedKey {
  key: string;
  earlier: Location;
  later: Location;
}

export function faultInRepeat({ key, earlier }: RepeatedKey): string {
  return `${key} has another value at line ${earlier.line}, which would be lost. Keep one of the two, or add the "---" or "- " that is missing between them.`;
}

/** What the user's files ask for. It holds no secret. */
export interface Desired {
  documents: Document[];
  /** Absent when no CSV was given, which is not the same as one with no rows. */
  hosts?: HostRow[];
  /** For each document that repeats a key, the first such key. */
  repeatedKeys?: RepeatedKey[];
  /** Files of cluster objects that lie under a kustomization which does not use them. */
  unlisted?: string[];
  /** What the placeholders stand for. */
  vault?: HiddenTexts;
}

/**
 * YAML reads an unquoted `1.30` as the number 1.3. Restores the typed text of the `kubernetesVersion` in `spec`, and in
 * each item of `spec[list]`. `onLost` is called for one whose text is not known.
 */
export function withVersionsAsTyped(
  document: Document,
  list: string,
  onLost?: (holder: DocumentPath) => void,
): Document {
  const items = listAt(document.object, `spec.${list}`).map((_, index) => `spec.${list}.${index}`);
  const object = ['spec', ...items].reduce((result, holder) => {
    const path = `${holder}.kubernetesVersion`;
    if (numberAt(result, path) === undefined) return result;
    const typed = document.sourceText(keysOf(path));
    if (typed === undefined) onLost?.(keysOf(holder));
    return typed === undefined ? result : withValue(result, path, typed);
  }, document.object);
  return { ...document, object };
}

/** Splits a dotted path into keys and list indexes. */
export function keysOf(path: string): DocumentPath {
  return path === '' ? [] : path.split('.').map((key) => (/^\d+$/.test(key) ? Number(key) : key));
}
