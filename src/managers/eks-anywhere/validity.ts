import { isIP } from 'node:net';
import semver from 'semver';
import { EksaKind } from '../../kube/kinds.js';
import type { DocumentPath } from '../../model/desired.js';
import { isValidLabel } from '../../model/node-labels.js';
import { blocker, type Finding } from '../../plan/finding.js';
import { parseDuration, SECOND } from '../../support/duration.js';
import { listOf } from '../../support/words.js';
import { addOnFaults, cniFaults, oidcFaults } from './add-on-validity.js';
import {
  checkImage,
  datacenterFaults,
  hostFaults,
  machineFaults,
  selectionFaults,
} from './config-validity.js';
import { GO_DURATION, type WorkerSpec } from './schema.js';
import {
  type Config,
  canRunAnyPod,
  describeGroup,
  hasWorkers,
  isBottlerocket,
  isSelfManaged,
  machinesOf,
  type NodeGroup,
  nameOf,
  nodeGroupsOf,
  placeOf,
  type Specs,
  workersOf,
} from './specs.js';
import { MINOR, minorsBetween } from './versions.js';

const DNS_NAME = /^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$/;
const HOLDS_DOMAIN = /[a-z0-9]\.[a-z0-9][a-z0-9-]{0,61}[a-z0-9]/;
const PACKAGE_REGISTRY = /783794618700\.dkr\.ecr\..*\.amazonaws\.com/;
const TAINT_EFFECTS = ['NoSchedule', 'PreferNoSchedule', 'NoExecute'];
const LAST_BOTTLEROCKET = '1.28';

/** The field to blame, under the object's spec or its group, and what is wrong. */
export type Fault = [field: string, message: string];

function report(
  config: Config,
  faults: Iterable<Fault>,
  subject = nameOf(config),
  path: DocumentPath = ['spec'],
) {
  return Array.from(faults, ([field, message]) =>
    blocker('spec-invalid', `${subject}: ${message}.`, placeOf(config, ...path, ...field.split('.'))),
  );
}

/**
 * What the webhooks would refuse, and what the controller would stall on after the write. See
 * pkg/api/v1alpha1/cluster.go and pkg/providers/tinkerbell/validate.go.
 */
export function* checkValidity(specs: Specs): Generator<Finding> {
  const { cluster, datacenter } = specs;
  const [groups, machines] = [nodeGroupsOf(specs), machinesOf(specs)];
  yield* report(cluster, [...clusterFaults(specs), ...cniFaults(cluster), ...addOnFaults(specs)]);
  for (const addOn of specs.addOns) yield* report(addOn, oidcFaults(addOn));
  for (const group of groups) {
    const ofRole = group.role === 'worker' ? workerFaults(group, specs) : controlPlaneFaults(specs);
    const faults = [...groupFaults(group, specs), ...nodeFaults(group), ...ofRole];
    yield* report(cluster, faults, `In ${describeGroup(group)}`, group.path);
  }
  yield* report(datacenter, datacenterFaults(specs));
  for (const machine of machines) {
    yield* report(machine, machineFaults(machine, machines, datacenter.spec));
    yield* report(machine, [...selectionFaults(machine.spec), ...hostFaults(machine)]);
  }
  for (const group of groups) yield* checkImage(group, specs);
}

function isCidr(block: string): boolean {
  const [, address = '', bits] = /^(.+)\/(\d{1,3})$/.exec(block) ?? [];
  return isIP(address) !== 0 && Number(bits) <= (isIP(address) === 4 ? 32 : 128);
}

function* minorFaults(version: string | undefined): Generator<Fault> {
  if (version !== undefined && !MINOR.test(version))
    yield ['kubernetesVersion', 'kubernetesVersion must be a minor such as "1.34", with no v and no patch'];
}

/** Cluster API's webhook judges the rendered MachineHealthCheck, and the controller then fails silently. */
function* healthCheckFaults(machineHealthCheck: WorkerSpec['machineHealthCheck'] = {}): Generator<Fault> {
  const { nodeStartupTimeout = '0', maxUnhealthy = 0 } = machineHealthCheck;
  const startup = parseDuration(nodeStartupTimeout) ?? 0;
  for (const field of ['nodeStartupTimeout', 'unhealthyMachineTimeout'] as const) {
    if (!GO_DURATION.test(machineHealthCheck[field] ?? '0'))
      yield [`machineHealthCheck.${field}`, `${field} must be a duration such as 10m or 1h30m`];
  }
  if (startup >= SECOND && startup < 30 * SECOND)
    yield [
      'machineHealthCheck.nodeStartupTimeout',
      'nodeStartupTimeout must be at least 30s, or 0s to turn it off',
    ];
  if (typeof maxUnhealthy === 'string' && !/^\d+%$/.test(maxUnhealthy))
    yield [
      'machineHealthCheck.maxUnhealthy',
      'maxUnhealthy must be a number with no quotes, or a percentage',
    ];
}

