// Edits that several scenarios make. Their paths are v1beta2's.
import type { Json } from '../../../src/support/json.js';
import { type Edit, edited, within } from '../files.js';
import { args } from './starts.js';

type Values = Record<string, Json | undefined>;

const under = (target: string, prefix: string) => (values: Values) => ({
  [target]: within(prefix, values),
});

export const controlPlane = under('KubeadmControlPlane', 'spec');
export const kubeadm = under('KubeadmControlPlane', 'spec.kubeadmConfigSpec');
export const web = under('MachineDeployment/web', 'spec');
export const webMachines = under('MachineDeployment/web', 'spec.template.spec');
export const bootstrap = under('KubeadmConfigTemplate', 'spec.template.spec');
export const theTopology = under('Cluster', 'spec.topology');
export const theClass = under('ClusterClass/standard', 'spec');
export const workerClass = under('ClusterClass/standard', 'spec.workers.machineDeployments.0');
export const entry = (index: number, values: Values) =>
  under('Cluster', `spec.topology.workers.machineDeployments.${index}`)(values);

export const API_ARGS = 'clusterConfiguration.apiServer.extraArgs';
export const KUBELET_ARGS = 'joinConfiguration.nodeRegistration.kubeletExtraArgs';
export const reorderedApiArgs = { [API_ARGS]: args({ profiling: 'false', 'audit-log-maxage': '30' }) };
export const reorderedKubeletArgs = { [KUBELET_ARGS]: args({ v: '2', 'max-pods': '110' }) };

export const image = (template: string, version: string) =>
  under(`TinkerbellMachineTemplate/${template}`, 'spec.template.spec')({ imageLookupOSVersion: version });

/** Of a class's machine template. */
export const nodeImage = (template: string, customImage: string) =>
  under(`DockerMachineTemplate/${template}`, 'spec.template.spec')({ customImage });

export const upgrade = (version: string): Edit => [controlPlane({ version }), webMachines({ version })];

export const strategy = (maxSurge: number, maxUnavailable?: number) => ({
  'rollout.strategy': { type: 'RollingUpdate', rollingUpdate: { maxSurge, maxUnavailable } },
});

/** Adds a copy of `Kind/name` under a new name. */
export const copy =
  (target: string, name: string): Edit =>
  (files) => {
    const original = files.objects.find(({ kind, metadata }) => `${kind}/${metadata.name}` === target);
    const at = files.objects.indexOf(original) + 1;
    return {
      ...files,
      objects: files.objects.toSpliced(at, 0, { ...original, metadata: { ...original.metadata, name } }),
    };
  };

/** An edit that needs a time, so many seconds from now. */
export const atTime =
  (seconds: number, edit: (time: string) => Edit): Edit =>
  (files, now) =>
    edited(files, edit(new Date(now + seconds * 1000).toISOString().replace(/\.\d+/, '')));

export const healthCheck = (name: string, matchLabels: Record<string, string>): Edit => ({
  [`MachineHealthCheck/${name}`]: {
    apiVersion: 'cluster.x-k8s.io/v1beta2',
    kind: 'MachineHealthCheck',
    metadata: { name },
    spec: {
      clusterName: 'edge',
      selector: { matchLabels },
      checks: {
        unhealthyNodeConditions: ['False', 'Unknown'].map((status) => ({
          type: 'Ready',
          status,
          timeoutSeconds: 5,
        })),
      },
    },
  },
});

const FOR_WORKERS = { machineDeploymentClass: { names: ['general'] } };
const PATCH_TARGETS = {
  bootstrap: ['KubeadmConfigTemplate', FOR_WORKERS],
  machines: ['DockerMachineTemplate', FOR_WORKERS],
  controlPlane: ['KubeadmControlPlaneTemplate', { controlPlane: true }],
} as const;

/** Makes this the class's only patch. Its path is under `/spec/template/spec`, and it adds unless it says otherwise. */
export const patch =
  (target: keyof typeof PATCH_TARGETS, path: string, operation: Values, enabledIf?: string): Edit =>
  (files) => {
    const [kind, matchResources] = PATCH_TARGETS[target];
    const { apiVersion } = files.objects.find((object) => object.kind === kind);
    const jsonPatches = [{ op: 'add', path: `/spec/template/spec/${path}`, ...operation }];
    const definitions = [{ selector: { apiVersion, kind, matchResources }, jsonPatches }];
    return edited(files, theClass({ patches: [{ name: 'only', enabledIf, definitions }] }));
  };

export const noPatch = theClass({ patches: undefined });
export const fromVariable = (variable: string) => ({ valueFrom: { variable } });
/** A patch whose Go template ends up in a command of the workers. */
export const echo = (template: string) =>
  patch('bootstrap', 'postKubeadmCommands', { valueFrom: { template: `["echo ${template}"]` } });

export const optional = (name: string, openAPIV3Schema: Values) => ({
  name,
  required: false,
  schema: { openAPIV3Schema },
});
export const define = (name: string, schema: Values) => theClass({ variables: [optional(name, schema)] });
export const give = (name: string, value: Json) => theTopology({ variables: [{ name, value }] });
