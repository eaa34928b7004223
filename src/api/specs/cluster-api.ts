// The fields of the specs that people write for Cluster API and its Tinkerbell provider, as of v1.14 and of June 2026.
import { Kind, KubeadmKind, TinkerbellKind } from '../../kube/kinds.js';
import type { ResourceType } from '../../kube/objects.js';
import type { JsonObject } from '../../support/json.js';
import type { ClusterApiVersion } from '../versions.js';
import {
  flag,
  integer,
  labelSelector,
  listOfMappings,
  mapping,
  labelsAndAnnotations as metadata,
  named,
  text,
} from './builders.js';
import { kubeadmConfigSpec } from './kubeadm.js';

type Members = Record<string, JsonObject>;
export type KnownSpec = [type: ResourceType, spec: JsonObject];

const gates = listOfMappings('conditionType polarity');
const taints = listOfMappings('key value effect propagation');
const endpoint = mapping('host port');
const naming = mapping('template');
const rollingUpdate = (more = '') => mapping(`maxSurge maxUnavailable ${more}`.trim());
const controlPlaneStrategy = mapping('type', { rollingUpdate: mapping('maxSurge') });
const rolloutBefore = mapping('certificatesExpiryDays');
const templateOf = (spec: JsonObject) => mapping({ template: mapping({ metadata, spec }) });

/** What the two API versions spell differently, by where it stands. */
interface Spellings {
  reference: JsonObject;
  variable: JsonObject;
  /** How long a Machine's deletion waits. */
  timeouts: Members;
  machine: Members;
  machineDeployment: Members;
  machinePool: Members;
  controlPlane: Members;
  controlPlaneMachines(members: Members): JsonObject;
  topology: Members;
  /** In a topology's or a class's entry for a group. `more` are the health check's other fields there. */
  controlPlaneEntry(more: Members): Members;
  deploymentEntry(more: Members, rollout: Members): Members;
  enabled: Members;
  template: Members;
  workerTemplates: Members;
  naming: Members;
  clusterClass: Members;
  classVariable: Members;
  extensions: string;
}

function v1beta1(): Spellings {
  const reference = mapping('apiVersion kind name namespace fieldPath resourceVersion uid');
  const timeouts = named('nodeDrainTimeout nodeVolumeDetachTimeout nodeDeletionTimeout');
  const strategy = mapping('type', {
    rollingUpdate: rollingUpdate('deletePolicy'),
    remediation: mapping('maxInFlight'),
  });
  const conditions = listOfMappings('type status timeout');
  const entry = (more: Members) => ({
    ...timeouts,
    machineHealthCheck: mapping('maxUnhealthy nodeStartupTimeout unhealthyRange', more, {
      unhealthyConditions: conditions,
      unhealthyMachineConditions: conditions,
      remediationTemplate: reference,
    }),
  });
  const template = { ref: reference };
  return {
    reference,
    variable: listOfMappings('name value definitionFrom'),
    timeouts,
    machine: {},
    machineDeployment: {
      ...named('minReadySeconds progressDeadlineSeconds revisionHistoryLimit rolloutAfter'),
      machineNamingStrategy: naming,
      strategy,
    },
    machinePool: named('minReadySeconds'),
    controlPlane: {
      ...named('rolloutAfter'),
      rolloutBefore,
      rolloutStrategy: controlPlaneStrategy,
      remediationStrategy: mapping('maxRetry minHealthyPeriod retryPeriod'),
      machineNamingStrategy: naming,
    },
    controlPlaneMachines: (members) => mapping({ metadata }, members),
    topology: named('class classNamespace rolloutAfter'),
    controlPlaneEntry: entry,
    deploymentEntry: (more, rollout) => ({
      ...entry(more),
      strategy,
      ...(rollout.after && { rollout: mapping(rollout) }),
    }),
    enabled: named('enable'),
    template,
    workerTemplates: {
      template: mapping({ metadata, bootstrap: mapping(template), infrastructure: mapping(template) }),
    },
    naming: { namingStrategy: naming },
    clusterClass: { infrastructure: mapping(template), infrastructureNamingStrategy: naming },
    classVariable: { metadata },
    extensions: 'generateExtension validateExtension',
  };
}

function v1beta2(): Spellings {
  const timeouts = 'nodeDrainTimeoutSeconds nodeVolumeDetachTimeoutSeconds nodeDeletionTimeoutSeconds';
  const strategy = mapping('type', { rollingUpdate: rollingUpdate() });
  const conditions = listOfMappings('type status timeoutSeconds');
  const template = { templateRef: mapping('apiVersion kind name') };
  const healthCheck = (more: Members, remediation: Members) =>
    mapping(more, {
      checks: mapping('nodeStartupTimeoutSeconds', {
        unhealthyNodeConditions: conditions,
        unhealthyMachineConditions: conditions,
      }),
      remediation: mapping(template, remediation, {
        triggerIf: mapping('unhealthyInRange unhealthyLessThanOrEqualTo'),
      }),
    });
  return {
    reference: mapping('apiGroup kind name'),
    variable: listOfMappings('name value'),
    timeouts: { deletion: mapping(timeouts) },
    machine: named('minReadySeconds'),
    machineDeployment: {
      rollout: mapping('after', { strategy }),
      deletion: mapping('order'),
      remediation: mapping('maxInFlight'),
      machineNaming: naming,
    },
    machinePool: {},
    controlPlane: {
      rollout: mapping('after', { before: rolloutBefore, strategy: controlPlaneStrategy }),
      remediation: mapping('maxRetry minHealthyPeriodSeconds retryPeriodSeconds'),
      machineNaming: naming,
    },
    controlPlaneMachines: (members) => mapping({ metadata, spec: mapping(members) }),
    topology: { classRef: mapping('name namespace') },
    controlPlaneEntry: (more) => ({ deletion: mapping(timeouts), healthCheck: healthCheck(more, {}) }),
    deploymentEntry: (more, rollout) => ({
      deletion: mapping(timeouts, 'order'),
      healthCheck: healthCheck(more, named('maxInFlight')),
      rollout: mapping(rollout, { strategy }),
    }),
    enabled: named('enabled'),
    template,
    workerTemplates: { metadata, bootstrap: mapping(template), infrastructure: mapping(template) },
    naming: { naming },
    clusterClass: { infrastructure: mapping(template, { naming }) },
    classVariable: { deprecatedV1Beta1Metadata: metadata },
    extensions: 'generatePatchesExtension validateTopologyExtension',
  };
}