function* clusterFaults(specs: Specs): Generator<Fault> {
  const { spec } = specs.cluster;
  const workers = workersOf(specs);
  const { pods, services } = spec.clusterNetwork ?? {};
  const groupsField = 'workerNodeGroupConfigurations';
  const mirror = spec.registryMirrorConfiguration;
  const port = Number(mirror?.port);
  yield* minorFaults(spec.kubernetesVersion);
  if (spec.kubernetesVersion === '1.20')
    yield ['kubernetesVersion', 'Kubernetes 1.20 does not run on bare metal'];
  if (spec.eksaVersion && !semver.valid(spec.eksaVersion))
    yield ['eksaVersion', 'eksaVersion must be a release such as v0.26.1'];
  if (spec.eksaVersion && spec.bundlesRef)
    yield ['bundlesRef', 'eksaVersion and bundlesRef exclude each other; remove bundlesRef'];
  if (spec.externalEtcdConfiguration)
    yield ['externalEtcdConfiguration', 'external etcd is not supported on bare metal'];
  if (spec.etcdEncryption) yield ['etcdEncryption', 'etcdEncryption is not supported on bare metal'];
  if (workers.length === 0 && minorsBetween('1.21', spec.kubernetesVersion) <= 0)
    yield [groupsField, 'up to Kubernetes 1.21 a cluster needs a worker group'];
  if (workers.length > 0 && isSelfManaged(specs) && !workers.some(canRunAnyPod))
    yield [
      groupsField,
      'a self-managed cluster needs one worker group with no NoSchedule or NoExecute taint',
    ];
  if (!pods?.cidrBlocks?.every(isCidr))
    yield ['clusterNetwork.pods', 'clusterNetwork.pods.cidrBlocks must list a CIDR block'];
  if (!services?.cidrBlocks?.every(isCidr))
    yield ['clusterNetwork.services', 'clusterNetwork.services.cidrBlocks must list a CIDR block'];
  if (mirror && !mirror.endpoint)
    yield ['registryMirrorConfiguration', 'a registry mirror needs an endpoint'];
  if (mirror && !(port >= 1 && port <= 65535))
    yield ['registryMirrorConfiguration.port', "the mirror's port must be from 1 to 65535"];
  if (mirror?.ociNamespaces?.some(({ registry }) => registry === ''))
    yield ['registryMirrorConfiguration.ociNamespaces', 'each of ociNamespaces needs a registry'];
  if ((mirror?.ociNamespaces ?? []).filter(({ registry }) => PACKAGE_REGISTRY.test(registry)).length > 1)
    yield [
      'registryMirrorConfiguration.ociNamespaces',
      'only one of ociNamespaces may mirror the curated packages',
    ];
  yield* healthCheckFaults(spec.machineHealthCheck);
}

function* groupFaults(group: NodeGroup, { cluster }: Specs): Generator<Fault> {
  const controlPlane = cluster.spec.controlPlaneConfiguration;
  const { machineGroupRef, upgradeRolloutStrategy: strategy } = group.spec;
  const field = 'upgradeRolloutStrategy';
  const inPlace = strategy?.type === 'InPlace';
  if (machineGroupRef.kind !== EksaKind.machineConfig.kind)
    yield ['machineGroupRef', `machineGroupRef.kind must be ${EksaKind.machineConfig.kind}`];
  if (strategy && !inPlace && strategy.type !== 'RollingUpdate')
    yield [field, `${field}.type must be RollingUpdate or InPlace`];
  // On a control plane the webhook lets this through, and the controller then crashes on it.
  if (strategy?.type === 'RollingUpdate' && !strategy.rollingUpdate)
    yield [field, 'RollingUpdate needs rollingUpdate, with its maxSurge'];
  if (inPlace && strategy.rollingUpdate) yield [`${field}.rollingUpdate`, 'InPlace takes no rollingUpdate'];
  if (inPlace !== (controlPlane.upgradeRolloutStrategy?.type === 'InPlace'))
    yield [field, "the strategy type must be the same as the control plane's"];
  if (inPlace && group.autoscaling)
    yield ['autoscalingConfiguration', 'InPlace cannot be used with autoscaling'];
  if (inPlace && isBottlerocket(group)) yield [field, 'InPlace cannot be used with Bottlerocket'];
  if (isBottlerocket(group) && minorsBetween(LAST_BOTTLEROCKET, group.minor) > 0)
    yield ['machineGroupRef', `Bottlerocket, the default osFamily, stops at Kubernetes ${LAST_BOTTLEROCKET}`];
  if (group.spec.kubeletConfiguration?.providerID !== undefined)
    yield ['kubeletConfiguration.providerID', "providerID is EKS Anywhere's to set"];
  yield* healthCheckFaults(group.spec.machineHealthCheck);
}

