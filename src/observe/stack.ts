import type { KubeReader } from '../kube/api.js';
import { EKSA_NAMESPACE, Kind, TinkerbellKind } from '../kube/kinds.js';
import { type KubeObject, typeKey } from '../kube/objects.js';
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
import { CACHED, Unreadable } from './lister.js';
import { readStackSecrets } from './stack-secrets.js';

/** Reads Tinkerbell's helm releases, the CRDs that they own, and any objects of Rufio's former API. */
export async function observeStack(api: KubeReader, files?: SecretSource) {
  const unreadable = new Unreadable();
  const [helmReleases, crds = [], legacyBmcs = []] = await Promise.all([
    unreadable.unlessForbidden(HELM_RELEASES, readStackReleases(api, files)),
    unreadable.unlessForbidden(typeKey(Kind.crd), readCrds(api)),
    unreadable.unlessForbidden(typeKey(TinkerbellKind.legacyBmc), api.list(TinkerbellKind.legacyBmc)),
  ]);
  const objects = [...crds, ...legacyBmcs.map((bmc) => redact(bmc))];
  return { objects, helmReleases, unreadable: [...unreadable].sort() };
}

async function readStackReleases(api: KubeReader, files?: SecretSource): Promise<HelmRelease[]> {
  const releases = (await readReleases(api, Object.values(StackRelease), CACHED)).filter(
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

/** The installed values that differ from one of these texts only in their hidden part. */
function outdatedIn(values: JsonObject, secrets: string[]): string[] | undefined {
  const installed = [...textsOf(values).values()];
  const differsFrom = (secret: string) => (text: string) =>
    text !== secret && redactArgument(text) === redactArgument(secret);
  const outdated = secrets.filter((secret) => installed.some(differsFrom(secret))).map(redactArgument);
  return outdated.length > 0 ? outdated : undefined;
}

/** CRDs are large, so this fetches only those that helm owns or that Rufio's migration needs. */
async function readCrds(api: KubeReader): Promise<KubeObject[]> {
  const all = (await api.list(Kind.crd, { metadataOnly: true })).map((crd) => crd.metadata);
  const migrating = all.some(({ name }) => name === LEGACY_BMC_CRD);
  const wanted = all
    .filter(({ name }) => [...STACK_CRDS, LEGACY_BMC_CRD].includes(name))
    .filter(({ annotations }) => migrating || annotations?.[HelmAnnotation.release] !== undefined);
  const crds = await Promise.all(wanted.map(({ name }) => api.get(crdRef(name))));
  return crds.filter(isDefined).map(withoutSchemas);
}
