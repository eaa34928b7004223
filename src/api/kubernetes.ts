import { Kind } from '../kube/kinds.js';
import { flag, list, number, section, text, texts, type Viewed, type Views, view, words } from './view.js';

export const nodeView = view({
  isCordoned: flag('spec.unschedulable'),
  kubeletVersion: text('status.nodeInfo.kubeletVersion'),
});

const CONTAINER = { mounts: list('volumeMounts', { name: text('name'), isReadOnly: flag('readOnly') }) };

export const podView = view({
  node: text('spec.nodeName'),
  phase: text('status.phase'),
  containers: list('spec.containers', CONTAINER),
  initContainers: list('spec.initContainers', CONTAINER),
  ephemeralContainers: list('spec.ephemeralContainers', CONTAINER),
  volumes: list('spec.volumes', {
    name: text('name'),
    claim: text('persistentVolumeClaim.claimName'),
    ephemeral: section('ephemeral'),
    hostPath: text('hostPath.path'),
    hostPathType: text('hostPath.type'),
  }),
});
export type Pod = Viewed<typeof podView>;

const REQUIREMENT = { key: text('key'), operator: text('operator'), values: texts('values') };

export const volumeView = view({
  phase: text('status.phase'),
  claim: text('spec.claimRef.name'),
  claimNamespace: text('spec.claimRef.namespace'),
  local: section('spec.local'),
  hostPath: section('spec.hostPath'),
  driver: text('spec.csi.driver'),
  nodeAffinity: section('spec.nodeAffinity'),
  terms: list('spec.nodeAffinity.required.nodeSelectorTerms', {
    labels: list('matchExpressions', REQUIREMENT),
    fields: list('matchFields', REQUIREMENT),
  }),
});
export type Volume = Viewed<typeof volumeView>;

export const budgetView = view({
  selector: section('spec.selector'),
  unhealthyPolicy: text('spec.unhealthyPodEvictionPolicy'),
  disruptionsAllowed: number('status.disruptionsAllowed'),
  currentHealthy: number('status.currentHealthy'),
  desiredHealthy: number('status.desiredHealthy'),
});
export type Budget = Viewed<typeof budgetView>;

const CONTROLLER = {
  name: text('name'),
  image: text('image'),
  command: words('command'),
  args: words('args'),
  env: list('env', { name: text('name'), source: section('valueFrom') }),
  resources: section('resources'),
};

export const deploymentView = view({
  replicas: number('spec.replicas'),
  initContainers: list('spec.template.spec.initContainers', CONTROLLER),
  containers: list('spec.template.spec.containers', CONTROLLER),
  podCount: number('status.replicas'),
  conditions: list('status.conditions', {
    type: text('type'),
    status: text('status'),
    reason: text('reason'),
    message: text('message'),
  }),
});
export type Container = Viewed<typeof deploymentView>['containers'][number];

export const crdView = view({
  group: text('spec.group'),
  kind: text('spec.names.kind'),
  versions: list('spec.versions', {
    name: text('name'),
    isServed: flag('served'),
    isStorage: flag('storage'),
    schema: section('schema.openAPIV3Schema'),
  }),
  scope: text('spec.scope'),
  webhook: section('spec.conversion.webhook'),
  caBundle: text('spec.conversion.webhook.clientConfig.caBundle'),
  storedVersions: texts('status.storedVersions'),
});

export const KUBERNETES_VIEWS: Views = [
  [Kind.node, nodeView],
  [Kind.pod, podView],
  [Kind.persistentVolume, volumeView],
  [Kind.disruptionBudget, budgetView],
  [Kind.deployment, deploymentView],
];
