import { type GroupFields, workersView } from '../api/cluster-api.js';
import type { View } from '../api/view.js';
import { Kind } from '../kube/kinds.js';
import { instanceKind, type KubeObject } from '../kube/objects.js';
import { type Json, valueAt } from '../support/json.js';
import { CONTRACT } from './contract.js';
import { k0smotron, kamaji } from './hosted/profile.js';
import { k0s } from './k0s/profile.js';
import { k3s } from './k3s/profile.js';
import { kubeadm } from './kubeadm/profile.js';
import type { ControlPlaneProfile } from './profile.js';
import { rke2 } from './rke2/profile.js';
import { talos } from './talos/profile.js';

const BY_NAME = { kubeadm, rke2, k3s, talos, k0s, kamaji, k0smotron };

export type ProfileName = keyof typeof BY_NAME;
export const PROFILES: readonly ControlPlaneProfile[] = Object.values(BY_NAME);

export const CLEANUP_HOOKS = PROFILES.flatMap(({ cleanupHook }) => cleanupHook ?? []);

export const isComparedConfig = (type: { kind: string } | undefined) =>
  PROFILES.some(({ configKind }) => configKind && configKind.kind === type?.kind);

/** What Cluster API's own examples use. */
export const DEFAULT_PROFILE: ControlPlaneProfile = kubeadm;

/** The profile that has this kind of control plane or bootstrap config, or the template of either. */
export function profileOf(type: { kind: string } | undefined): ControlPlaneProfile | undefined {
  const wanted = type && instanceKind(type);
  return PROFILES.find(({ kind, bootstrapKind }) =>
    [kind, bootstrapKind].some((each) => each && instanceKind(each) === wanted),
  );
}

/** A kind that refit does not know is still read, so that it can be named. Any change to it blocks. */
export const readerOf = (type: { kind: string } | undefined) => profileOf(type) ?? CONTRACT;

/** Of a control plane or a worker group. */
export function groupViewOf(object: { kind: string }): View<GroupFields> {
  return [Kind.machineDeployment, Kind.machineSet, Kind.machinePool].some(({ kind }) => kind === object.kind)
    ? workersView
    : readerOf(object).view;
}

/** What a control plane's machines are configured from. Nothing for a kind that refit does not know. */
export function settingsOf(controlPlane: KubeObject): Json | undefined {
  const { settingsOf, settingsPath } = profileOf(controlPlane) ?? {};
  return settingsOf?.(controlPlane) ?? (settingsPath && valueAt(controlPlane, settingsPath));
}

/** Any other object is returned as it is. */
export function asStoredControlPlane(file: KubeObject): KubeObject {
  return PROFILES.find(({ kind }) => kind.kind === file.kind)?.asStored?.(file) ?? file;
}
