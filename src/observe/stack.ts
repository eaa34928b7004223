import { type KubeReader, unlessForbidden } from '../kube/api.js';
import { EKSA_NAMESPACE, Kind, TinkerbellKind } from '../kube/kinds.js';
import { type KubeObject, type ResourceType, typeKey } from '../kube/objects.js';
import type { HelmRelease } from '../model/snapshot.js';
import {
  crdRef,
  HELM_RELEASES,
  HelmAnnotation,
  LEGACY_BMC_CRD,
  STACK_CRDS,
  StackRelease,
} from '../model/stack.js';
import { redactArgument, redactValues } from '../model/stack-values.js';
import { redact, type SecretSource } from '../secrets/redact.js';
import { isDefined, sortedBy } from '../support/collections.js';
import { textsOf } from '../support/fields.js';
import type { JsonObject } from '../support/json.js';
import { withoutSchemas } from './components.js';
import { readReleases } from './helm-releases.js';
import { readStackSecrets } from './stack-secrets.js';

interface ObservedStack {
  objects: KubeObject[];
  helmReleases?: HelmRelease[];
  unreadable: string[];
}

/** Tinkerbell's helm releases, the CRDs that they own, and what is left of Rufio's former API. */
export async function observeStack(api: KubeReader, files?: SecretSource): Promise<ObservedStack> {
  const unreadable: string[] = [];
  const ifAllowed = <Result>(what: string, reading: Promise<Result>) =>
    unlessForbidden(reading, () => {
      unreadable.push(what);
      return undefined;
    });
  const objectsOf = async (type: ResourceType, reading: Promise<KubeObject[]>) =>
    (await ifAllowed(typeKey(type), reading)) ?? [];

  const [helmReleases, crds, legacyBmcs] = await Promise.all([
    ifAllowed(HELM_RELEASES, readStackReleases(api, files)),
    objectsOf(Kind.crd, readCrds(api)),
    objectsOf(TinkerbellKind.legacyBmc, api.list(TinkerbellKind.legacyBmc)),
  ]);
  return {
    objects: [...crds, ...legacyBmcs.map((bmc) => redact(bmc))],
    helmReleases,
    unreadable: unreadable.sort(),
  };
}

async function readStackReleases(api: KubeReader, files?: SecretSource): Promise<HelmRelease[]> {
  const releases = (await readReleases(api, Object.values(StackRelease))).filter(
    ({ namespace, name }) => namespace === EKSA_NAMESPACE || name === StackRelease.legacy,
  );
  const secrets = releases.length > 0 ? await readStackSecrets(api, files) : [];
  return sortedBy(releases, ({ namespace, name }) => `${namespace}/${name}`).map(
    ({ name, namespace, chart, version, status, values }) => ({
      name,
      namespace,
      chart,
      version,
      status,
      values: redactValues(values),
      outdatedSecrets: outdatedIn(values, secrets),
    }),
  );
}

/** The values that read like one of these texts once redacted, and yet are another. */
function outdatedIn(values: JsonObject, secrets: string[]): string[] | undefined {
  const installed = [...textsOf(values).values()];
  const differsFrom = (secret: string) => (text: string) =>
    text !== secret && redactArgument(text) === redactArgument(secret);
  const outdated = secrets.filter((secret) => installed.some(differsFrom(secret))).map(redactArgument);
  return outdated.length > 0 ? outdated : undefined;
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
