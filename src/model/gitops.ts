import { type KubeObject, refTo } from '../kube/objects.js';
import { isDefined } from '../support/collections.js';
import { objectAt } from '../support/json.js';
import { annotationOf } from './marks.js';

export const GITOPS_TOOLS = ['Flux', 'Argo CD'] as const;

export type GitOpsTool = (typeof GITOPS_TOOLS)[number];

const FLUX_LABELS = ['kustomize.toolkit.fluxcd.io/name', 'helm.toolkit.fluxcd.io/name'];
const ARGO_TRACKING_ID = 'argocd.argoproj.io/tracking-id';
/** The tracking label that Argo CD's own chart configures. Nothing else sets it. */
const ARGO_LABEL = 'argocd.argoproj.io/instance';
/** Argo CD's default tracking label, which most Helm charts set too. */
const INSTANCE_LABEL = 'app.kubernetes.io/instance';
const ARGO_MANAGER = /^argocd-(application-)?controller$/;

/** The tool that applies any of these live objects from git, and so would undo a direct write. */
export function gitOpsToolOf(...objects: (KubeObject | undefined)[]): GitOpsTool | undefined {
  const present = objects.filter(isDefined);
  if (present.some((object) => FLUX_LABELS.some((label) => hasLabel(object, label)))) return 'Flux';
  return present.some((object) => isTrackedById(object) || isTrackedByLabel(object)) ? 'Argo CD' : undefined;
}

function hasLabel({ metadata }: KubeObject, label: string): boolean {
  return metadata.labels?.[label] !== undefined;
}

/**
 * The id reads `app:group/kind:namespace/name`. One that a controller has copied names another object, and
 * Argo CD ignores it. See `isSelfReferencedObj` in its `controller/state.go`.
 */
function isTrackedById(object: KubeObject): boolean {
  const { group, kind, namespace, name } = refTo(object);
  return annotationOf(object, ARGO_TRACKING_ID)?.endsWith(`:${group}/${kind}:${namespace}/${name}`) === true;
}

/** A site may choose any label for tracking, so each one that Argo CD has set counts. */
function isTrackedByLabel(object: KubeObject): boolean {
  if (hasLabel(object, ARGO_LABEL)) return true;
  return (object.metadata.managedFields ?? []).some(
    ({ manager, fieldsV1 }) =>
      ARGO_MANAGER.test(String(manager)) &&
      (hasLabel(object, INSTANCE_LABEL) ||
        Object.keys(objectAt(fieldsV1, 'f:metadata.f:labels') ?? {}).some((key) => key.startsWith('f:'))),
  );
}