function cluster(spelt: Spellings): JsonObject {
  const group = { metadata, taints, replicas: integer, variables: mapping({ overrides: spelt.variable }) };
  const worker = { ...group, ...named('class name minReadySeconds') };
  const rollout = named('after');
  const cidrs = mapping('cidrBlocks');
  return mapping({
    paused: flag,
    availabilityGates: gates,
    clusterNetwork: mapping('apiServerPort serviceDomain', { pods: cidrs, services: cidrs }),
    controlPlaneEndpoint: endpoint,
    controlPlaneRef: spelt.reference,
    infrastructureRef: spelt.reference,
    topology: mapping(spelt.topology, {
      version: text,
      variables: spelt.variable,
      controlPlane: mapping(group, spelt.controlPlaneEntry(spelt.enabled), {
        readinessGates: gates,
        rollout: mapping(rollout),
      }),
      workers: mapping({
        machineDeployments: listOfMappings(
          'failureDomain',
          worker,
          spelt.deploymentEntry(spelt.enabled, rollout),
          {
            readinessGates: gates,
          },
        ),
        machinePools: listOfMappings('failureDomains', worker, spelt.timeouts),
      }),
    }),
  });
}

function clusterClass(spelt: Spellings): JsonObject {
  const worker = { ...named('class minReadySeconds'), ...spelt.workerTemplates, ...spelt.naming, taints };
  const classNames = mapping('names');
  const definitions = listOfMappings({
    selector: mapping('apiVersion kind', {
      matchResources: mapping('controlPlane infrastructureCluster', {
        machineDeploymentClass: classNames,
        machinePoolClass: classNames,
      }),
    }),
    jsonPatches: listOfMappings('op path value', { valueFrom: mapping('template variable') }),
  });
  return mapping('kubernetesVersions', spelt.clusterClass, {
    availabilityGates: gates,
    upgrade: mapping({ external: mapping('generateUpgradePlanExtension') }),
    controlPlane: mapping(spelt.template, spelt.naming, spelt.controlPlaneEntry({}), {
      metadata,
      taints,
      readinessGates: gates,
      machineInfrastructure: mapping(spelt.template),
    }),
    workers: mapping({
      machineDeployments: listOfMappings('failureDomain', worker, spelt.deploymentEntry({}, {}), {
        readinessGates: gates,
      }),
      machinePools: listOfMappings('failureDomains', worker, spelt.timeouts),
    }),
    variables: listOfMappings('name required', spelt.classVariable, { schema: mapping('openAPIV3Schema') }),
    patches: listOfMappings('name description enabledIf', {
      definitions,
      external: mapping('discoverVariablesExtension settings', spelt.extensions),
    }),
  });
}

export function clusterApiSpecs(version: ClusterApiVersion): KnownSpec[] {
  const spelt = version === 'v1beta1' ? v1beta1() : v1beta2();
  const kubeadm = kubeadmConfigSpec(version);
  const machine = { ...spelt.timeouts, taints };
  const built = { ...machine, infrastructureRef: spelt.reference, readinessGates: gates };
  const controlPlane = { ...spelt.controlPlane, kubeadmConfigSpec: kubeadm };
  const workers = {
    clusterName: text,
    replicas: integer,
    template: mapping({
      metadata,
      spec: mapping('clusterName failureDomain providerID', built, spelt.machine, {
        version: text,
        bootstrap: mapping('dataSecretName', { configRef: spelt.reference }),
      }),
    }),
  };
  const specs: KnownSpec[] = [
    [Kind.cluster, cluster(spelt)],
    [Kind.clusterClass, clusterClass(spelt)],
    [
      Kind.machineDeployment,
      mapping(workers, spelt.machineDeployment, { paused: flag, selector: labelSelector }),
    ],
    [Kind.machinePool, mapping('failureDomains providerIDList', workers, spelt.machinePool)],
    [
      KubeadmKind.controlPlane,
      mapping(controlPlane, {
        replicas: integer,
        version: text,
        machineTemplate: spelt.controlPlaneMachines(built),
      }),
    ],
    [
      KubeadmKind.controlPlaneTemplate,
      templateOf(mapping(controlPlane, { machineTemplate: spelt.controlPlaneMachines(machine) })),
    ],
    [KubeadmKind.bootstrapTemplate, templateOf(kubeadm)],
  ];
  return specs.map(([type, spec]) => [{ ...type, version }, spec]);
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