function* nodeFaults({ spec: { labels = {}, taints = [] } }: NodeGroup): Generator<Fault> {
  const invalid = Object.entries(labels).find(([key, value]) => !isValidLabel(key, value));
  if (invalid) yield ['labels', `${invalid.join('=')} is not a valid Kubernetes label`];
  const message = `a taint needs a key and value that would be valid in a label, and one of the effects ${listOf(TAINT_EFFECTS)}`;
  if (
    taints.some(({ key, value = '', effect }) => !isValidLabel(key, value) || !TAINT_EFFECTS.includes(effect))
  )
    yield ['taints', message];
}

function* controlPlaneFaults(specs: Specs): Generator<Fault> {
  const { count, taints, endpoint, certSans, upgradeRolloutStrategy } =
    specs.cluster.spec.controlPlaneConfiguration;
  const surge = upgradeRolloutStrategy?.rollingUpdate?.maxSurge ?? 1;
  const surgeField = 'upgradeRolloutStrategy.rollingUpdate.maxSurge';
  if (count < 1 || count % 2 === 0)
    yield ['count', `count must be positive and odd, for etcd's quorum, not ${count}`];
  if (endpoint.host === '') yield ['endpoint', 'endpoint.host must be set'];
  if (certSans?.some((name) => !isIP(name) && !HOLDS_DOMAIN.test(name)))
    yield ['certSans', 'each of certSans must be an IP address or a domain name'];
  if (taints && !hasWorkers(specs)) yield ['taints', 'taints are not allowed while there is no worker group'];
  if (surge !== 0 && surge !== 1) yield [surgeField, 'maxSurge must be 0 or 1'];
  if (surge === 0 && count < 3) yield [surgeField, 'maxSurge 0 needs at least 3 nodes; use 1, or InPlace'];
}

function* workerFaults({ name = '', spec, pin, autoscaling }: NodeGroup, specs: Specs): Generator<Fault> {
  const { kubernetesVersion } = specs.cluster.spec;
  const sameName = workersOf(specs).filter((worker) => worker.name === name);
  const numbers = Object.values(spec.upgradeRolloutStrategy?.rollingUpdate ?? {});
  const { minCount = 0, maxCount = spec.count } = autoscaling ?? {};
  const behind = minorsBetween(pin, kubernetesVersion);
  const rollingField = 'upgradeRolloutStrategy.rollingUpdate';
  if (!DNS_NAME.test(name)) yield ['name', 'name must be given, in lower-case letters, digits and dashes'];
  if (sameName[0] !== spec) yield ['name', 'another group has the same name'];
  if (spec.count < 0) yield ['count', 'count cannot be negative'];
  if (autoscaling && (minCount < 0 || minCount > spec.count || spec.count > maxCount))
    yield ['autoscalingConfiguration', 'autoscaling needs 0 <= minCount <= count <= maxCount'];
  if (numbers.some((number) => number < 0))
    yield [rollingField, 'maxSurge and maxUnavailable cannot be negative'];
  if (numbers.length > 0 && numbers.every((number) => number === 0))
    yield [rollingField, 'maxSurge and maxUnavailable cannot both be 0'];
  yield* minorFaults(pin);
  if (behind < 0)
    yield ['kubernetesVersion', `the pin ${pin} is ahead of the cluster's ${kubernetesVersion}`];
  if (behind > 2)
    yield [
      'kubernetesVersion',
      `the pin ${pin} is more than two minors behind the cluster's ${kubernetesVersion}; raise it`,
    ];
}
