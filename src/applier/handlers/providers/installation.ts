import { Kind } from '../../../kube/kinds.js';
import {
  isType,
  type KubeObject,
  type ObjectRef,
  type ResourceType,
  typeKey,
} from '../../../kube/objects.js';
import { Mark } from '../../../model/marks.js';
import { CERT_MANAGER, Clusterctl, inventoryRef, providerLabel } from '../../../model/provider.js';
import { containerImages } from '../../../model/provider-settings.js';
import { shortDigest } from '../../../plan/digest.js';
import type { Plan } from '../../../plan/plan.js';
import type { StepOf } from '../../../plan/step.js';
import type { PinnedRelease } from '../../../plan/steps/providers.js';
import type { JsonObject } from '../../../support/json.js';
import type { Placement } from './placement.js';

/** One release of a provider, or of cert-manager, that a step installs over the present one. */
export interface Installation extends Placement {
  label: string;
  version: string;
  release: PinnedRelease;
  /** Every image that its step announces. */
  images: string[];
  /** The value of `Mark.release` on each object that has been written, so that none is written twice. */
  stamp: string;
  /** The object that outlives the upgrade and carries `Mark.upgrading` meanwhile. */
  anchor: ObjectRef;
  /** Merged into the anchor once all components are written. */
  record: JsonObject;
  /** Finds its components, old and new, in these namespaces or in none. */
  labelSelector: string;
  namespaces: string[];
  /** The Deployments that must become available. */
  awaited: string[];
  /** By `typeKey`, the kinds whose objects are never deleted. */
  keptKinds: string[];
}

const WEBHOOK_KINDS: ResourceType[] = ['Mutating', 'Validating'].map((effect) => ({
  group: 'admissionregistration.k8s.io',
  kind: `${effect}WebhookConfiguration`,
}));

export function isWebhookConfiguration(object: KubeObject): boolean {
  return WEBHOOK_KINDS.some((kind) => isType(object, kind));
}

/** A provider's pods mount the certificates of its webhooks, and cannot start without them. */
export function isForCertManager({ group }: ResourceType): boolean {
  return group === 'cert-manager.io';
}

export function isBuiltIn({ group }: ResourceType): boolean {
  return !group.includes('.') || group.endsWith('.k8s.io');
}

/** Deleting one of these would take data with it. */
const HOLD_DATA = [
  Kind.crd,
  Kind.namespace,
  Kind.provider,
  { group: '', kind: 'PersistentVolumeClaim' },
  Kind.persistentVolume,
];

type UpgradeStep = StepOf<'provider.upgrade' | 'cert-manager.upgrade'>;

export function isByPlan(mark: string | undefined, plan: Plan): boolean {
  return mark?.endsWith(` ${shortDigest(plan.digest)}`) === true;
}

function common(step: UpgradeStep, label: string, move: { to: string; release: PinnedRelease }, plan: Plan) {
  return {
    title: `${label} ${move.to}`,
    label,
    version: move.to,
    release: move.release,
    images: (step.artifacts ?? []).filter(({ type }) => type === 'image').map(({ reference }) => reference),
    stamp: `${move.to} ${shortDigest(plan.digest)}`,
  };
}

export function providerInstallations(step: StepOf<'provider.upgrade'>, plan: Plan): Installation[] {
  return step.providers.map((move) => {
    const base = common(step, providerLabel(move), move, plan);
    const managers = Object.entries(move.release.deployments).filter(([, settings]) =>
      containerImages(settings).has('manager'),
    );
    return {
      ...base,
      namespace: move.namespace,
      namespaces: [move.namespace],
      relocate: true,
      labels: { [Clusterctl.label]: '', [Clusterctl.providerLabel]: base.label },
      annotations: { [Mark.release]: base.stamp },
      labelSelector: `${Clusterctl.label},${Clusterctl.providerLabel}=${base.label}`,
      anchor: inventoryRef(move),
      record: { version: move.to },
      awaited: managers.map(([name]) => name),
      keptKinds: HOLD_DATA.map(typeKey),
    };
  });
}

export function certManagerInstallation(step: StepOf<'cert-manager.upgrade'>, plan: Plan): Installation {
  const base = common(step, CERT_MANAGER, step, plan);
  return {
    ...base,
    namespace: CERT_MANAGER,
    namespaces: [CERT_MANAGER, 'kube-system'],
    relocate: false,
    labels: { [Clusterctl.label]: '', [Clusterctl.coreLabel]: CERT_MANAGER },
    annotations: { [Mark.release]: base.stamp, [Clusterctl.certManagerVersion]: step.to },
    labelSelector: `${Clusterctl.coreLabel}=${CERT_MANAGER}`,
    anchor: { ...Kind.namespace, name: CERT_MANAGER },
    record: {},
    awaited: Object.keys(step.release.deployments),
    // Without its webhooks, certificates would be admitted unchecked in the meantime.
    keptKinds: [...HOLD_DATA, ...WEBHOOK_KINDS].map(typeKey),
  };
}
