import type { CrdVersions } from './provider-components.js';
import type { ProviderRequest } from './provider-request.js';
import type { Settings } from './provider-settings.js';

/** What a provider's repository offers. */
export interface Catalog {
  versions: string[];
  series: { major: number; minor: number; contract: string }[];
}

/** By provider label. */
export type Catalogs = ReadonlyMap<string, Catalog>;

/** What a components file holds once it is rendered. */
export interface Release {
  /** The digest is that of the file as published, so it reveals nothing about a variable. */
  file: { reference: string; digest: string };
  /** The names of the variables that it uses and that have a value. */
  variables: string[];
  /** By name, a placeholder for each variable's `assignmentOf`. Absent if there is no key to bind them with. */
  assignments?: Record<string, string>;
  /** Required variables that have no value. If there are any, the file is not rendered and the fields below are empty. */
  missingVariables: string[];
  images: string[];
  /** By Deployment name. */
  deployments: Record<string, Settings>;
  /** By Deployment name, the hidden settings known to differ from the live ones. No entry: not compared. */
  hiddenChanges: Record<string, string[]>;
  crds: CrdVersions[];
  secrets: string[];
  /** For one that comes with a release of EKS Anywhere: its file, and by name the images that take the place of its own. */
  bundled?: {
    reference: string;
    images: Record<string, string>;
    /** The variables that are set to keep feature gates on. */
    gates?: string[];
  };
}

/** All that the planner needs from outside the cluster to plan provider upgrades. It holds no secret. */
export interface ProviderInputs {
  request: ProviderRequest;
  /** The release of EKS Anywhere whose builds these are. */
  bundledIn?: string;
  catalogs: Catalogs;
  /** By `releaseKey`. */
  releases: ReadonlyMap<string, Release>;
  /** By `releaseKey`, each release that is replaced, with its own defaults. Absent if it could not be fetched. */
  shipped: ReadonlyMap<string, Release>;
  /** What the clusterctl configuration asks for. The timeout is in milliseconds. */
  certManager: { version?: string; timeout?: number };
}

/** Includes the name, so that a plan does not reveal that two variables have the same value. */
export function assignmentOf(name: string, variables: Readonly<Record<string, string | undefined>>): string {
  return `${name}=${variables[name]}`;
}

export function releaseKey(label: string, version: string): string {
  return `${label}/${version}`;
}
