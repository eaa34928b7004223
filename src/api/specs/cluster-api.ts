// The spec fields of Cluster API v1.14, and of its Tinkerbell provider as of June 2026.
// Cluster API's are written for v1beta2. Those of v1beta1 follow from the moves in ../conversion.ts.

import { Kind, KubeadmKind, TinkerbellKind } from '../../kube/kinds.js';
import type { ResourceType } from '../../kube/objects.js';
import type { JsonObject } from '../../support/json.js';
import { schemaInV1beta1 } from '../conversion.js';
import type { ClusterApiVersion } from '../versions.js';
import {
  flag,
  integer,
  labelSelector,
  listOfMappings,
  mapping,
  labelsAndAnnotations as metadata,
  text,
} from './builders.js';
import { kubeadmConfigSpec } from './kubeadm.js';

export type KnownSpec = [type: ResourceType, spec: JsonObject];

const TIMEOUTS = 'nodeDrainTimeoutSeconds nodeVolumeDetachTimeoutSeconds nodeDeletionTimeoutSeconds';

const readinessGates = listOfMappings('conditionType polarity');
const taints = listOfMappings('key value effect propagation');
const endpoint = mapping('host port');
const naming = mapping('template');
const reference = mapping('apiGroup kind name');
const templateRef = mapping('apiVersion kind name');
const deletion = mapping(TIMEOUTS);
const strategy = mapping('type', { rollingUpdate: mapping('maxSurge maxUnavailable') });
const conditions = listOfMappings('type status timeoutSeconds');
const templateOf = (spec: JsonObject) => mapping({ template: mapping({ metadata, spec }) });

/** `own` and `remediation` are the fields that only some kinds of group have. */
function healthCheck(own: string[], remediation: string[]): JsonObject {
  return mapping(...own, {
    checks: mapping('nodeStartupTimeoutSeconds', {
      unhealthyNodeConditions: conditions,
      unhealthyMachineConditions: conditions,
    }),
    remediation: mapping(...remediation, {
      templateRef,
      triggerIf: mapping('unhealthyInRange unhealthyLessThanOrEqualTo'),
    }),
  });
}

const variables = listOfMappings('name value');
const entry = { metadata, taints, deletion, replicas: integer, variables: mapping({ overrides: variables }) };
const cidrs = mapping('cidrBlocks');

const cluster = mapping({
  paused: flag,
  availabilityGates: readinessGates,
  clusterNetwork: mapping('apiServerPort serviceDomain', { pods: cidrs, services: cidrs }),
  controlPlaneEndpoint: endpoint,
  controlPlaneRef: reference,
  infrastructureRef: reference,
  topology: mapping({
    classRef: mapping('name namespace'),
    version: text,
    variables,
    controlPlane: mapping(entry, {
      readinessGates,
      healthCheck: healthCheck(['enabled'], []),
      rollout: mapping('after'),
    }),
    workers: mapping({
      machineDeployments: listOfMappings('class name minReadySeconds failureDomain', entry, {
        readinessGates,
        deletion: mapping(TIMEOUTS, 'order'),
        healthCheck: healthCheck(['enabled'], ['maxInFlight']),
        rollout: mapping('after', { strategy }),
      }),
      machinePools: listOfMappings('class name minReadySeconds failureDomains', entry),
    }),
  }),
});

const slot = mapping({ templateRef });
const groupClass = { metadata, taints, deletion, naming };
const workerClass = { ...groupClass, bootstrap: slot, infrastructure: slot };

const patchDefinitions = listOfMappings({
  selector: mapping('apiVersion kind', {
    matchResources: mapping('controlPlane infrastructureCluster', {
      machineDeploymentClass: mapping('names'),
      machinePoolClass: mapping('names'),
    }),
  }),
  jsonPatches: listOfMappings('op path value', { valueFrom: mapping('template variable') }),
});

