import semver from 'semver';
import { EksaKind, Kind } from '../../kube/kinds.js';
import { typeKey } from '../../kube/objects.js';
import type { Objects } from '../../model/objects.js';
import {
  type InstalledProvider,
  isReleaseVersion,
  type ProviderId,
  providerLabel,
  readInventory,
} from '../../model/provider.js';
import { EKSA_CRD, OPERATOR_KINDS } from '../../model/provider-components.js';
import type { Snapshot } from '../../model/snapshot.js';
import { blocker, type Finding, type FindingPlace } from '../../plan/finding.js';
import { groupBy } from '../../support/collections.js';
import type { Location } from '../../support/errors.js';
import { listOf } from '../../support/words.js';

/** What is known of the management cluster. */
export interface Observed {
  objects: Objects;
  inventory: InstalledProvider[];
  manager: ProviderManager;
  unreadable: readonly string[];
  /** It was read from old spec files, which give some providers' versions but not their components. */
  isVersionsOnly: boolean;
}

export function observedIn(snapshot: Pick<Snapshot, 'identity' | 'unreadable'>, objects: Objects): Observed {
  const isVersionsOnly = snapshot.identity === undefined && objects.ofType(Kind.deployment).length === 0;
  const inventory = readInventory(objects);
  return { objects, inventory, manager: managerOf(objects), unreadable: snapshot.unreadable, isVersionsOnly };
}

export type ProviderManager = 'eks-anywhere' | 'operator' | 'clusterctl' | 'unknown';

export const LEFT_ALONE: Record<Exclude<ProviderManager, 'clusterctl'>, string> = {
  'eks-anywhere':
    "EKS Anywhere runs this cluster's providers, in builds of its own, so they change only with its release. Upgrade them with `refit plan --release VERSION`.",
  operator:
    "The Cluster API operator runs this cluster's providers, so refit leaves them alone. Upgrade them by changing spec.version on its CoreProvider and the like.",
  unknown:
    'There is no clusterctl inventory of providers, so refit leaves them alone. If Helm, GitOps or plain manifests installed them, upgrade them the same way.',
};

/** A clusterctl inventory proves nothing by itself: EKS Anywhere has one too, and the operator leaves an old one behind. */
export function managerOf(objects: Objects): ProviderManager {
  const inventory = readInventory(objects);
  const isEksAnywhere =
    objects.get({ ...Kind.crd, name: EKSA_CRD }) !== undefined ||
    objects.ofType(EksaKind.cluster).length > 0 ||
    inventory.some(({ type, version }) => type === 'CoreProvider' && semver.parse(version)?.build.length);
  if (isEksAnywhere) return 'eks-anywhere';
  if (OPERATOR_KINDS.some((kind) => objects.ofType(kind).length > 0)) return 'operator';
  return inventory.length > 0 ? 'clusterctl' : 'unknown';
}

export function placeOf(provider: ProviderId, location?: Location): FindingPlace {
  return { object: `Provider/${providerLabel(provider)}`, location };
}

/** Without these, refit could take another tool's providers for clusterctl's, or miss what an upgrade resets. */
export function unreadableKinds({ unreadable }: Observed): Finding[] {
  const needed = [Kind.provider, Kind.deployment, Kind.crd, Kind.namespace, ...OPERATOR_KINDS].map(typeKey);
  const denied = needed.filter((key) => unreadable.includes(key));
  const message = `Provider upgrades cannot be planned without reading ${listOf(denied)}. Use credentials that may list them.`;
  return denied.length > 0 ? [blocker('providers-unreadable', message)] : [];
}

export function inventoryFaults({ inventory, isVersionsOnly }: Observed): Finding[] {
  const findings: Finding[] = [];
  const fault = (message: string, place?: FindingPlace) =>
    findings.push(blocker('provider-inventory-invalid', message, place));

  const cores = inventory.filter(({ type }) => type === 'CoreProvider').length;
  if (cores > 1 || (cores === 0 && !isVersionsOnly))
    fault(`The inventory has ${cores} core providers, and must have exactly one.`);
  for (const [label, entries] of groupBy(inventory, providerLabel)) {
    const namespaces = listOf(entries.map(({ namespace }) => namespace));
    if (entries.length > 1)
      fault(`${label} is installed in ${namespaces}. Remove all but one before upgrading.`);
  }
  for (const provider of inventory.filter(({ version }) => !isReleaseVersion(version))) {
    const message = `The inventory gives ${providerLabel(provider)} the version "${provider.version}". Correct it to the release that is installed.`;
    fault(message, placeOf(provider));
  }
  return findings;
}
