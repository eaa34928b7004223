import { type GroupFields, workersView } from '../api/cluster-api.js';
import type { View } from '../api/view.js';
import { Kind } from '../kube/kinds.js';
import { instanceKind } from '../kube/objects.js';
import { CONTRACT } from './contract.js';
import { kubeadm } from './kubeadm/profile.js';
import type { ControlPlaneProfile } from './profile.js';

const BY_NAME = { kubeadm };

export type ProfileName = keyof typeof BY_NAME;
export const PROFILES: readonly ControlPlaneProfile[] = Object.values(BY_NAME);

/** What Cluster API's own examples use. */
export const DEFAULT_PROFILE: ControlPlaneProfile = kubeadm;

/** The profile that has this kind of control plane or bootstrap config, or the template of either. */
export function profileOf(type: { kind: string } | undefined): ControlPlaneProfile | undefined {
  const wanted = type && instanceKind(type);
  return PROFILES.find(({ kind, bootstrapKind }) =>
    [kind, bootstrapKind].map(instanceKind).some((each) => each === wanted),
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
