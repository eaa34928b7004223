import { stringify } from 'yaml';
import { groupsOf } from '../../src/model/cluster.js';
import { readFleet } from '../../src/model/fleet.js';
import { applyMergePatch } from '../../src/support/json.js';
import { filesOf, hostsOf } from '../support/fleet-files.js';
import { planOn } from '../support/operator.js';
import { memoryWorld } from '../support/world.js';

const INFRASTRUCTURE = 'infrastructure.cluster.x-k8s.io/v1beta1';
const template = { apiVersion: INFRASTRUCTURE, kind: 'TinkerbellMachineTemplate', name: 'cp' };
const rolling = { type: 'RollingUpdate', rollingUpdate: { maxSurge: 1 } };
const rke2 = { kind: 'RKE2ControlPlane', bootstrap: 'RKE2ConfigTemplate', suffix: '+rke2r1' };
const k3s = { kind: 'KThreesControlPlane', bootstrap: 'KThreesConfigTemplate', suffix: '+k3s1' };
const k0s = {
  kind: 'K0sControlPlane',
  bootstrap: 'K0sWorkerConfigTemplate',
  suffix: '+k0s.0',
  spec: { machineTemplate: { infrastructureRef: template }, k0sConfigSpec: { args: ['--enable-worker'] } },
  setting: { k0sConfigSpec: { downloadURL: 'https://mirror.example.com/k0s' } },
};

/** Each has a `setting` whose change replaces its machines, if it has any. */
export const PLANES = {
  rke2: {
    ...rke2,
    api: 'v1beta2',
    spec: {
      rolloutStrategy: rolling,
      machineTemplate: {
        spec: {
          infrastructureRef: { apiGroup: 'infrastructure.cluster.x-k8s.io', kind: template.kind, name: 'cp' },
        },
      },
    },
    setting: { serverConfig: { cni: 'cilium' } },
  },
  'rke2 v1beta1': {
    ...rke2,
    api: 'v1beta1',
    spec: { rolloutStrategy: rolling, machineTemplate: { infrastructureRef: template } },
    setting: { preRKE2Commands: ['modprobe nvme'] },
  },
  k3s: {
    ...k3s,
    api: 'v1beta2',
    spec: { machineTemplate: { infrastructureRef: template } },
    setting: { kthreesConfigSpec: { preK3sCommands: ['modprobe nvme'] } },
  },
  'k3s v1beta1': {
    ...k3s,
    api: 'v1beta1',
    spec: { infrastructureTemplate: template },
    setting: { kthreesConfigSpec: { agentConfig: { nodeLabels: ['tier=one'] } } },
  },
  talos: {
    kind: 'TalosControlPlane',
    bootstrap: 'TalosConfigTemplate',
    workers: { generateType: 'worker' },
    suffix: '',
    api: 'v1alpha3',
    spec: {
      rolloutStrategy: rolling,
      infrastructureTemplate: template,
      controlPlaneConfig: { controlplane: { generateType: 'controlplane' } },
    },
    setting: {
      controlPlaneConfig: { controlplane: { strategicPatches: ['machine: {install: {wipe: true}}'] } },
    },
  },
  k0s: { ...k0s, api: 'v1beta2' },
  'k0s v1beta1': { ...k0s, api: 'v1beta1' },
  kamaji: {
    kind: 'KamajiControlPlane',
    bootstrap: 'KubeadmConfigTemplate',
    workers: { format: 'cloud-config' },
    suffix: '',
    api: 'v1alpha2',
    spec: {},
  },
  k0smotron: { ...k0s, kind: 'K0smotronControlPlane', api: 'v1beta2', spec: {} },
};

export const NEXT = 'v1.34.2';

/** The same cluster, made by a class. `patches` and `variables` go into the class, and `values` into the topology. */
function asClass([cluster, group, infrastructure, controlPlane, ...templates], { values, ...ofClass }) {
  const [config, web, cp] = templates;
  const { version, replicas, machineTemplate: _generated, ...settings } = controlPlane.spec;
  const templateOf = (object, spec) => ({
    ...object,
    kind: `${object.kind}Template`,
    spec: { template: { spec } },
  });
  const [ofCluster, ofPlane] = [templateOf(infrastructure, {}), templateOf(controlPlane, settings)];
  const ref = ({ apiVersion, kind, metadata }) => ({ ref: { apiVersion, kind, name: metadata.name } });
  const spec = {
    infrastructure: ref(ofCluster),
    controlPlane: { ...ref(ofPlane), machineInfrastructure: cp && ref(cp) },
    workers: {
      machineDeployments: [{ class: 'web', template: { bootstrap: ref(config), infrastructure: ref(web) } }],
    },
    ...ofClass,
  };
  const topology = {
    class: 'edge',
    version,
    controlPlane: { replicas },
    workers: { machineDeployments: [{ name: 'web', class: 'web', replicas: group.spec.replicas }] },
    variables: values,
  };
  const { controlPlaneEndpoint } = cluster.spec;
  return [
    { ...cluster, kind: 'ClusterClass', spec },
    { ...cluster, spec: { controlPlaneEndpoint, topology } },
    ...[ofCluster, ofPlane, ...templates],
  ];
}

