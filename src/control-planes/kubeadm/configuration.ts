import { argumentList, argumentMap } from '../../api/extra-args.js';
import {
  type Json,
  type JsonObject,
  objectAt,
  objectsAt,
  sameJson,
  valueAt,
  withValue,
} from '../../support/json.js';
import { type Intent, ReconcileFailure, repositoryOf } from './intent.js';
import { readSettings } from './views.js';

const V1BETA2 = 'kubeadm.k8s.io/v1beta2';
const V1BETA3 = 'kubeadm.k8s.io/v1beta3';
export const V1BETA4 = 'kubeadm.k8s.io/v1beta4';

export const SECTIONS = ['apiServer', 'controllerManager', 'scheduler'];
export const COMPONENTS = [...SECTIONS, 'etcd.local'];
/** Cluster API turns this gate on by itself. */
export const LOCAL_MODE = 'ControlPlaneKubeletLocalMode';

export function kubeadmApiFor({ minor, release }: Intent): string {
  if (minor < 22) return V1BETA2;
  return minor < 31 || release < 8 ? V1BETA3 : V1BETA4;
}

/** Arguments are a map up to v1beta3 and a list from v1beta4, whichever form they come in. */
export function argumentsIn(api: Json | undefined, extraArgs: Json | undefined): Json | undefined {
  const map = argumentMap(extraArgs);
  if (Object.keys(map).length === 0) return undefined;
  if (api !== V1BETA4) return map;
  return Array.isArray(extraArgs) ? extraArgs : argumentList(map);
}

const ARGUMENT_FIELDS = COMPONENTS.map((component) => `${component}.extraArgs`);
export const ONLY_IN_V1BETA4 = [
  'encryptionAlgorithm',
  ...COMPONENTS.map((component) => `${component}.extraEnvs`),
];

export function withArgumentsIn(api: Json | undefined, document: JsonObject): JsonObject {
  return ARGUMENT_FIELDS.reduce(
    (result, field) => withValue(result, field, argumentsIn(api, valueAt(document, field))),
    document,
  );
}

export function inKubeadmApi(api: string, document: JsonObject): JsonObject {
  const lacking =
    api === V1BETA4
      ? ['apiServer.timeoutForControlPlane']
      : ['certificateValidityPeriod', ...ONLY_IN_V1BETA4];
  const kept = lacking.reduce((result, field) => withValue(result, field, undefined), document);
  return { ...withArgumentsIn(api, kept), apiVersion: api };
}

/** An empty section and an absent one mean the same. */
export function withoutEmptySections(document: JsonObject): JsonObject {
  const isEmpty = (value: Json | undefined) => value === undefined || sameJson(value, {});
  return Object.fromEntries(Object.entries(document).filter(([, value]) => !isEmpty(value)));
}

/** The fields of ClusterConfiguration that the controller overwrites from the control plane's settings. */
function settingsOf(stored: JsonObject, intent: Intent): JsonObject {
  const { settings, minor, release } = intent;
  if (!settings) return {};
  const { featureGates, etcd, localEtcd, externalEtcd, certificateDays, encryptionAlgorithm } =
    readSettings(settings);
  const addsLocalMode = release >= 8 && minor >= 31 && (minor <= 35 || release < 12);
  return {
    imageRepository: repositoryOf(intent) ?? stored.imageRepository,
    featureGates: { ...(addsLocalMode && { [LOCAL_MODE]: true }), ...featureGates },
    ...Object.fromEntries(SECTIONS.map((section) => [section, objectAt(settings, section)])),
    etcd:
      localEtcd || externalEtcd ? { ...(release < 14 && readSettings(stored).etcd), ...etcd } : stored.etcd,
    ...(release >= 11 && {
      certificateValidityPeriod: certificateDays ? `${certificateDays * 24}h0m0s` : undefined,
    }),
    // An older release has no such field, so a control plane that sets it is not run by one.
    ...((release >= 12 || encryptionAlgorithm) && { encryptionAlgorithm }),
  };
}

/** ClusterConfiguration as the controller leaves it at the start of a rollout. Unchanged, it is `stored` itself. */
export function configurationAfter(
  stored: JsonObject | undefined,
  intent: Intent,
): JsonObject | ReconcileFailure {
  if (!stored) {
    return new ReconcileFailure(
      'kubeadm-config is missing or holds no ClusterConfiguration. Restore it from a backup.',
    );
  }
  if (intent.minor < 15) return new ReconcileFailure('Cluster API cannot configure Kubernetes before 1.15.');
  const api = kubeadmApiFor(intent);
  if (intent.release >= 11 && [api, stored.apiVersion].includes(V1BETA2)) {
    return new ReconcileFailure(
      `Cluster API 1.11 and later cannot handle ${V1BETA2}. Convert kubeadm-config with "kubeadm config migrate".`,
    );
  }
  const inTargetApi = (document: JsonObject) => withoutEmptySections(inKubeadmApi(api, document));
  const next = inTargetApi({ ...stored, ...settingsOf(stored, intent), kubernetesVersion: intent.version });
  return sameJson(next, inTargetApi(stored)) ? stored : next;
}

const KEPT_BY_EVERY_RELEASE = [
  ...SECTIONS,
  ...['apiVersion', 'kind', 'etcd', 'dns', 'networking', 'featureGates', 'kubernetesVersion'],
  ...['controlPlaneEndpoint', 'certificatesDir', 'imageRepository', 'clusterName'],
];

/** Cluster API drops these fields before 1.11. The values are kubeadm's defaults, so losing them changes nothing. */
const KEPT_SINCE_1_11: JsonObject = {
  encryptionAlgorithm: 'RSA-2048',
  certificateValidityPeriod: '8760h0m0s',
  caCertificateValidityPeriod: '87600h0m0s',
};

/** The fields that the controller drops when it writes the document, because its Go types lack them. */
export function fieldsErased(stored: JsonObject, { release }: Intent): string[] {
  const isLost = ([field, value]: [string, Json | undefined]) =>
    field in KEPT_SINCE_1_11
      ? release <= 10 && value !== KEPT_SINCE_1_11[field]
      : !KEPT_BY_EVERY_RELEASE.includes(field);
  const repeats = (path: string) => {
    const list = objectsAt(stored, path);
    return release <= 10 && list.length > Object.keys(argumentMap(list)).length;
  };
  return [
    ...Object.entries(withoutEmptySections(stored))
      .filter(isLost)
      .map(([field]) => field),
    ...(readSettings(stored).isDnsDisabled ? ['dns.disabled'] : []),
    ...ARGUMENT_FIELDS.filter(repeats).map((path) => `the repeats in ${path}`),
  ];
}
