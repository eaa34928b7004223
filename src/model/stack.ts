import { Kind } from '../kube/kinds.js';
import type { KubeObject, ObjectRef } from '../kube/objects.js';
import { MINUTE } from '../support/duration.js';
import { mapTexts } from '../support/fields.js';
import { type JsonObject, objectAt, textAt } from '../support/json.js';
import { annotationOf } from './marks.js';
import { isHarmless, REDACTED, redactWithin } from './secret-text.js';

/** The helm releases that EKS Anywhere has installed Tinkerbell as. */
export const StackRelease = {
  /** Up to v0.19, in whichever namespace the installer's kubeconfig named. It owns the CRDs too. */
  legacy: 'tinkerbell-chart',
  /** From v0.20. */
  crds: 'tinkerbell-crds',
  /** From v0.20 to v0.24. */
  stack: 'stack',
  /** From v0.25. */
  tinkerbell: 'tinkerbell',
} as const;

export const DEFAULT_HELM_TIMEOUT = 10 * MINUTE;

/** Stands among a snapshot's unreadable kinds when helm's Secrets could not be listed. */
export const HELM_RELEASES = 'HelmRelease';

export const BMC_CRD = 'machines.bmc.tinkerbell.org';
export const LEGACY_BMC_CRD = 'baseboardmanagements.bmc.tinkerbell.org';

/** Those that pass from the legacy release to the CRDs release. */
export const STACK_CRDS = [
  'hardware.tinkerbell.org',
  'templates.tinkerbell.org',
  'workflows.tinkerbell.org',
  BMC_CRD,
  'jobs.bmc.tinkerbell.org',
  'tasks.bmc.tinkerbell.org',
];

export const HelmAnnotation = {
  release: 'meta.helm.sh/release-name',
  namespace: 'meta.helm.sh/release-namespace',
  policy: 'helm.sh/resource-policy',
} as const;

export function crdRef(name: string): ObjectRef {
  return { ...Kind.crd, name };
}

export function releaseOf(object: KubeObject | undefined): string | undefined {
  return annotationOf(object, HelmAnnotation.release);
}

export function isKept(object: KubeObject | undefined): boolean {
  return annotationOf(object, HelmAnnotation.policy) === 'keep';
}

export function isPending(status: string): boolean {
  return status.startsWith('pending-');
}

/** What a BaseboardManagement and the Machine that succeeds it have in common. */
export function connectionOf(bmc: KubeObject): JsonObject {
  const { host, port, authSecretRef, insecureTLS } = objectAt(bmc, 'spec.connection') ?? {};
  return { host, port, authSecretRef, insecureTLS };
}

export function needsRepointing(hardware: KubeObject): boolean {
  return (
    textAt(hardware, 'spec.bmcRef.name') !== undefined &&
    textAt(hardware, 'spec.bmcRef.kind') !== Kind.bmc.kind
  );
}

const SECRET_NAME = 'passw|secret|token|credential|username|(?:api|access|private|host|ssh|tls)[._-]?key';
const SECRET_PATH = new RegExp(SECRET_NAME, 'i');
/** A list item's name is part of the path of its value, by which apply finds that again. */
const ITEM_NAME = /\]\.(name|path|class)$/;
const SECRET_ARGUMENT = new RegExp(`((?:${SECRET_NAME})[\\w.-]{0,64}=).+`, 'i');

/** Charts have no common way to mark a secret, so anything that is named like one goes. */
export function redactValue(text: string, path: string): string {
  if (SECRET_PATH.test(path) && !ITEM_NAME.test(path) && !isHarmless(text)) return REDACTED;
  return redactWithin(text).replace(SECRET_ARGUMENT, `$1${REDACTED}`);
}

export function redactValues(values: JsonObject): JsonObject {
  return mapTexts(values, redactValue);
}
