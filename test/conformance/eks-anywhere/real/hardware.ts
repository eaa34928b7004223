// Stands in for Tinkerbell, Rufio and the servers, and for the kubelet that runs an in-place upgrader.
import { Kind, TinkerbellKind } from '../../../../src/kube/kinds.js';
import { conditionOf, type KubeObject, refTo } from '../../../../src/kube/objects.js';
import type { StandIn } from '../../real/stand-in.js';
import type { WorkloadCluster } from '../../real/workload/cluster.js';

const statusPatch = (object: KubeObject, status) =>
  ({ verb: 'patch', ref: refTo(object), patch: { status }, subresource: 'status' }) as const;

export const hardware: StandIn = ({ api, mirror, faults, log }) => {
  /** By uid, the Workflows that have begun to write a disk. */
  const begun = new Set<string>();

  const answers = (bmc: string) =>
    !mirror
      .all(TinkerbellKind.hardware)
      .some(({ metadata, spec }) => spec.bmcRef?.name === bmc && faults.deadBmcs.has(metadata.name));

  async function run(workflow: KubeObject): Promise<void> {
    const { uid, name } = workflow.metadata;
    const host = workflow.spec.hardwareRef;
    const machine = mirror.all(Kind.machine).find(({ spec }) => spec.infrastructureRef.name === name);
    if (!machine || workflow.status?.state === 'SUCCESS' || faults.deadBmcs.has(host)) return;
    if (!begun.has(uid)) log.record(Date.now(), 'wiped', machine, host);
    await api.write(statusPatch(workflow, { state: begun.has(uid) ? 'SUCCESS' : 'RUNNING' }));
    begun.add(uid);
  }

  return async () => {
    for (const bmc of mirror.all(TinkerbellKind.bmc)) {
      const status = answers(bmc.metadata.name) ? 'True' : 'False';
      if (conditionOf(bmc, 'Contactable')?.status !== status)
        await api.write(statusPatch(bmc, { conditions: [{ type: 'Contactable', status }] }));
    }
    for (const job of mirror.all(TinkerbellKind.bmcJob).filter(({ status }) => !status?.conditions)) {
      const type = answers(job.spec.machineRef.name) ? 'Completed' : 'Failed';
      await api.write(statusPatch(job, { conditions: [{ type, status: 'True' }] }));
    }
    for (const workflow of mirror.all(TinkerbellKind.workflow)) await run(workflow);
  };
};

/** Each container of an upgrader's pod ends well, and the kubelet then has the version of the pod's image. */
export const upgraders =
  (workloads: Map<string, WorkloadCluster>): StandIn =>
  () =>
  async () => {
    const ended = (containers = []) =>
      containers.map(({ name }) => ({ name, state: { terminated: { exitCode: 0 } } }));
    for (const { store } of workloads.values()) {
      for (const pod of store.objects(Kind.pod).filter(({ status }) => !status?.phase)) {
        const { nodeName, initContainers, containers } = pod.spec;
        const node = await store.get({ ...Kind.node, name: nodeName });
        await store.write(
          statusPatch(node, { nodeInfo: { kubeletVersion: containers[0].image.split(':')[1] } }),
        );
        const statuses = {
          initContainerStatuses: ended(initContainers),
          containerStatuses: ended(containers),
        };
        await store.write(statusPatch(pod, { phase: 'Succeeded', ...statuses }));
      }
    }
  };
