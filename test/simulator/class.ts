const namespace = 'default';
const object = (group: string, kind: string, name: string, spec: object) => ({
  apiVersion: `${group}cluster.x-k8s.io/v1beta2`,
  kind,
  metadata: { name, namespace },
  spec,
});
const template = (group: string, kind: string, name: string, spec: object) =>
  object(group, kind, name, { template: { spec } });
const slot = ({ apiVersion, kind, metadata }) => ({ templateRef: { apiVersion, kind, name: metadata.name } });

export const topologyOf = () => ({
  classRef: { name: 'basic' },
  version: 'v1.33.0',
  controlPlane: { replicas: 1 },
  workers: {
    machineDeployments: [
      { class: 'worker', name: 'a', replicas: 2 },
      { class: 'worker', name: 'b', replicas: 1 },
    ],
  },
});

/** A class on Docker whose variable `image` reaches the workers' machine templates, and a cluster `shop` of it. */
export function classObjects(topology = {}) {
  const kubeadm = { preKubeadmCommands: ['date'] };
  const infrastructure = template('infrastructure.', 'DockerClusterTemplate', 'basic', {});
  const controlPlane = template('controlplane.', 'KubeadmControlPlaneTemplate', 'basic', {
    kubeadmConfigSpec: kubeadm,
  });
  const machine = template('infrastructure.', 'DockerMachineTemplate', 'machine', {});
  const pool = template('infrastructure.', 'DockerMachinePoolTemplate', 'pool', {});
  const bootstrap = template('bootstrap.', 'KubeadmConfigTemplate', 'worker', kubeadm);
  const definition = {
    selector: {
      apiVersion: machine.apiVersion,
      kind: machine.kind,
      matchResources: { machineDeploymentClass: { names: ['worker'] } },
    },
    jsonPatches: [
      {
        op: 'add',
        path: '/spec/template/spec/customImage',
        valueFrom: { template: '{{ .image }}:{{ .builtin.machineDeployment.version }}' },
      },
    ],
  };
  const clusterClass = object('', 'ClusterClass', 'basic', {
    infrastructure: slot(infrastructure),
    controlPlane: { ...slot(controlPlane), machineInfrastructure: slot(machine) },
    workers: {
      machineDeployments: [{ class: 'worker', bootstrap: slot(bootstrap), infrastructure: slot(machine) }],
      machinePools: [{ class: 'pooled', bootstrap: slot(bootstrap), infrastructure: slot(pool) }],
    },
    variables: [
      { name: 'image', required: true, schema: { openAPIV3Schema: { type: 'string', default: 'old' } } },
    ],
    patches: [{ name: 'image', definitions: [definition] }],
  });
  const cluster = object('', 'Cluster', 'shop', { topology: { ...topologyOf(), ...topology } });
  return [infrastructure, controlPlane, machine, pool, bootstrap, clusterClass, cluster];
}
