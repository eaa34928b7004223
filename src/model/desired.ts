import type { KubeObject } from '../kube/objects.js';
import type { HiddenTexts } from '../secrets/placeholders.js';
import type { Location } from '../support/errors.js';

export type DocumentPath = readonly (string | number)[];

/** One YAML or JSON document of the user's, redacted. One that names no namespace is in `default`. */
export interface Document {
  object: KubeObject;
  /** The line of that field, or of its nearest ancestor that the file has. */
  locate(path?: DocumentPath): Location;
  /** A scalar as it was typed, which tells `1.30` from `1.3`. */
  sourceText(path: DocumentPath): string | undefined;
  /** It came with a missing ClusterClass from a provider's repository, so it may be created and never changed. */
  fetched?: { reference: string; digest: string; secretSource: string };
}

/** One valid row of a hardware CSV, normalised. */
export interface HostRow {
  hostname: string;
  mac: string;
  ip: string;
  netmask: string;
  gateway: string;
  nameservers: string[];
  disk: string;
  labels: Record<string, string>;
  vlanId?: string;
  bmcIp?: string;
  /** Placeholders for the BMC's login, as a Secret's data. */
  credentials?: { username: string; password: string };
  location: Location;
}

/** A key that a mapping has twice, with different values. The later one is read. */
export interface RepeatedKey {
  key: string;
  earlier: Location;
  later: Location;
}

/** What the user's files ask for. It holds no secret. */
export interface Desired {
  documents: Document[];
  /** Absent when no CSV was given, which is not the same as one with no rows. */
  hosts?: HostRow[];
  /** The first of each document that has one. */
  repeatedKeys?: RepeatedKey[];
  /** Files of cluster objects that lie under a kustomization which does not use them. */
  unlisted?: string[];
  /** What the placeholders stand for. */
  vault?: HiddenTexts;
}
