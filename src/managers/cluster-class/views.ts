import { clusterView } from '../../api/cluster-api.js';
import {
  anything,
  flag,
  list,
  number,
  type Parsed,
  parseFields,
  section,
  text,
  texts,
  view,
} from '../../api/view.js';
import type { KubeObject } from '../../kube/objects.js';
import type { JsonObject } from '../../support/json.js';

export const VARIABLES = 'spec.topology.variables';
export const CONTROL_PLANE_SETTINGS = 'spec.topology.controlPlane';

/** The two templates of a worker group. */
export const WORKER_PARTS = ['infrastructure', 'bootstrap'] as const;

export const versionOf = (cluster: KubeObject | undefined) =>
  cluster && clusterView.readField(cluster, 'version');

export function variablesOf(cluster: KubeObject | undefined): JsonObject[] {
  return cluster ? clusterView.readField(cluster, 'variables').map(({ written }) => written) : [];
}

const GROUP_SETTINGS = { replicas: number('replicas'), overrides: list('variables.overrides', {}) };

/** For the control plane's settings in a topology, or a worker group's. */
export const readGroupSettings = (settings: JsonObject) => parseFields(GROUP_SETTINGS, settings);

export const networkView = view({
  network: section('spec.clusterNetwork'),
  services: anything('spec.clusterNetwork.services.cidrBlocks'),
  pods: anything('spec.clusterNetwork.pods.cidrBlocks'),
});

const OPERATION = {
  op: text('op'),
  path: text('path'),
  value: anything('value'),
  valueFrom: section('valueFrom'),
  variable: text('valueFrom.variable'),
  template: text('valueFrom.template'),
};

export const DEFINITION = {
  apiVersion: text('selector.apiVersion'),
  kind: text('selector.kind'),
  infrastructureCluster: flag('selector.matchResources.infrastructureCluster'),
  controlPlane: flag('selector.matchResources.controlPlane'),
  machineDeployments: texts('selector.matchResources.machineDeploymentClass.names'),
  machinePools: texts('selector.matchResources.machinePoolClass.names'),
  operations: list('jsonPatches', OPERATION),
};

export const classView = view({
  patches: list('spec.patches', {
    name: text('name'),
    enabledIf: text('enabledIf'),
    external: section('external'),
    definitions: list('definitions', DEFINITION),
  }),
  kubernetesVersions: texts('spec.kubernetesVersions'),
  upgradePlanner: text('spec.upgrade.external.generateUpgradePlanExtension'),
});

export type Operation = Parsed<typeof OPERATION>;
export type Definition = Parsed<typeof DEFINITION>;
