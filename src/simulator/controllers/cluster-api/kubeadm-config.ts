// Mirrors `controlplane/kubeadm/internal/filters.go` in Cluster API.
import type { KubeObject } from '../../../kube/objects.js';
import { withoutMembers } from '../../../support/fields.js';
import { isObject, type Json, type JsonObject, objectAt, sameJson, textAt } from '../../../support/json.js';
import { minorNumberOf } from '../../../support/version.js';
import { generationOf, versionOf } from '../../upstream.js';

/** Stands in for a control-plane Machine's KubeadmConfig. */
export interface KubeadmConfig {
  /** The control plane's settings when the Machine was built. */
  settings: JsonObject;
  /** It ran `kubeadm init`. The others ran `kubeadm join`. */
  ranInit: boolean;
}

const NOT_COMPARED =
  /^clusterConfiguration\.(dns|controlPlaneEndpoint)$|\.(discovery|controlPlaneComponentHealthCheckSeconds)$/;

const LOCAL_MODE = 'clusterConfiguration.featureGates.ControlPlaneKubeletLocalMode';

function isIgnored(value: Json, path: string): boolean {
  const isEmpty = sameJson(value, {}) || (sameJson(value, []) && !path.endsWith('.taints'));
  return isEmpty || NOT_COMPARED.test(path) || (path === 'format' && value === 'cloud-config');
}

/** The kubeadm settings that count. Lists are compared in order, arguments too. */
export function settingsOf(controlPlane: KubeObject): JsonObject {
  // The newer controllers add this gate to both sides. See `DefaultFeatureGates`.
  const minor = minorNumberOf(versionOf(controlPlane));
  const addsGate = generationOf(controlPlane) === 'v1beta2' && minor >= 31 && minor <= 35;
  return withoutMembers(
    objectAt(controlPlane, 'spec.kubeadmConfigSpec') ?? {},
    (value, path) => isIgnored(value, path) || (addsGate && value === true && path === LOCAL_MODE),
  );
}

/** See `matchesKubeadmConfig`. */
export function matchesControlPlane(config: KubeadmConfig | undefined, controlPlane: KubeObject): boolean {
  if (!config) return false;
  const { settings, ranInit } = config;
  const { initConfiguration: init, joinConfiguration: join, ...shared } = settings;
  const next = settingsOf(controlPlane);
  const { initConfiguration: nextInit, joinConfiguration: nextJoin, ...nextShared } = next;
  if (!sameJson(shared, nextShared)) return false;
  if (!ranInit) return sameJson(join, nextJoin);
  // Controllers of the older generation compare that Machine with `initConfiguration` alone.
  const mayMatchJoin = generationOf(controlPlane) === 'v1beta2';
  return sameJson(init, nextInit) || (mayMatchJoin && sameJson(asJoin(init, nextJoin), nextJoin ?? {}));
}

function asJoin(init: Json | undefined, join: Json | undefined): JsonObject {
  const { timeouts, patches, skipPhases, nodeRegistration, localAPIEndpoint } = isObject(init) ? init : {};
  const caCertPath = textAt(join, 'caCertPath');
  const controlPlane = localAPIEndpoint && { localAPIEndpoint };
  return { timeouts, patches, skipPhases, nodeRegistration, controlPlane, caCertPath };
}
