// Stands in for Tinkerbell, Rufio and the servers, and for the kubelet that runs an in-place upgrader.

import { EKSA_NAMESPACE, EksaKind, Kind, TinkerbellKind } from '../../../../src/kube/kinds.js';
import { conditionOf, type KubeObject, refTo } from '../../../../src/kube/objects.js';
import { hostOf } from '../../../../src/simulator/controllers/cluster-api/machines.js';
import type { StandIn } from '../../real/stand-in.js';
import type { WorkloadCluster } from '../../real/workload/cluster.js';

const statusPatch = (object: KubeObject, status) =>
  ({ verb: 'patch', ref: refTo(object), patch: { status }, subresource: 'status' }) as const;

export const hardware: StandIn = ({ api, mirror, log }) => {
  /** By uid, the Workflows that have begun to write a disk. */
  const begun = new Set<string>();

  async function run(workflow: KubeObject): Promise<void> {
    const { uid, name } = workflow.metadata;
    const host = workflow.spec.hardwareRef;
    const machine = mirror.all(Kind.machine).find(({ spec }) => spec.infrastructureRef.name === name);
    if (!machine || workflow.status?.state === 'SUCCESS') return;
    if (!begun.has(uid)) log.record(Date.now(), 'wiped', machine, host);
    await api.write(statusPatch(workflow, { state: begun.has(uid) ? 'SUCCESS' : 'RUNNING' }));
    begun.add(uid);
  }

  return async () => {
    const report = (object: KubeObject, type: string) =>
      api.write(statusPatch(object, { conditions: [{ type, status: 'True' }] }));
    for (const bmc of mirror.all(TinkerbellKind.bmc))
      if (!conditionOf(bmc, 'Contactable')) await report(bmc, 'Contactable');
    for (const job of mirror.all(TinkerbellKind.bmcJob))
      if (!job.status?.conditions) await report(job, 'Completed');
    for (const workflow of mirror.all(TinkerbellKind.workflow)) await run(workflow);
  };
};

const UPGRADER_CONTAINERS = [
  'components-copier',
  ...['containerd', 'cni-plugins', 'kubeadm', 'kubelet-kubectl'].map((part) => `${part}-upgrader`),
  'post-upgrade-status',
];

/** Each container of an upgrader's pod ends well, and the kubelet then has the version that was asked for. */
export const upgraders =
  (workloads: Map<string, WorkloadCluster>): StandIn =>
  ({ api, mirror }) =>
  async () => {
    const containerStatuses = UPGRADER_CONTAINERS.map((name) => ({
      name,
      state: { terminated: { exitCode: 0 } },
    }));
    for (const machine of mirror.all(Kind.machine)) {
      const store = workloads.get(machine.spec.clusterName)?.store;
      const named = (name: string) => ({ namespace: EKSA_NAMESPACE, name: `${name}-node-upgrader` });
      const pod = await store?.get({ ...Kind.pod, ...named(hostOf(machine)) });
      if (!pod || pod.status?.phase) continue;
      const upgrade = await api.get({
        ...EksaKind.cluster,
        kind: 'NodeUpgrade',
        ...named(machine.metadata.name),
      });
      const node = await store.get({ ...Kind.node, name: hostOf(machine) });
      await store.write(statusPatch(node, { nodeInfo: { kubeletVersion: upgrade.spec.kubernetesVersion } }));
      // The workload's API keeps nothing of a pod but its name.
      await store.write({
        verb: 'patch',
        ref: refTo(pod),
        patch: { spec: { nodeName: node.metadata.name } },
      });
      await store.write(statusPatch(pod, { phase: 'Succeeded', containerStatuses }));
    }
  };
