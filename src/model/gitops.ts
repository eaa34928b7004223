import { type KubeObject, refTo } from '../kube/objects.js';
import { isDefined } from '../support/collections.js';
import { objectAt } from '../support/json.js';
import { annotationOf } from './marks.js';
import { HelmAnnotation, isKept } from './stack.js';

export const GITOPS_TOOLS = ['Flux', 'Argo CD'] as const;

export type GitOpsTool = (typeof GITOPS_TOOLS)[number];

const FLUX_CONTROLLERS = ['kustomize.toolkit.fluxcd.io', 'helm.toolkit.fluxcd.io'];
const ARGO_TRACKING_ID = 'argocd.argoproj.io/tracking-id';
/** The tracking label that Argo CD's own chart configures. Nothing else sets it. */
const ARGO_LABEL = 'argocd.argoproj.io/instance';
/** Argo CD's default tracking label, which most Helm charts set too. */
const INSTANCE_LABEL = 'app.kubernetes.io/instance';
export const ARGO_MANAGER_PREFIX = 'argocd-';
const ARGO_MANAGERS = ['controller', 'application-controller'].map((name) => ARGO_MANAGER_PREFIX + name);

const MARKS = [
  ...FLUX_CONTROLLERS.flatMap((prefix) => [`labels.${prefix}/name`, `labels.${prefix}/namespace`]),
  ...[ARGO_LABEL, INSTANCE_LABEL, 'app.kubernetes.io/managed-by'].map((label) => `labels.${label}`),
  ...[ARGO_TRACKING_ID, 'argocd.argoproj.io/installation-id'].map((name) => `annotations.${name}`),
  ...[HelmAnnotation.release, HelmAnnotation.namespace].map((name) => `annotations.${name}`),
].map((path) => `metadata.${path}`);

/** Whether a tool adds this field to what it applies, so that no file has it. */
export function isGitOpsMark(path: string): boolean {
  return MARKS.includes(path);
}

type GitOpsOwner = {
  tool: GitOpsTool;
  /** The Kustomization, HelmRelease or Application. Empty if Argo CD tracks by a custom label. */
  source: string;
};

/** The GitOps tool that applies this live object, and so would undo a direct write. */
export function gitOpsOwnerOf(object: KubeObject): GitOpsOwner | undefined {
  const { labels = {} } = object.metadata;
  const flux = FLUX_CONTROLLERS.find((prefix) => labels[`${prefix}/name`] !== undefined);
  if (flux) return { tool: 'Flux', source: `${labels[`${flux}/namespace`]}/${labels[`${flux}/name`]}` };
  const source = applicationInId(object) ?? labels[ARGO_LABEL] ?? applicationInLabel(object);
  return source === undefined ? undefined : { tool: 'Argo CD', source };
}

/** The tool that applies any of these live objects. */
export function gitOpsToolOf(...objects: (KubeObject | undefined)[]): GitOpsTool | undefined {
  return objects.map((object) => object && gitOpsOwnerOf(object)).find(isDefined)?.tool;
}

/**
 * The id reads `app:group/kind:namespace/name`. One that a controller has copied names another object, and
 * Argo CD ignores it. See `isSelfReferencedObj` in its `controller/state.go`.
 */
function applicationInId(object: KubeObject): string | undefined {
  const { group, kind, namespace, name } = refTo(object);
  const id = annotationOf(object, ARGO_TRACKING_ID);
  return id?.endsWith(`:${group}/${kind}:${namespace}/${name}`) ? id.slice(0, id.indexOf(':')) : undefined;
}

export function fieldsSetByArgo({ metadata }: KubeObject) {
  return metadata.managedFields?.filter(({ manager }) => ARGO_MANAGERS.includes(String(manager))) ?? [];
}

/** A site may choose any label for tracking, so each one that Argo CD has set counts. */
function applicationInLabel(object: KubeObject): string | undefined {
  const entries = fieldsSetByArgo(object);
  if (entries.length === 0) return undefined;
  const fields = entries.flatMap(({ fieldsV1 }) =>
    Object.keys(objectAt(fieldsV1, 'f:metadata.f:labels') ?? {}),
  );
  return object.metadata.labels?.[INSTANCE_LABEL] ?? (fields.some((field) => field !== '.') ? '' : undefined);
}

/** Whether its tool has been told to leave the object in the cluster once git no longer has it. */
export function isKeptFromPruning(object: KubeObject): boolean {
  return (
    fluxSetting(object, 'prune') === 'disabled' ||
    isSkippedByFlux(object) ||
    isKept(object) ||
    /\bPrune=false\b/.test(annotationOf(object, 'argocd.argoproj.io/sync-options') ?? '')
  );
}

export function isSkippedByFlux(object: KubeObject): boolean {
  return fluxSetting(object, 'reconcile') === 'disabled';
}

function fluxSetting(object: KubeObject, setting: string): string | undefined {
  const key = `kustomize.toolkit.fluxcd.io/${setting}`;
  return annotationOf(object, key) ?? object.metadata.labels?.[key];
}
