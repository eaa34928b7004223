import { Kind } from '../kube/kinds.js';
import type { KubeObject, ObjectRef } from '../kube/objects.js';

import { MINUTE, SECOND } from '../support/duration.js';
import { textsOf } from '../support/fields.js';
import type { Json } from '../support/json.js';

import { annotationOf } from './marks.js';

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
/** How long helm may take to record an interrupted release as failed, before it is killed. */
export const HELM_GRACE = 5 * SECOND;

/** How long a helm that waits `timeout` for a release may run before refit ends it. */
export function helmLifetime(timeout = DEFAULT_HELM_TIMEOUT): number {
  return timeout + MINUTE;
}

/** Listed among a snapshot's unreadable kinds when helm's Secrets could not be listed. */
export const HELM_RELEASES = 'HelmRelease';

export const BMC_CRD = 'machines.bmc.tinkerbell.org';
export const LEGACY_BMC_CRD = 'baseboardmanagements.bmc.tinkerbell.org';

/** The CRDs that move from the legacy release to the CRDs release. */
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

export function belongsTo(object: KubeObject, release: { namespace: string; name: string }): boolean {
  return (
    releaseOf(object) === release.name && annotationOf(object, HelmAnnotation.namespace) === release.namespace
  );
}

export function isKept(object: KubeObject | undefined): boolean {
  return annotationOf(object, HelmAnnotation.policy) === 'keep';
}

export function isPending(status: string): boolean {
  return status.startsWith('pending-');
}

/** Where each generation of the chart serves a host its user data. */
export const MetadataPort = { stack: 50061, tinkerbell: 7172 } as const;

/** A metadata port that some text of this workflow names without also naming the one that is served. */
export function closedPortIn(workflow: Json, served: number): number | undefined {
  const names = (text: string, port: number) => new RegExp(`//[^\\s/,]+:${port}\\b`).test(text);
  const unserved = [...textsOf(workflow).values()].filter((text) => !names(text, served));
  return Object.values(MetadataPort).find((port) => unserved.some((text) => names(text, port)));
}
