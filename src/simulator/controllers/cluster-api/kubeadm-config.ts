import type { KubeObject } from '../../../kube/objects.js';
import { withoutMembers } from '../../../support/fields.js';
import { isObject, type Json, type JsonObject, objectAt, sameJson, textAt } from '../../../support/json.js';
import { generationOf } from '../../upstream.js';

// Follows `matchesKubeadmConfig` in Cluster API's controlplane/kubeadm/internal/filters.go, v1.13.4.

/** Stands in for a control-plane Machine's KubeadmConfig. */
export interface KubeadmConfig {
  /** The control plane's settings when the Machine was built. */
  settings: JsonObject;
  /** It ran `kubeadm init`, and the others `kubeadm join`. */
  isFounder: boolean;
}

const NOT_COMPARED =
  /^clusterConfiguration\.(dns|controlPlaneEndpoint)$|\.(discovery|controlPlaneComponentHealthCheckSeconds)$/;

function isIgnored(value: Json, path: string): boolean {
  const isEmpty = sameJson(value, {}) || (sameJson(value, []) && !path.endsWith('.taints'));
  return isEmpty || NOT_COMPARED.test(path) || (path === 'format' && value === 'cloud-config');
}

/** The kubeadm settings that count. Lists are compared in order, arguments too. */
export function settingsOf(controlPlane: KubeObject): JsonObject {
  return withoutMembers(objectAt(controlPlane, 'spec.kubeadmConfigSpec') ?? {}, isIgnored);
}

export function matchesControlPlane(
  { settings, isFounder }: KubeadmConfig,
  controlPlane: KubeObject,
): boolean {
  const { initConfiguration: init, joinConfiguration: join, ...shared } = settings;
  const {
    initConfiguration: nextInit,
    joinConfiguration: nextJoin,
    ...nextShared
  } = settingsOf(controlPlane);
  if (!sameJson(shared, nextShared)) return false;
  if (!isFounder) return sameJson(join, nextJoin);
  // Controllers of the older generation compare the founder with `initConfiguration` alone.
  const mayMatchJoin = generationOf(controlPlane) === 'v1beta2';
  return sameJson(init, nextInit) || (mayMatchJoin && sameJson(asJoin(init, nextJoin), nextJoin ?? {}));
}

function asJoin(init: Json | undefined, join: Json | undefined): JsonObject {
  const { timeouts, patches, skipPhases, nodeRegistration, localAPIEndpoint } = isObject(init) ? init : {};
  const caCertPath = textAt(join, 'caCertPath');
  const controlPlane = localAPIEndpoint && { localAPIEndpoint };
  return { timeouts, patches, skipPhases, nodeRegistration, controlPlane, caCertPath };
}
