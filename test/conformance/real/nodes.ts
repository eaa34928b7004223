// Stands in for what runs on a host once it has its image.
import { Kind, KubeadmKind } from '../../../src/kube/kinds.js';
import { Label } from '../../../src/kube/names.js';
import type { KubeObject } from '../../../src/kube/objects.js';
import {
  hostOf,
  isControlPlaneMachine,
  isDeleting,
} from '../../../src/simulator/controllers/cluster-api/machines.js';
import { infrastructureOf } from '../../../src/simulator/upstream.js';
import { VERSION_TO_RUN } from './pools.js';
import type { Room, StandIn } from './stand-in.js';
import { type Readiness, WorkloadCluster } from './workload/cluster.js';

const CONFIG = { group: KubeadmKind.bootstrapTemplate.group, kind: 'KubeadmConfig' };

/** Cluster API takes these as the user's own. The kubeconfig leads it to the stand-in, and the rest spare it making keys. */
async function giveSecrets({ metadata }: KubeObject, kubeconfig: string, { api, certificate }: Room) {
  const pair = { 'tls.crt': certificate.cert, 'tls.key': certificate.key };
  const secrets = { kubeconfig: { value: kubeconfig }, ca: pair, etcd: pair, proxy: pair, sa: pair };
  const labels = { [Label.cluster]: metadata.name };
  for (const [purpose, stringData] of Object.entries(secrets)) {
    const named = { namespace: metadata.namespace, name: `${metadata.name}-${purpose}`, labels };
    await api.write({
      verb: 'apply',
      object: { apiVersion: 'v1', kind: 'Secret', metadata: named, stringData },
    });
  }
}

/** `workloads` is filled in by cluster name, for whoever else needs to reach them. */
export const nodes =
  (workloads = new Map<string, WorkloadCluster>()): StandIn =>
  (room) => {
    const { api, mirror, faults, certificate, signal } = room;
    /** By uid, the host of each Machine that has joined. */
    const joined = new Map<string, string>();

    const hardwareOf = (machine: KubeObject) =>
      mirror.get(infrastructureOf(machine), infrastructureOf(machine).name);
    const runsOneOf = (images: Set<string>, machine: KubeObject) =>
      [...images].some((image) => JSON.stringify(hardwareOf(machine)?.spec)?.includes(image));

    const readinessOf = (machine: KubeObject): Readiness =>
      faults.failedNodes.get(hostOf(machine)) ??
      (runsOneOf(faults.unreadyImages, machine) ? 'False' : 'True');

    async function join(machine: KubeObject, workload: WorkloadCluster): Promise<void> {
      const { namespace, uid } = machine.metadata;
      const { bootstrap, providerID } = machine.spec;
      const version = machine.spec.version || hardwareOf(machine).metadata.annotations[VERSION_TO_RUN];
      const config =
        bootstrap.configRef && (await api.get({ ...CONFIG, namespace, name: bootstrap.configRef.name }));
      const { initConfiguration, joinConfiguration } = config?.spec ?? {};
      const isFirst = workload.store.objects(Kind.configMap).length === 0;
      if (isFirst) {
        const { data } = await api.get({ ...Kind.secret, namespace, name: bootstrap.dataSecretName });
        workload.initialize(Buffer.from(data.value, 'base64').toString());
      }
      const name = hostOf(machine);
      const taints = (isFirst ? initConfiguration : joinConfiguration)?.nodeRegistration?.taints;
      const isControlPlane = isControlPlaneMachine(machine);
      workload.register({ name, providerID, version, isControlPlane, taints }, readinessOf(machine));
      joined.set(uid, name);
    }

    return async () => {
      for (const cluster of mirror
        .all(Kind.cluster)
        .filter(({ metadata }) => !workloads.has(metadata.name))) {
        const workload = new WorkloadCluster(certificate);
        signal.addEventListener('abort', () => workload.close());
        await giveSecrets(cluster, await workload.listen(), room);
        workloads.set(cluster.metadata.name, workload);
      }
      const machines = mirror.all(Kind.machine);
      for (const [uid, host] of joined) {
        if (machines.some(({ metadata }) => metadata.uid === uid)) continue;
        joined.delete(uid);
        faults.failedNodes.delete(host);
      }
      for (const machine of machines) {
        const workload = workloads.get(machine.spec.clusterName);
        // Cluster API copies the provider's id to the Machine once the host is provisioned.
        const boots =
          machine.spec.providerID && !isDeleting(machine) && !runsOneOf(faults.badImages, machine);
        if (joined.has(machine.metadata.uid)) await workload.report(hostOf(machine), readinessOf(machine));
        else if (boots) await join(machine, workload);
      }
    };
  };
