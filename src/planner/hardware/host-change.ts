import type { HostInventory } from '../../hosts/inventory.js';
import { INVENTORIES } from '../../hosts/registry.js';
import type { Labels } from '../../kube/label-selector.js';
import type { KubeObject } from '../../kube/objects.js';
import { type Address, type Host, hostObjectName } from '../../model/host.js';
import type { Finding, FindingPlace } from '../../plan/finding.js';
import type { ObjectWrite } from '../../plan/write.js';
import type { Location } from '../../support/errors.js';
import { listOf } from '../../support/words.js';
import type { PlanContext } from '../context.js';

/** What it takes to bring one host in line with its CSV row or its YAML documents. */
export interface HostChange {
  id: string;
  inventory: HostInventory;
  location: Location;
  live?: Host;
  /** These three are as they will be after the writes. */
  object: KubeObject;
  addresses: Address[];
  hasBmc: boolean;
  writes: ObjectWrite[];
  /** The columns or fields that differ and that a host reads only while it is provisioned. */
  bootFields: string[];
  /** Absent for a host without a BMC, and for one whose credentials are as the files have them. */
  credentials?: 'changed' | 'unknown' | 'missing';
  touchesBmc: boolean;
  /** Has the BMC's controller try a new login at once. It changes nothing that a file or a GitOps tool sets. */
  recheck?: ObjectWrite;
  /** The writes themselves erase its disks. */
  wipes?: boolean;
  unwritten: Unwritten[];
}

/** A difference that refit leaves as it is. The message names no host, so that hosts can share a finding. */
export type Unwritten = Pick<Finding, 'severity' | 'message'>;

const CONTROLLERS_PREFIXES = [
  'refit.dev/',
  'kubectl.kubernetes.io/',
  ...INVENTORIES.flatMap(({ controllersKeys }) => controllersKeys),
];

export function isSetByControllers(key: string): boolean {
  return CONTROLLERS_PREFIXES.some((prefix) => key.startsWith(prefix));
}

export function placeOf(change: HostChange): FindingPlace {
  return { object: hostObjectName(change), location: change.location };
}

export function withoutLabels(labels: Labels, keys: readonly string[]): Labels {
  return Object.fromEntries(Object.entries(labels).filter(([key]) => !keys.includes(key)));
}

/**
 * Splits the live labels that the files lack into those to drop and those to keep. A controller's label is kept, and
 * so is one with a prefix, which is taken to be another tool's, unless a selector reads it.
 */
export function missingLabels(live: Labels, wanted: Labels, selectorKeys: ReadonlySet<string>) {
  const missing = Object.keys(live).filter((key) => !Object.hasOwn(wanted, key));
  const isForeign = (key: string) => key.includes('/') || isSetByControllers(key);
  const dropped = missing.filter((key) => !isForeign(key) || selectorKeys.has(key));
  return { dropped, kept: missing.filter((key) => !dropped.includes(key)) };
}

/** Reports labels and annotations that the files lack. It warns only against old files, where the user must have removed them. */
export function keptMetadata({ snapshot }: PlanContext, kind: string, keys: readonly string[]): Unwritten[] {
  const theirs = keys.filter((key) => !isSetByControllers(key)).sort();
  if (theirs.length === 0) return [];
  const message = `the ${kind} keeps ${listOf(theirs)}, which the files lack and another tool may have set. If it should go, remove it with kubectl`;
  return [{ severity: snapshot.assumed ? 'warning' : 'info', message }];
}
