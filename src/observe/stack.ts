import { type KubeReader, unlessForbidden } from '../kube/api.js';
import { EKSA_NAMESPACE, Kind } from '../kube/kinds.js';
import { type KubeObject, type ResourceType, typeKey } from '../kube/objects.js';
import { redact } from '../model/secrets.js';
import type { HelmRelease } from '../model/snapshot.js';
import {
  crdRef,
  HELM_RELEASES,
  HelmAnnotation,
  LEGACY_BMC_CRD,
  redactValues,
  STACK_CRDS,
  StackRelease,
} from '../model/stack.js';
import { isDefined, sortedBy } from '../support/collections.js';
import { objectAt, objectsAt, valueAt } from '../support/json.js';
import { readReleases } from './helm-releases.js';

interface ObservedStack {
  objects: KubeObject[];
  helmReleases?: HelmRelease[];
  unreadable: string[];
}

/** Tinkerbell's helm releases, the CRDs that they own, and what is left of Rufio's former API. */
export async function observeStack(api: KubeReader): Promise<ObservedStack> {
  const unreadable: string[] = [];
  const ifAllowed = <Result>(what: string, reading: Promise<Result>) =>
    unlessForbidden(reading, () => {
      unreadable.push(what);
      return undefined;
    });
  const objectsOf = async (type: ResourceType, reading: Promise<KubeObject[]>) =>
    (await ifAllowed(typeKey(type), reading)) ?? [];

  const [helmReleases, crds, legacyBmcs] = await Promise.all([
    ifAllowed(HELM_RELEASES, readStackReleases(api)),
    objectsOf(Kind.crd, readCrds(api)),
    objectsOf(Kind.legacyBmc, api.list(Kind.legacyBmc)),
  ]);
  return { objects: [...crds, ...legacyBmcs.map(redact)], helmReleases, unreadable: unreadable.sort() };
}

async function readStackReleases(api: KubeReader): Promise<HelmRelease[]> {
  const releases = await readReleases(api, Object.values(StackRelease));
  return sortedBy(releases, ({ namespace, name }) => `${namespace}/${name}`)
    .filter(({ namespace, name }) => namespace === EKSA_NAMESPACE || name === StackRelease.legacy)
    .map(({ name, namespace, chart, version, status, values }) => ({
      name,
      namespace,
      chart,
      version,
      status,
      values: redactValues(values),
    }));
}

/** A CRD is large, so only those are fetched that helm owns or that Rufio's migration is about. */
async function readCrds(api: KubeReader): Promise<KubeObject[]> {
  const all = (await api.list(Kind.crd, { metadataOnly: true })).map((crd) => crd.metadata);
  const migrating = all.some(({ name }) => name === LEGACY_BMC_CRD);
  const wanted = all
    .filter(({ name }) => [...STACK_CRDS, LEGACY_BMC_CRD].includes(name))
    .filter(({ annotations }) => migrating || annotations?.[HelmAnnotation.release] !== undefined);
  const crds = await Promise.all(wanted.map(({ name }) => api.get(crdRef(name))));
  return crds.filter(isDefined).map(withoutSchemas);
}

function withoutSchemas(crd: KubeObject): KubeObject {
  const { name, uid, labels, annotations = {} } = crd.metadata;
  const helmKeys: string[] = Object.values(HelmAnnotation);
  const ofHelm = Object.entries(annotations).filter(([key]) => helmKeys.includes(key));
  const { group, names, scope } = objectAt(crd, 'spec') ?? {};
  const versions = objectsAt(crd, 'spec.versions').map(({ name, served, storage, subresources }) => ({
    name,
    served,
    storage,
    subresources,
  }));
  return {
    apiVersion: crd.apiVersion,
    kind: crd.kind,
    metadata: { name, uid, labels, annotations: Object.fromEntries(ofHelm) },
    spec: { group, names, scope, versions },
    status: { storedVersions: valueAt(crd, 'status.storedVersions') },
  };
}
