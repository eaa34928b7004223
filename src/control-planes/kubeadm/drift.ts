import { argumentMap } from '../../api/extra-args.js';
import { uncovered } from '../../support/fields.js';
import { type Json, type JsonObject, sameJson, valueAt, withValue } from '../../support/json.js';
import { minorOf } from '../../support/version.js';
import {
  argumentsIn,
  COMPONENTS,
  inKubeadmApi,
  kubeadmApiFor,
  LOCAL_MODE,
  ONLY_IN_V1BETA4,
  SECTIONS,
  V1BETA4,
} from './configuration.js';
import { proxyImageAfter } from './effects.js';
import { type Intent, ReconcileFailure } from './intent.js';
import type { KubeadmState } from './state.js';
import { readSettings } from './views.js';

/** A value that is not the one that the controller would write. */
export type Drift = { field: string; found?: Json; wanted?: Json };

/** The one field that is not a path in ClusterConfiguration. */
export const PROXY_IMAGE = 'kube-proxy image';

/**
 * Until its first rollout, `kubeadm-config` is what `kubeadm init` wrote, including kubeadm's defaults. So these
 * fields are compared only where the control plane sets them, and extra values are not drift.
 */
const PLAIN_FIELDS = [
  'imageRepository',
  'apiServer.certSANs',
  ...SECTIONS.map((section) => `${section}.extraVolumes`),
  ...['imageRepository', 'imageTag', 'dataDir', 'serverCertSANs', 'peerCertSANs'].map(
    (field) => `etcd.local.${field}`,
  ),
  ...['endpoints', 'caFile', 'certFile', 'keyFile'].map((field) => `etcd.external.${field}`),
];

/** Older releases of kubeadm store this argument though nobody asked for it. */
const ADDED_BY_KUBEADM = 'authorization-mode';

function covers(found: Json | undefined, wanted: Json | undefined): boolean {
  if (!Array.isArray(wanted) || !wanted.every((item) => typeof item === 'string')) {
    return uncovered(found, wanted || undefined).length === 0;
  }
  // kubeadm puts host names in lower case.
  const names = (Array.isArray(found) ? found : []).map((name) => String(name).toLowerCase());
  return wanted.every((name) => names.includes(name.toLowerCase()));
}

function plainDrift(stored: JsonObject, settings: JsonObject): Drift[] {
  return [...PLAIN_FIELDS, ...(stored.apiVersion === V1BETA4 ? ONLY_IN_V1BETA4 : [])]
    .map((field) => ({ field, found: valueAt(stored, field), wanted: valueAt(settings, field) }))
    .filter(({ found, wanted }) => !covers(found, wanted));
}

function argumentDrift(stored: JsonObject, settings: JsonObject): Drift[] {
  return (readSettings(settings).localEtcd ? COMPONENTS : SECTIONS).flatMap((component) => {
    const field = `${component}.extraArgs`;
    const [found, wanted] = [valueAt(stored, field), valueAt(settings, field)];
    const present = argumentMap(found);
    if (sameJson(present, { [ADDED_BY_KUBEADM]: present[ADDED_BY_KUBEADM], ...argumentMap(wanted) }))
      return [];
    return [{ field, found, wanted: argumentsIn(stored.apiVersion, wanted) }];
  });
}

/** Whether Cluster API adds its own gate depends on its patch release, so that one stays as it is found. */
function gateDrift(stored: JsonObject, settings: JsonObject): Drift[] {
  const found = readSettings(stored).featureGates;
  const gates = {
    ...(found && LOCAL_MODE in found && { [LOCAL_MODE]: found[LOCAL_MODE] }),
    ...readSettings(settings).featureGates,
  };
  if (sameJson(found ?? {}, gates)) return [];
  return [{ field: 'featureGates', found, wanted: sameJson(gates, {}) ? undefined : gates }];
}

function configurationDrift(stored: JsonObject, { version, settings }: Intent): Drift[] {
  const found = stored.kubernetesVersion;
  const ofSettings = settings
    ? [plainDrift, argumentDrift, gateDrift].flatMap((of) => of(stored, settings))
    : [];
  // cloud-init fills in placeholders on the first node, and kubeadm stores the result.
  const isLiteral = ({ wanted }: Drift) => !JSON.stringify(wanted ?? '').includes('{{');
  return [
    ...(found === version ? [] : [{ field: 'kubernetesVersion', found, wanted: version }]),
    ...ofSettings.filter(isLiteral),
  ];
}

/** How the workload cluster differs from what its control plane asks for. */
export function driftOf({ configuration, proxyImage }: KubeadmState, intent: Intent): Drift[] {
  const image = proxyImageAfter(proxyImage, intent);
  const isAsWanted = image instanceof ReconcileFailure || image === proxyImage;
  return [
    ...(configuration ? configurationDrift(configuration, intent) : []),
    ...(isAsWanted ? [] : [{ field: PROXY_IMAGE, found: proxyImage, wanted: image }]),
  ];
}

/** Sets only the drifted fields. If that changes the minor, the document is also converted to that minor's API. */
export function repairedConfiguration(
  stored: JsonObject,
  drift: readonly Drift[],
  intent: Intent,
): JsonObject {
  const repaired = drift
    .filter(({ field }) => field !== PROXY_IMAGE)
    .reduce((document, { field, wanted }) => withValue(document, field, wanted), stored);
  const minorIn = (document: JsonObject) => minorOf(readSettings(document).kubernetesVersion ?? '');
  return minorIn(stored) === minorIn(repaired) ? repaired : inKubeadmApi(kubeadmApiFor(intent), repaired);
}
