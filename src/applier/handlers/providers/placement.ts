import { crdView } from '../../../api/kubernetes.js';
import type { ServedType } from '../../../kube/api.js';
import { Kind } from '../../../kube/kinds.js';
import { isType, type KubeObject, refTo, typeKey } from '../../../kube/objects.js';
import { unique } from '../../../support/collections.js';
import { RefitError } from '../../../support/errors.js';
import { type JsonObject, objectAt, objectsAt, textsAt } from '../../../support/json.js';
import { listOf } from '../../../support/words.js';
import { isForCertManager } from './installation.js';

const INJECT_CA_FROM = 'cert-manager.io/inject-ca-from';

type Rewrite = (object: KubeObject, namespace: string) => void;

function setNamespaces(holders: (JsonObject | undefined)[], namespace: string): void {
  for (const holder of holders) if (holder?.namespace) holder.namespace = namespace;
}

function moveInjectedCa({ metadata: { annotations } }: KubeObject, namespace: string): void {
  const certificate = annotations?.[INJECT_CA_FROM];
  if (annotations && certificate)
    annotations[INJECT_CA_FROM] = certificate.replace(/^[^/]*\//, `${namespace}/`);
}

const moveSubjects: Rewrite = (binding, namespace) =>
  setNamespaces(objectsAt(binding, 'subjects'), namespace);

const moveWebhooks: Rewrite = (configuration, namespace) => {
  const services = objectsAt(configuration, 'webhooks').map((hook) => objectAt(hook, 'clientConfig.service'));
  setNamespaces(services, namespace);
  moveInjectedCa(configuration, namespace);
};

/** By `typeKey`, where else than in its metadata an object names the provider's namespace. */
const REWRITES: Record<string, Rewrite> = {
  Namespace: ({ metadata }, namespace) => {
    metadata.name = namespace;
  },
  'RoleBinding.rbac.authorization.k8s.io': moveSubjects,
  'ClusterRoleBinding.rbac.authorization.k8s.io': moveSubjects,
  'MutatingWebhookConfiguration.admissionregistration.k8s.io': moveWebhooks,
  'ValidatingWebhookConfiguration.admissionregistration.k8s.io': moveWebhooks,
  'CustomResourceDefinition.apiextensions.k8s.io': (crd, namespace) => {
    setNamespaces([objectAt(crd, 'spec.conversion.webhook.clientConfig.service')], namespace);
    moveInjectedCa(crd, namespace);
  },
  'Certificate.cert-manager.io': (certificate, namespace) => {
    const spec = objectAt(certificate, 'spec');
    const old = `.${certificate.metadata.namespace}.`;
    if (spec?.dnsNames)
      spec.dnsNames = textsAt(spec, 'dnsNames').map((name) => name.replace(old, `.${namespace}.`));
  },
};

/** By `typeKey`, whether a kind is namespaced: as the server says, or a CRD among the objects. */
function scopesOf(objects: KubeObject[], served: ServedType[]): Map<string, boolean> {
  const defined = objects
    .filter((object) => isType(object, Kind.crd))
    .map(crdView.read)
    .map(({ group = '', kind = '', scope }) => ({ group, kind, namespaced: scope === 'Namespaced' }));
  return new Map([...served, ...defined].map((type) => [typeKey(type), type.namespaced]));
}

export interface Placement {
  /** Such as `cluster-api v1.11.2`. */
  title: string;
  namespace: string;
  /** Whether every object goes into that namespace. cert-manager keeps some of its own in `kube-system`. */
  relocate: boolean;
  labels: Record<string, string>;
  annotations: Record<string, string>;
}

/** Certificates go early, so that their Secrets exist by the time a pod wants to mount them. */
function rankOf(object: KubeObject): number {
  if (isType(object, Kind.namespace)) return 0;
  return isForCertManager(refTo(object)) ? 1 : 2;
}

/** The objects as they are to be written, and in that order. */
export function placeComponents(components: KubeObject[], placement: Placement, served: ServedType[]) {
  const { title, namespace, relocate, labels, annotations } = placement;
  const hasNamespace = components.some((object) => isType(object, Kind.namespace));
  const added = hasNamespace ? [] : [{ apiVersion: 'v1', kind: 'Namespace', metadata: { name: namespace } }];
  const objects: KubeObject[] = structuredClone([...added, ...components]);
  const scopes = scopesOf(objects, served);
  const unknown = unique(objects.map((object) => typeKey(refTo(object)))).filter((key) => !scopes.has(key));
  if (unknown.length > 0) {
    const message = `${title} needs ${listOf(unknown)}, which the cluster does not serve. Install that first.`;
    throw new RefitError('step-failed', message);
  }

  const placed = objects.map((object) => {
    const key = typeKey(refTo(object));
    if (relocate) REWRITES[key]?.(object, namespace);
    const { metadata, status: _status, ...content } = object;
    const home = relocate ? namespace : (metadata.namespace ?? namespace);
    return {
      ...content,
      metadata: {
        name: metadata.name,
        namespace: scopes.get(key) ? home : undefined,
        labels: { ...metadata.labels, ...labels },
        annotations: { ...metadata.annotations, ...annotations },
      },
    };
  });
  return placed.sort((a, b) => rankOf(a) - rankOf(b));
}
