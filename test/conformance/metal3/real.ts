// Metal3's provider, and the bare-metal operator in its test mode, which needs no Ironic and no hardware.
import { Kind, Metal3Kind } from '../../../src/kube/kinds.js';
import { isType, type KubeObject, refTo } from '../../../src/kube/objects.js';
import { cleans, stateOf } from '../../../src/simulator/controllers/metal3/host.js';
import type { Backend } from '../backend.js';
import { realClusterApi } from '../real/backend.js';
import {
  clusterApiManagers,
  homeWith,
  type ManagementCluster,
  type Manager,
  startManagers,
} from '../real/managers.js';
import { nodes } from '../real/nodes.js';
import type { StandIn } from '../real/stand-in.js';
import type { WorkloadCluster } from '../real/workload/cluster.js';

const operator: Manager = {
  name: 'baremetal-operator',
  flags: ({ webhookPort, healthAddress }) => [
    '--test-mode',
    `--webhook-port=${webhookPort}`,
    `--health-addr=${healthAddress}`,
    '--metrics-addr=0',
  ],
  prepare: async (_api, certificates) => ({ TMPDIR: homeWith(certificates, 'baremetal-operator') }),
};

const provider: Manager = {
  name: 'metal3',
  flags: ({ webhookPort, healthAddress, certificates }) => [
    `--webhook-port=${webhookPort}`,
    `--webhook-cert-dir=${certificates}`,
    `--health-addr=${healthAddress}`,
    '--diagnostics-address=0',
    '--skip-crd-migration-phases=StorageVersionMigration',
    '--skip-crd-migration-phases=CleanupManagedFields',
  ],
  // Between 1.12 and 1.13 it stores v1beta2, with the status of the older contract. Cluster API must write that version
  // too: when it wrote v1beta1, Metal3Machines lost the annotations that name their template.
  async prepare(api) {
    const labels = { 'cluster.x-k8s.io/v1beta1': 'v1beta2', 'cluster.x-k8s.io/v1beta2': null };
    const patch = { metadata: { labels } };
    for (const crd of await api.list(Kind.crd))
      if (crd.spec.names.kind.startsWith('Metal3'))
        await api.write({ verb: 'patch', ref: refTo(crd), patch });
    return {};
  },
};

export const startMetal3 = () => startManagers([...clusterApiManagers(), operator, provider]);

/** Stands in for the servers: notes what Ironic would erase or write, and gives each installed host a Node. */
const servers =
  (workloads: Map<string, WorkloadCluster>): StandIn =>
  ({ mirror, log }) => {
    const machineOn = ({ spec: { consumerRef } }: KubeObject) =>
      mirror.all(Kind.machine).find(({ spec }) => spec.infrastructureRef.name === consumerRef?.name);

    mirror.on('change', (before, host) => {
      if (!host || !isType(host, Metal3Kind.host) || stateOf(host) === (before && stateOf(before))) return;
      if (stateOf(host) === 'provisioning' || (stateOf(host) === 'deprovisioning' && cleans(host)))
        log.record(Date.now(), 'wiped', machineOn(host) ?? host, host.metadata.name);
    });

    // The provider finds a host's Node by this label. It gives out the provider id, and `nodes` then does the rest.
    return async () => {
      for (const host of mirror.all(Metal3Kind.host)) {
        const { name, uid } = host.metadata;
        const machine = machineOn(host);
        if (!machine || machine.spec.providerID || !host.spec.image) continue;
        const { store } = workloads.get(machine.spec.clusterName);
        const metadata = { name, labels: { 'metal3.io/uuid': uid } };
        if (!(await store.get({ ...Kind.node, name })))
          store.load([{ apiVersion: 'v1', kind: 'Node', metadata, spec: {} }]);
      }
    };
  };

/** The test mode keeps one image for all hosts, so an install and a release can undo each other. Scenarios take turns. */
export function realMetal3(management: () => ManagementCluster): Backend {
  const backend = realClusterApi(management, {
    kinds: [Metal3Kind.host, Metal3Kind.machine],
    standIns() {
      const workloads = new Map<string, WorkloadCluster>();
      return [nodes(workloads), servers(workloads)];
    },
  });
  return { ...backend, takesTurns: true };
}