const clusterClass = mapping('kubernetesVersions', {
  availabilityGates: readinessGates,
  upgrade: mapping({ external: mapping('generateUpgradePlanExtension') }),
  infrastructure: mapping({ templateRef, naming }),
  controlPlane: mapping(groupClass, {
    templateRef,
    readinessGates,
    healthCheck: healthCheck([], []),
    machineInfrastructure: slot,
  }),
  workers: mapping({
    machineDeployments: listOfMappings('class minReadySeconds failureDomain', workerClass, {
      readinessGates,
      deletion: mapping(TIMEOUTS, 'order'),
      healthCheck: healthCheck([], ['maxInFlight']),
      rollout: mapping({ strategy }),
    }),
    machinePools: listOfMappings('class minReadySeconds failureDomains', workerClass),
  }),
  variables: listOfMappings('name required', {
    deprecatedV1Beta1Metadata: metadata,
    schema: mapping('openAPIV3Schema'),
  }),
  patches: listOfMappings('name description enabledIf', {
    definitions: patchDefinitions,
    external: mapping(
      'discoverVariablesExtension generatePatchesExtension validateTopologyExtension settings',
    ),
  }),
});

const machine = { deletion, taints, readinessGates, infrastructureRef: reference };

const workers = {
  clusterName: text,
  replicas: integer,
  template: mapping({
    metadata,
    spec: mapping('clusterName failureDomain providerID minReadySeconds', machine, {
      version: text,
      bootstrap: mapping('dataSecretName', { configRef: reference }),
    }),
  }),
};

const machineDeployment = mapping(workers, {
  paused: flag,
  selector: labelSelector,
  rollout: mapping('after', { strategy }),
  deletion: mapping('order'),
  remediation: mapping('maxInFlight'),
  machineNaming: naming,
});

const controlPlane = {
  kubeadmConfigSpec,
  rollout: mapping('after', {
    before: mapping('certificatesExpiryDays'),
    strategy: mapping('type', { rollingUpdate: mapping('maxSurge') }),
  }),
  remediation: mapping('maxRetry minHealthyPeriodSeconds retryPeriodSeconds'),
  machineNaming: naming,
  machineTemplate: mapping({ metadata, spec: mapping({ deletion, taints }) }),
};

const sized = {
  replicas: integer,
  version: text,
  machineTemplate: mapping({ metadata, spec: mapping(machine) }),
};

const SPECS: KnownSpec[] = [
  [Kind.cluster, cluster],
  [Kind.clusterClass, clusterClass],
  [Kind.machineDeployment, machineDeployment],
  [Kind.machinePool, mapping('failureDomains providerIDList', workers)],
  [KubeadmKind.controlPlane, mapping(controlPlane, sized)],
  [KubeadmKind.controlPlaneTemplate, templateOf(mapping(controlPlane))],
  [KubeadmKind.bootstrapTemplate, templateOf(kubeadmConfigSpec)],
];

export function clusterApiSpecs(version: ClusterApiVersion): KnownSpec[] {
  return SPECS.map(([type, spec]) => [
    { ...type, version },
    version === 'v1beta1' ? schemaInV1beta1(type.kind, spec) : spec,
  ]);
}

export function tinkerbellSpecs(): KnownSpec[] {
  const images = 'imageLookupBaseRegistry imageLookupFormat imageLookupOSDistro imageLookupOSVersion';
  const machine = mapping(images, 'hardwareName providerID', {
    templateOverride: text,
    bootOptions: mapping('bootMode isoURL custombootConfig'),
    hardwareAffinity: mapping({
      required: listOfMappings({ labelSelector }),
      preferred: listOfMappings('weight', { hardwareAffinityTerm: mapping({ labelSelector }) }),
    }),
  });
  const cluster = mapping(images, {
    controlPlaneEndpoint: endpoint,
    templateOverride: text,
    templateOverrideRef: mapping('name namespace'),
  });
  return [
    [{ ...TinkerbellKind.cluster, version: 'v1beta1' }, cluster],
    [
      { ...TinkerbellKind.machineTemplate, version: 'v1beta1' },
      mapping({ template: mapping({ spec: machine }) }),
    ],
  ];
}