/** The files of a cluster with one worker, and one spare for each group. `spec` is merged into the control plane's. */
export function filesFor(
  name,
  { version = 'v1.33.5', spec = {}, image = '22.04', bootstrap = {}, labels, classed } = {},
) {
  const plane = PLANES[name];
  const document = (apiVersion, kind, name, spec) => ({
    apiVersion,
    kind,
    metadata: { name, namespace: 'metal', labels },
    spec,
  });
  const refTo = ({ apiVersion, kind, metadata }) => ({ apiVersion, kind, name: metadata.name });
  const machines = (type, imageLookupOSVersion) =>
    document(INFRASTRUCTURE, template.kind, type, {
      template: {
        spec: {
          imageLookupOSVersion,
          hardwareAffinity: { required: [{ labelSelector: { matchLabels: { type } } }] },
        },
      },
    });
  const own = { version: version + plane.suffix, replicas: 3, ...plane.spec };
  const controlPlane = document(
    `controlplane.cluster.x-k8s.io/${plane.api}`,
    plane.kind,
    'edge',
    applyMergePatch(own, spec),
  );
  const config = document(
    `bootstrap.cluster.x-k8s.io/${name === 'kamaji' ? 'v1beta2' : plane.api}`,
    plane.bootstrap,
    'web',
    {
      template: { spec: { ...plane.workers, ...bootstrap } },
    },
  );
  const [infrastructure, web] = [
    document(INFRASTRUCTURE, 'TinkerbellCluster', 'edge', {}),
    machines('web', '22.04'),
  ];
  const documents = [
    document('cluster.x-k8s.io/v1beta1', 'Cluster', 'edge', {
      controlPlaneEndpoint: { host: '192.0.2.10', port: 6443 },
      controlPlaneRef: refTo(controlPlane),
      infrastructureRef: refTo(infrastructure),
    }),
    document('cluster.x-k8s.io/v1beta1', 'MachineDeployment', 'web', {
      clusterName: 'edge',
      replicas: 1,
      selector: { matchLabels: { pool: 'web' } },
      template: {
        metadata: { labels: { pool: 'web' } },
        spec: {
          clusterName: 'edge',
          version: own.version,
          bootstrap: { configRef: refTo(config) },
          infrastructureRef: refTo(web),
        },
      },
    }),
    ...[
      infrastructure,
      controlPlane,
      config,
      web,
      ...(['kamaji', 'k0smotron'].includes(name) ? [] : [machines('cp', image)]),
    ],
  ];
  const text = (classed ? asClass(documents, classed) : documents).map((each) =>
    stringify(each, { version: '1.1', aliasDuplicateObjects: false }),
  );
  // Tinkerbell cannot back a class.
  if (classed) return [{ file: 'edge.yaml', text: text.join('---\n').replaceAll('Tinkerbell', 'Docker') }];
  return [
    { file: 'edge.yaml', text: text.join('---\n') },
    ...filesOf({ clusters: [], hosts: hostsOf({ cp: 4, web: 2 }) }),
  ];
}

/** A running cluster made from `both`, and the plan that adds `change` to that. */
export async function scene(name, change = {}, { objects, ...both } = {}) {
  const clusterApi = name.endsWith('v1beta1') ? 'v1beta1' : 'v1beta2';
  const world = await memoryWorld({ files: filesFor(name, both), objects, minutesPerHost: 2, clusterApi });
  const files = filesFor(name, { ...both, ...change, spec: { ...both.spec, ...change.spec } });
  const planned = await planOn(world, files);
  const groups = () => groupsOf(readFleet(world.api.objects()).clusters.get('metal/edge'));
  return {
    ...planned,
    world,
    files,
    groups,
    controlPlane: () => groups()[0],
    codes: (severity) =>
      planned.plan.findings.filter((each) => each.severity === severity).map(({ code }) => code),
    rollout: planned.plan.steps.find(
      ({ kind, role }) => kind === 'nodes.rollout' && role === 'control-plane',
    ),
    record: () => world.log.groups.get('metal/edge'),
  };
}
