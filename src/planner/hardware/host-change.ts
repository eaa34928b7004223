import type { Labels } from '../../kube/label-selector.js';
import { TinkerbellLabel } from '../../kube/names.js';
import type { KubeObject } from '../../kube/objects.js';
import type { Host } from '../../model/host.js';
import type { Finding, FindingPlace } from '../../plan/finding.js';
import type { ObjectWrite } from '../../plan/write.js';
import type { Location } from '../../support/errors.js';
import { objectsAt, textAt } from '../../support/json.js';
import { listOf } from '../../support/words.js';
import type { PlanContext } from '../context.js';

/** What it takes to bring one host in line with its CSV row or its YAML documents. */
export interface HostChange {
  id: string;
  location: Location;
  live?: Host;
  /** These three are as they will be after the writes. */
  labels: Labels;
  addresses: Address[];
  hasBmc: boolean;
  writes: ObjectWrite[];
  /** The columns or fields that differ and that a host reads only while it is provisioned. */
  bootFields: string[];
  /** Absent for a host without a BMC, and for one whose credentials are as the files have them. */
  credentials?: 'changed' | 'unknown';
  touchesBmc: boolean;
  unwritten: Unwritten[];
}

export interface Address {
  kind: 'MAC' | 'IP' | 'BMC';
  value: string;
}

/** A difference that refit leaves as it is. The message names no host, so that hosts can share a finding. */
export type Unwritten = Pick<Finding, 'severity' | 'message'>;

/** The provider marks a claim with these. Without them a running host is a spare, which any rollout may wipe. */
export const OWNER_LABELS: readonly string[] = [TinkerbellLabel.owner, TinkerbellLabel.ownerNamespace];

const SET_BY_CONTROLLERS = /^(v1alpha1\.tinkerbell\.org|refit\.dev|kubectl\.kubernetes\.io)\//;

export function isSetByControllers(key: string): boolean {
  return SET_BY_CONTROLLERS.test(key);
}

export function placeOf({ id, location }: HostChange): FindingPlace {
  return { object: `Hardware/${id}`, location };
}

export function addressesOf(hardware: KubeObject, bmcAddress: string | undefined): Address[] {
  const named = (kind: Address['kind'], value?: string) =>
    value ? [{ kind, value: value.toLowerCase() }] : [];
  return [
    ...objectsAt(hardware, 'spec.interfaces').flatMap((each) => [
      ...named('MAC', textAt(each, 'dhcp.mac')),
      ...named('IP', textAt(each, 'dhcp.ip.address')),
    ]),
    ...named('BMC', bmcAddress),
  ];
}

export function bmcAddressOf(bmc: KubeObject | undefined): string | undefined {
  return textAt(bmc, 'spec.connection.host');
}

export function withoutLabels(labels: Labels, keys: readonly string[]): Labels {
  return Object.fromEntries(Object.entries(labels).filter(([key]) => !keys.includes(key)));
}

/**
 * Sorts the live labels that the files lack. One with a prefix belongs to another tool, unless it is among the
 * `selectorKeys`, which shows that it is the operator's.
 */
export function missingLabels(live: Labels, wanted: Labels, selectorKeys: ReadonlySet<string>) {
  const missing = Object.keys(live).filter((key) => !Object.hasOwn(wanted, key));
  const dropped = missing.filter((key) => !key.includes('/') || selectorKeys.has(key));
  return { dropped, kept: missing.filter((key) => !dropped.includes(key)) };
}

/** On a cluster, other tools add such labels and annotations. Only old files show that somebody took one out. */
export function keptMetadata({ snapshot }: PlanContext, kind: string, keys: readonly string[]): Unwritten[] {
  const theirs = keys.filter((key) => !isSetByControllers(key)).sort();
  if (theirs.length === 0) return [];
  const message = `the ${kind} keeps ${listOf(theirs)}, which the files lack and another tool may have set. If it should go, remove it with kubectl`;
  return [{ severity: snapshot.assumed ? 'warning' : 'info', message }];
}
