import { isIP } from 'node:net';
import semver from 'semver';
import { EksaKind } from '../../kube/kinds.js';
import { isValidLabel } from '../../model/node-labels.js';
import type { Finding } from '../../plan/finding.js';
import { parseDuration, SECOND } from '../../support/duration.js';
import { listOf } from '../../support/words.js';
import { addOnRules, cniRules, oidcRules } from './add-on-validity.js';
import { checkImage, datacenterRules, hostRules, machineRules, selectionRules } from './config-validity.js';
import { MINOR, minorsBetween } from './minors.js';
import { brokenRules, GO_DURATION, type Rule } from './rule.js';
import type { WorkerSpec } from './schema.js';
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
  type Specs,
  workersOf,
} from './specs.js';

const DNS_NAME = /^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$/;
const HOLDS_DOMAIN = /[a-z0-9]\.[a-z0-9][a-z0-9-]{0,61}[a-z0-9]/;
const PACKAGE_REGISTRY = /783794618700\.dkr\.ecr\..*\.amazonaws\.com/;
const TAINT_EFFECTS = ['NoSchedule', 'PreferNoSchedule', 'NoExecute'];
const LAST_BOTTLEROCKET = '1.28';

/** What the webhooks would refuse, and what the controller would stall on once the write had been accepted. */
export function checkValidity(specs: Specs): Finding[] {
  const { cluster, datacenter } = specs;
  const inSpec = (config: Config, rules: Rule[]) => brokenRules(config, ['spec'], nameOf(config), rules);
  const groups = nodeGroupsOf(specs);
  const inGroup = (group: NodeGroup) => {
    const ofRole = group.role === 'worker' ? workerRules(group, specs) : controlPlaneRules(specs);
    const rules = [...groupRules(group, specs), ...nodeRules(group), ...ofRole];
    return brokenRules(cluster, group.path, `In ${describeGroup(group)}`, rules);
  };
  const machines = machinesOf(specs);
  return [
    ...inSpec(cluster, [...clusterRules(specs), ...cniRules(cluster), ...addOnRules(specs)]),
    ...specs.addOns.flatMap((addOn) => inSpec(addOn, oidcRules(addOn))),
    ...groups.flatMap(inGroup),
    ...inSpec(datacenter, datacenterRules(specs)),
    ...machines.flatMap((machine) =>
      inSpec(machine, [
        ...machineRules(machine, machines, datacenter.spec),
        ...selectionRules(machine.spec),
        ...hostRules(machine),
      ]),
    ),
    ...groups.flatMap((group) => checkImage(group, specs)),
  ];
}

function isCidr(block: string): boolean {
  const [, address = '', bits] = /^(.+)\/(\d{1,3})$/.exec(block) ?? [];
  return isIP(address) !== 0 && Number(bits) <= (isIP(address) === 4 ? 32 : 128);
}

function minorRule(version: string | undefined): Rule {
  const message = 'kubernetesVersion must be a minor such as "1.34", with no v and no patch';
  return [version !== undefined && !MINOR.test(version), 'kubernetesVersion', message];
}

/** Cluster API's webhook judges the rendered MachineHealthCheck, and the controller then fails without a word. */
function healthCheckRules({ machineHealthCheck = {} }: Pick<WorkerSpec, 'machineHealthCheck'>): Rule[] {
  const { nodeStartupTimeout = '0', maxUnhealthy = 0 } = machineHealthCheck;
  const startup = parseDuration(nodeStartupTimeout) ?? 0;
  return [
    ...(['nodeStartupTimeout', 'unhealthyMachineTimeout'] as const).map((field): Rule => {
      const isBroken = !GO_DURATION.test(machineHealthCheck[field] ?? '0');
      return [isBroken, `machineHealthCheck.${field}`, `${field} must be a duration such as 10m or 1h30m`];
    }),
    [
      startup >= SECOND && startup < 30 * SECOND,
      'machineHealthCheck.nodeStartupTimeout',
      'nodeStartupTimeout must be at least 30s, or 0s to turn it off',
    ],
    [
      typeof maxUnhealthy === 'string' && !/^\d+%$/.test(maxUnhealthy),
      'machineHealthCheck.maxUnhealthy',
      'maxUnhealthy must be a number with no quotes, or a percentage',
    ],
  ];
}

