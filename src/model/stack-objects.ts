import { hardwareView } from '../api/tinkerbell.js';
import { text, view } from '../api/view.js';
import { EksaKind, TinkerbellKind } from '../kube/kinds.js';
import type { KubeObject, ObjectRef } from '../kube/objects.js';
import { type JsonObject, objectAt } from '../support/json.js';
import type { Objects } from './objects.js';

const stackClusterView = view({
  datacenterKind: text('spec.datacenterRef.kind'),
  datacenter: text('spec.datacenterRef.name'),
  managedBy: text('spec.managementCluster.name'),
});

/** Whether this EKS Anywhere Cluster manages itself on Tinkerbell, and so runs the stack. */
export function runsStack(cluster: KubeObject): boolean {
  const { datacenterKind, managedBy = cluster.metadata.name } = stackClusterView.read(cluster);
  return datacenterKind === EksaKind.datacenterConfig.kind && managedBy === cluster.metadata.name;
}

export const managerIn = (objects: Objects) => objects.ofType(EksaKind.cluster).find(runsStack);

export function datacenterOf(cluster: KubeObject): ObjectRef {
  const { datacenter: name = '' } = stackClusterView.read(cluster);
  return { ...EksaKind.datacenterConfig, namespace: cluster.metadata.namespace, name };
}

/** What a BaseboardManagement and the Machine that succeeds it have in common. */
export function connectionOf(bmc: KubeObject): JsonObject {
  const { host, port, authSecretRef, insecureTLS } = objectAt(bmc, 'spec.connection') ?? {};
  return { host, port, authSecretRef, insecureTLS };
}

export function needsRepointing(hardware: KubeObject): boolean {
  const { bmcName, bmcKind } = hardwareView.read(hardware);
  return bmcName !== undefined && bmcKind !== TinkerbellKind.bmc.kind;
}
