import pLimit from 'p-limit';
import { crdView } from '../../../api/kubernetes.js';
import { text, view } from '../../../api/view.js';
import { failedWith, type KubeApi, type KubeWrite, type ServedType } from '../../../kube/api.js';
import { Kind } from '../../../kube/kinds.js';
import { Annotation } from '../../../kube/names.js';
import { isType, type KubeObject, keyOf, refTo, typeKey } from '../../../kube/objects.js';
import { annotationOf, Mark } from '../../../model/marks.js';
import { CERT_MANAGER, Clusterctl } from '../../../model/provider.js';
import { uniqueBy } from '../../../support/collections.js';
import { objectAt, objectsAt, textAt, withValue } from '../../../support/json.js';
import { type Installation, isBuiltIn, isForCertManager, isWebhookConfiguration } from './installation.js';

const CONCURRENT_LISTS = 8;

/** These copy the labels of the Service that they follow, and go with it. */
const DERIVED_KINDS = ['Endpoints', 'EndpointSlice.discovery.k8s.io'];

/** The field managers under which releases are installed. What others set on an object is theirs. */
const INSTALLERS = ['clusterctl', 'refit'];

const CA_BUNDLE = 'clientConfig.caBundle';

const bindingView = view({ role: text('roleRef.name') });

export function isWritten(object: KubeObject | undefined, { stamp }: Pick<Installation, 'stamp'>): boolean {
  return annotationOf(object, Mark.release) === stamp;
}

/** Objects of custom kinds are the user's clusters, machines and hardware, whatever labels they carry. */
function isDeletable(type: ServedType, { label, keptKinds }: Installation): boolean {
  const isComponentKind = isBuiltIn(type) || (isForCertManager(type) && label !== CERT_MANAGER);
  const isKept = [...keptKinds, ...DERIVED_KINDS].includes(typeKey(type));
  return isComponentKind && !isKept && type.verbs.includes('list') && type.verbs.includes('delete');
}

async function findComponents(installation: Installation, api: KubeApi): Promise<KubeObject[]> {
  const { labelSelector, namespaces } = installation;
  const types = (await api.discover()).filter((type) => isDeletable(type, installation));
  const kinds = uniqueBy(types, typeKey).map(({ group, kind }) => ({ group, kind }));
  const lists = await pLimit(CONCURRENT_LISTS).map(kinds, (kind) =>
    api.list(kind, { labelSelector, metadataOnly: true }),
  );
  return lists
    .flat()
    .filter(({ metadata }) => metadata.namespace === undefined || namespaces.includes(metadata.namespace))
    .filter(({ metadata }) => !metadata.ownerReferences?.some((owner) => owner.controller));
}

/** A shared object such as a ClusterRole is rewritten in place, as other providers may draw their rights from it. */
export async function deleteOldComponents(installation: Installation, next: KubeObject[], api: KubeApi) {
  const wanted = new Set(next.map(keyOf));
  const isShared = (object: KubeObject) =>
    object.metadata.namespace === undefined &&
    !object.metadata.name.startsWith(`${installation.namespace}-`) &&
    !isWebhookConfiguration(object);
  for (const object of await findComponents(installation, api)) {
    const stays = isWritten(object, installation) || (isShared(object) && wanted.has(keyOf(object)));
    if (stays || object.metadata.deletionTimestamp) continue;
    await api.write({ verb: 'delete', ref: refTo(object), preconditions: { uid: object.metadata.uid } });
  }
}

function setByOthers(live: KubeObject, part: 'labels' | 'annotations'): Record<string, string> {
  const installed = (live.metadata.managedFields ?? [])
    .filter(({ manager }) => INSTALLERS.includes(String(manager)))
    .flatMap((entry) => Object.keys(objectAt(entry, `fieldsV1.f:metadata.f:${part}`) ?? {}));
  const entries = Object.entries(live.metadata[part] ?? {});
  return Object.fromEntries(
    entries.filter(([key]) => !installed.includes(`f:${key}`) && key !== Annotation.lastApplied),
  );
}

/** Keeps the CA bundle and aggregated rules that controllers fill in, since requests would fail until they did so again. */
function withFilledIn(live: KubeObject, next: KubeObject): KubeObject {
  const { caBundle } = crdView.read(live);
  if (caBundle && crdView.read(next).webhook)
    return withValue(next, crdView.pathOf(next, 'caBundle'), caBundle);
  const [trusted] = objectsAt(live, 'webhooks').flatMap((hook) => textAt(hook, CA_BUNDLE) ?? []);
  if (trusted && isWebhookConfiguration(next)) {
    const filled = objectsAt(next, 'webhooks').map((hook) =>
      withValue(hook, CA_BUNDLE, textAt(hook, CA_BUNDLE) ?? trusted),
    );
    return { ...next, webhooks: filled };
  }
  return next.aggregationRule ? { ...next, rules: live.rules } : next;
}

/** Replacing, unlike merging, drops what the new release has dropped. */
function overwrite(live: KubeObject, next: KubeObject): KubeWrite {
  const { uid, resourceVersion, finalizers, ownerReferences } = live.metadata;
  // Replacing a namespace or a volume would reset its state, so only its metadata is patched.
  if (isType(live, Kind.namespace) || live.kind.startsWith('PersistentVolume')) {
    const { labels, annotations } = next.metadata;
    return { verb: 'patch', ref: refTo(next), patch: { metadata: { uid, labels, annotations } } };
  }
  // A binding's role cannot be changed.
  if (live.kind.endsWith('RoleBinding') && bindingView.read(live).role !== bindingView.read(next).role) {
    return { verb: 'delete', ref: refTo(live), preconditions: { uid } };
  }
  const metadata = {
    ...next.metadata,
    uid,
    resourceVersion,
    finalizers,
    ownerReferences,
    labels: { ...setByOthers(live, 'labels'), ...next.metadata.labels },
    annotations: { ...setByOthers(live, 'annotations'), ...next.metadata.annotations },
  };
  return { verb: 'replace', object: { ...withFilledIn(live, next), metadata } };
}

/** Providers of one version have one stamp, and may share an object such as their namespace. Each writes it in turn. */
function isAnothers(live: KubeObject | undefined, next: KubeObject): boolean {
  return (
    live?.metadata.labels?.[Clusterctl.providerLabel] !== next.metadata.labels?.[Clusterctl.providerLabel]
  );
}

/** Gives the object that has to wait for a later turn, if one does. */
export async function writeComponents(
  installation: Pick<Installation, 'stamp'>,
  next: KubeObject[],
  api: KubeApi,
) {
  for (const object of next) {
    try {
      const live = await api.get(refTo(object), { managedFields: true });
      if (live?.metadata.deletionTimestamp) return { object, reason: 'the old one is still being deleted' };
      if (isWritten(live, installation) && !isAnothers(live, object)) continue;
      const write: KubeWrite = live ? overwrite(live, object) : { verb: 'create', object };
      await api.write(write);
      if (write.verb === 'delete') await api.write({ verb: 'create', object });
    } catch (error) {
      // Its CRD was written a moment ago, or it needs a webhook of a provider that is still starting.
      if (!failedWith(error, 'not-found', 'unavailable')) throw error;
      return { object, reason: error.message };
    }
  }
  return undefined;
}
