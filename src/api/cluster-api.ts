import { Kind } from '../kube/kinds.js';
import type { KubeObject } from '../kube/objects.js';
import type { Json } from '../support/json.js';
import {
  anything,
  flag,
  list,
  number,
  reference,
  section,
  text,
  type Viewed,
  type Views,
  view,
} from './view.js';

export const STRATEGY = {
  type: text('type'),
  maxSurge: anything('rollingUpdate.maxSurge'),
  maxUnavailable: anything('rollingUpdate.maxUnavailable'),
};

/** A control plane's strategy has no `maxUnavailable`. */
export const SURGE_STRATEGY = { type: STRATEGY.type, maxSurge: STRATEGY.maxSurge };

export const generationView = view({ observed: number('status.observedGeneration') });

/** What a control plane and a worker group both have. */
const GROUP = {
  replicas: number('spec.replicas'),
  rolloutAfter: text({ v1beta1: 'spec.rolloutAfter', v1beta2: 'spec.rollout.after' }),
  machineCount: number('status.replicas'),
  readyCount: number('status.readyReplicas'),
  upToDateCount: number({ v1beta1: 'status.updatedReplicas', v1beta2: 'status.upToDateReplicas' }),
};

/** Cluster API's contract for a control plane. The strategy is not part of it, and is read from kubeadm's path. */
export const CONTROL_PLANE = {
  ...GROUP,
  version: text('spec.version'),
  template: reference({
    v1beta1: 'spec.machineTemplate.infrastructureRef',
    v1beta2: 'spec.machineTemplate.spec.infrastructureRef',
  }),
  strategy: section({ v1beta1: 'spec.rolloutStrategy', v1beta2: 'spec.rollout.strategy' }, SURGE_STRATEGY),
};
export const controlPlaneView = view(CONTROL_PLANE);
export type GroupFields = Omit<Viewed<typeof controlPlaneView>, 'object' | 'strategy'> & {
  strategy: Json | undefined;
};

/** Whether a control plane says that it has no Nodes, and which version it runs. */
export const externalView = view({
  isExternal: flag('status.externalManagedControlPlane'),
  runningVersion: text('status.version'),
});

/** A MachineDeployment, MachineSet or MachinePool. */
export const workersView = view({
  ...GROUP,
  version: text('spec.template.spec.version'),
  template: reference('spec.template.spec.infrastructureRef'),
  strategy: section({ v1beta1: 'spec.strategy', v1beta2: 'spec.rollout.strategy' }, STRATEGY),
  bootstrap: reference('spec.template.spec.bootstrap.configRef'),
  bootstrapSecret: text('spec.template.spec.bootstrap.dataSecretName'),
  failureDomain: text('spec.template.spec.failureDomain'),
  nodes: list('status.nodeRefs', { name: text('name') }),
});
export type Workers = Viewed<typeof workersView>;

/** Whether a worker group turns off that one of the checks that Cluster API makes before it builds a Machine. */
export function skipsPreflight(group: KubeObject | undefined, check: string): boolean {
  const skipped = group?.metadata.annotations?.['machineset.cluster.x-k8s.io/skip-preflight-checks'] ?? '';
  return skipped.split(',').some((each) => ['All', check].includes(each.trim()));
}

export const memberView = view({ clusterName: text('spec.clusterName') });
export const pauseView = view({ isPaused: flag('spec.paused') });

export const machineView = view({
  version: text('spec.version'),
  infrastructure: reference('spec.infrastructureRef'),
  config: reference('spec.bootstrap.configRef'),
  providerId: text('spec.providerID'),
  phase: text('status.phase'),
  node: text('status.nodeRef.name'),
  kubeletVersion: text('status.nodeInfo.kubeletVersion'),
  certificatesExpiry: text('status.certificatesExpiryDate'),
  drainStartedAt: text('status.deletion.nodeDrainStartTime'),
});

/** Cluster API's contract for any provider's machine. */
export const infrastructureView = view({
  providerId: text('spec.providerID'),
  isReady: flag('status.ready'),
});

const WORKER_CLASS = { class: text('class') };
const WORKER_ENTRY = { ...WORKER_CLASS, name: text('name'), replicas: number('replicas') };

export const clusterView = view({
  controlPlane: reference('spec.controlPlaneRef'),
  infrastructure: reference('spec.infrastructureRef'),
  topology: section('spec.topology'),
  className: text({ v1beta1: 'spec.topology.class', v1beta2: 'spec.topology.classRef.name' }),
  classNamespace: text({
    v1beta1: 'spec.topology.classNamespace',
    v1beta2: 'spec.topology.classRef.namespace',
  }),
  version: text('spec.topology.version'),
  controlPlaneSettings: section('spec.topology.controlPlane', { replicas: WORKER_ENTRY.replicas }),
  machineDeployments: list('spec.topology.workers.machineDeployments', WORKER_ENTRY),
  machinePools: list('spec.topology.workers.machinePools', WORKER_ENTRY),
  variables: list('spec.topology.variables', { name: text('name') }),
});

export const clusterClassView = view({
  controlPlaneSettings: section('spec.controlPlane'),
  machineDeployments: list('spec.workers.machineDeployments', WORKER_CLASS),
  machinePools: list('spec.workers.machinePools', WORKER_CLASS),
  variables: list('spec.variables', { name: text('name'), schema: section('schema.openAPIV3Schema') }),
  patches: list('spec.patches', {
    enabledIf: text('enabledIf'),
    definitions: list('definitions', {
      operations: list('jsonPatches', {
        path: text('path'),
        variable: text('valueFrom.variable'),
        template: text('valueFrom.template'),
      }),
    }),
  }),
});

export const CLUSTER_API_VIEWS: Views = [
  ...[Kind.machineDeployment, Kind.machineSet, Kind.machinePool].flatMap((kind) =>
    [workersView, memberView, generationView].map((each) => [kind, each] as const),
  ),
  [Kind.machineDeployment, pauseView],
  [Kind.machine, machineView],
  [Kind.machine, memberView],
  [Kind.cluster, clusterView],
  [Kind.cluster, pauseView],
  [Kind.clusterClass, clusterClassView],
];

export const CONTROL_PLANE_ENDPOINT = {
  field: 'spec.controlPlaneEndpoint.host',
  name: 'control-plane endpoint',
  mayBeAHost: true,
};

export const extensionView = view({ handlers: list('status.handlers', { hook: text('requestHook.hook') }) });