function clusterRules(specs: Specs): Rule[] {
  const { spec } = specs.cluster;
  const workers = workersOf(specs);
  const { pods, services } = spec.clusterNetwork ?? {};
  const groupsField = 'workerNodeGroupConfigurations';
  const mirror = spec.registryMirrorConfiguration;
  const port = Number(mirror?.port);
  return [
    minorRule(spec.kubernetesVersion),
    [spec.kubernetesVersion === '1.20', 'kubernetesVersion', 'Kubernetes 1.20 does not run on bare metal'],
    [
      spec.eksaVersion && !semver.valid(spec.eksaVersion),
      'eksaVersion',
      'eksaVersion must be a release such as v0.26.1',
    ],
    [
      spec.eksaVersion && spec.bundlesRef,
      'bundlesRef',
      'eksaVersion and bundlesRef exclude each other; remove bundlesRef',
    ],
    [
      spec.externalEtcdConfiguration,
      'externalEtcdConfiguration',
      'external etcd is not supported on bare metal',
    ],
    [spec.etcdEncryption, 'etcdEncryption', 'etcdEncryption is not supported on bare metal'],
    [
      workers.length === 0 && minorsBetween('1.21', spec.kubernetesVersion) <= 0,
      groupsField,
      'up to Kubernetes 1.21 a cluster needs a worker group',
    ],
    [
      workers.length > 0 && isSelfManaged(specs) && !workers.some(canRunAnyPod),
      groupsField,
      'a self-managed cluster needs one worker group with no NoSchedule or NoExecute taint',
    ],
    [
      !pods?.cidrBlocks?.every(isCidr),
      'clusterNetwork.pods',
      'clusterNetwork.pods.cidrBlocks must list a CIDR block',
    ],
    [
      !services?.cidrBlocks?.every(isCidr),
      'clusterNetwork.services',
      'clusterNetwork.services.cidrBlocks must list a CIDR block',
    ],
    [mirror && !mirror.endpoint, 'registryMirrorConfiguration', 'a registry mirror needs an endpoint'],
    [
      mirror && !(port >= 1 && port <= 65535),
      'registryMirrorConfiguration.port',
      "the mirror's port must be from 1 to 65535",
    ],
    [
      mirror?.ociNamespaces?.some(({ registry }) => registry === ''),
      'registryMirrorConfiguration.ociNamespaces',
      'each of ociNamespaces needs a registry',
    ],
    [
      (mirror?.ociNamespaces ?? []).filter(({ registry }) => PACKAGE_REGISTRY.test(registry)).length > 1,
      'registryMirrorConfiguration.ociNamespaces',
      'only one of ociNamespaces may mirror the curated packages',
    ],
    ...healthCheckRules(spec),
  ];
}

function groupRules(group: NodeGroup, { cluster }: Specs): Rule[] {
  const controlPlane = cluster.spec.controlPlaneConfiguration;
  const { machineGroupRef, upgradeRolloutStrategy: strategy } = group.spec;
  const field = 'upgradeRolloutStrategy';
  const inPlace = strategy?.type === 'InPlace';
  return [
    [
      machineGroupRef.kind !== EksaKind.machineConfig.kind,
      'machineGroupRef',
      `machineGroupRef.kind must be ${EksaKind.machineConfig.kind}`,
    ],
    [
      strategy && !inPlace && strategy.type !== 'RollingUpdate',
      field,
      `${field}.type must be RollingUpdate or InPlace`,
    ],
    // On a control plane the webhook lets this through, and the controller then crashes on it.
    [
      strategy?.type === 'RollingUpdate' && !strategy.rollingUpdate,
      field,
      'RollingUpdate needs rollingUpdate, with its maxSurge',
    ],
    [inPlace && strategy.rollingUpdate, `${field}.rollingUpdate`, 'InPlace takes no rollingUpdate'],
    [
      inPlace !== (controlPlane.upgradeRolloutStrategy?.type === 'InPlace'),
      field,
      "the strategy type must be the same as the control plane's",
    ],
    [inPlace && group.autoscaling, 'autoscalingConfiguration', 'InPlace cannot be used with autoscaling'],
    [inPlace && isBottlerocket(group), field, 'InPlace cannot be used with Bottlerocket'],
    [
      isBottlerocket(group) && minorsBetween(LAST_BOTTLEROCKET, group.minor) > 0,
      'machineGroupRef',
      `Bottlerocket, the default osFamily, stops at Kubernetes ${LAST_BOTTLEROCKET}`,
    ],
    [
      group.spec.kubeletConfiguration?.providerID !== undefined,
      'kubeletConfiguration.providerID',
      "providerID is EKS Anywhere's to set",
    ],
    ...healthCheckRules(group.spec),
  ];
}

function nodeRules({ spec: { labels = {}, taints = [] } }: NodeGroup): Rule[] {
  const invalid = Object.entries(labels).find(([key, value]) => !isValidLabel(key, value));
  return [
    [invalid, 'labels', `${invalid?.join('=')} is not a valid Kubernetes label`],
    [
      taints.some(
        ({ key, value = '', effect }) => !isValidLabel(key, value) || !TAINT_EFFECTS.includes(effect),
      ),
      'taints',
      `a taint needs a key and value that would be valid in a label, and one of the effects ${listOf(TAINT_EFFECTS)}`,
    ],
  ];
}

function controlPlaneRules(specs: Specs): Rule[] {
  const { count, taints, endpoint, certSans, upgradeRolloutStrategy } =
    specs.cluster.spec.controlPlaneConfiguration;
  const surge = upgradeRolloutStrategy?.rollingUpdate?.maxSurge ?? 1;
  const surgeField = 'upgradeRolloutStrategy.rollingUpdate.maxSurge';
  return [
    [
      count < 1 || count % 2 === 0,
      'count',
      `count must be positive and odd, for etcd's quorum, not ${count}`,
    ],
    [endpoint.host === '', 'endpoint', 'endpoint.host must be set'],
    [
      certSans?.some((name) => !isIP(name) && !HOLDS_DOMAIN.test(name)),
      'certSans',
      'each of certSans must be an IP address or a domain name',
    ],
    [taints && !hasWorkers(specs), 'taints', 'taints are not allowed while there is no worker group'],
    [surge !== 0 && surge !== 1, surgeField, 'maxSurge must be 0 or 1'],
    [surge === 0 && count < 3, surgeField, 'maxSurge 0 needs at least 3 nodes; use 1, or InPlace'],
  ];
}

function workerRules({ name = '', spec, pin, autoscaling }: NodeGroup, specs: Specs): Rule[] {
  const { kubernetesVersion } = specs.cluster.spec;
  const namesakes = workersOf(specs).filter((worker) => worker.name === name);
  const numbers = Object.values(spec.upgradeRolloutStrategy?.rollingUpdate ?? {});
  const { minCount = 0, maxCount = spec.count } = autoscaling ?? {};
  const behind = minorsBetween(pin, kubernetesVersion);
  const rollingField = 'upgradeRolloutStrategy.rollingUpdate';
  return [
    [!DNS_NAME.test(name), 'name', 'name must be given, in lower-case letters, digits and dashes'],
    [namesakes[0] !== spec, 'name', 'another group has the same name'],
    [spec.count < 0, 'count', 'count cannot be negative'],
    [
      autoscaling && (minCount < 0 || minCount > spec.count || spec.count > maxCount),
      'autoscalingConfiguration',
      'autoscaling needs 0 <= minCount <= count <= maxCount',
    ],
    [numbers.some((number) => number < 0), rollingField, 'maxSurge and maxUnavailable cannot be negative'],
    [
      numbers.length > 0 && numbers.every((number) => number === 0),
      rollingField,
      'maxSurge and maxUnavailable cannot both be 0',
    ],
    minorRule(pin),
    [behind < 0, 'kubernetesVersion', `the pin ${pin} is ahead of the cluster's ${kubernetesVersion}`],
    [
      behind > 2,
      'kubernetesVersion',
      `the pin ${pin} is more than two minors behind the cluster's ${kubernetesVersion}; raise it`,
    ],
  ];
}
