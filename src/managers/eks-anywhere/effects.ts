import type { Certainty } from '../../plan/steps/base.js';
import { blanked, isUncomparable, placeholdersIn } from '../../secrets/placeholders.js';
import { isWithin } from '../../support/fields.js';
import { isObject, type Json, sameJson } from '../../support/json.js';
import { firstKeyOf } from './defaults.js';
import { affinityOf, hasWorkers, isBottlerocket, type NodeGroup, type Specs } from './specs.js';

/** Where an edit lands among the objects that the controller renders for one group. */
export interface Effect {
  /** Its TinkerbellMachineTemplate is regenerated. */
  machine?: Certainty;
  /** A worker group's KubeadmConfigTemplate is regenerated, or the control plane's kubeadm settings are edited. */
  config?: Certainty;
  /** The edit only removes something, so the controller treats the template as unchanged and keeps its name. */
  overlooked?: 'machine' | 'config';
  /** No rule covers the field. */
  unknown?: boolean;
}

export const NO_RULE: Effect = { machine: 'possible', config: 'possible', unknown: true };

/** One group on both sides of a write. */
export interface Sides {
  before: Specs;
  after: Specs;
  old: NodeGroup;
  group: NodeGroup;
  releaseChanges: boolean;
}

/** The kind of object, or part of one, that holds a field. */
export type Holder = 'cluster' | 'group' | 'datacenter' | 'machine' | 'template' | 'identity';

type Rule = (sides: Sides) => Effect;

const certainIf = (condition: unknown): Certainty | undefined => (condition ? 'certain' : undefined);
const possibleIf = (condition: unknown): Certainty | undefined => (condition ? 'possible' : undefined);
const isControlPlane = ({ group }: Sides) => group.role === 'control-plane';

const nothing: Rule = () => ({});
const config: Rule = () => ({ config: 'certain' });
const controlPlaneConfig: Rule = (sides) => ({ config: certainIf(isControlPlane(sides)) });
const configAndDefaultWorkflow: Rule = ({ group }) => ({
  config: 'certain',
  machine: certainIf(!group.template),
});

/** Bottlerocket's OS image comes with the release, unless the specs name one. */
function usesBundledImage(group: NodeGroup): boolean {
  return isBottlerocket(group) && !group.imageUrl && !group.template;
}

/** A control plane's settings name its own components' images, and Bottlerocket's name its bootstrap images. */
const version: Rule = (sides) => {
  const { old, group } = sides;
  if (old.minor === group.minor) return {};
  return {
    machine: certainIf(usesBundledImage(group)),
    config: certainIf(isControlPlane(sides)) ?? possibleIf(isBottlerocket(group)),
  };
};

const release: Rule = (sides) => {
  if (!sides.releaseChanges) return {};
  return {
    machine: possibleIf(usesBundledImage(sides.group)),
    config: certainIf(isControlPlane(sides) || isBottlerocket(sides.group)),
  };
};

const image: Rule = ({ old, group }) => ({
  machine: certainIf(!group.template && old.imageUrl !== group.imageUrl),
});

const workflow: Rule = ({ old, group }) => {
  const [before, after] = [old.template?.spec ?? null, group.template?.spec ?? null];
  if (sameJson(before, after)) return {};
  // A saved snapshot cannot tell whether the text that it hides is the file's.
  const mayBeEqual =
    sameJson(blanked(before), blanked(after)) && [...placeholdersIn(before)].some(isUncomparable);
  return { machine: mayBeEqual ? 'possible' : 'certain' };
};

const selection: Rule = ({ old, group }) => {
  const [before, after] = [affinityOf(old.machine.spec), affinityOf(group.machine.spec)];
  if (sameJson(before, after)) return {};
  return onlyRemoves(before, after) ? { overlooked: 'machine' } : { machine: 'certain' };
};

const hostSettings: Rule = (sides) => {
  const [before, after] = [sides.old, sides.group].map(({ machine }) => machine.spec.hostOSConfiguration);
  return !isControlPlane(sides) && onlyRemoves(before, after)
    ? { overlooked: 'config' }
    : { config: 'certain' };
};

const firstUser: Rule = ({ old, group }) => {
  const login = ({ machine: { spec } }: NodeGroup) => `${spec.users?.[0]?.name} ${firstKeyOf(spec)}`;
  return { config: certainIf(login(old) !== login(group)) };
};

const mirror: Rule = (sides) => {
  const { group } = sides;
  const before = sides.before.cluster.spec.registryMirrorConfiguration;
  const after = sides.after.cluster.spec.registryMirrorConfiguration;
  const hasMoved = before?.endpoint !== after?.endpoint || before?.port !== after?.port;
  // Bottlerocket's settings hold little but the mirror's address, and the controller overlooks its removal.
  const config = isBottlerocket(group) && !(hasMoved && after) ? 'possible' : 'certain';
  if (!hasMoved && sameJson(before?.ociNamespaces, after?.ociNamespaces)) return { config };

  // A workflow is rewritten to pull through the mirror. The default one may or may not pull anything.
  if (!group.template) return { config, machine: 'possible' };
  if (!JSON.stringify(group.template.spec).includes('public.ecr.aws')) return { config };
  return { config, machine: hasMoved ? 'certain' : 'possible' };
};

/** By kind, since their names and their order are not rendered. */
function identityProvidersOf({ cluster, addOns }: Specs): Json {
  const kinds = cluster.spec.identityProviderRefs?.map(({ kind }) => kind) ?? [];
  const providers = addOns.filter(({ object }) => kinds.includes(object.kind));
  return Object.fromEntries(providers.map(({ object, spec }) => [object.kind, spec]));
}

const identityProviders: Rule = (sides) => {
  const isSame = sameJson(identityProvidersOf(sides.before), identityProvidersOf(sides.after));
  return { config: certainIf(isControlPlane(sides) && !isSame) };
};

/** With no worker group the control plane is untainted, and its kube-vip also serves Services. */
const firstOrLastWorkerGroup: Rule = (sides) => ({
  config: certainIf(isControlPlane(sides) && hasWorkers(sides.before) !== hasWorkers(sides.after)),
});

/**
 * By the object that holds a field, and the field's path under its spec or its group. `''` is any field. See
 * pkg/providers/tinkerbell/template.go and the templates in config/ beside it.
 */
const RULES: Record<Holder, Record<string, Rule>> = {
  cluster: {
    kubernetesVersion: version,
    eksaVersion: release,
    bundlesRef: release,
    proxyConfiguration: configAndDefaultWorkflow,
    registryMirrorConfiguration: mirror,
    'clusterNetwork.dns': config,
    'clusterNetwork.cniConfig': nothing,
    podIamConfig: controlPlaneConfig,
    identityProviderRefs: identityProviders,
    workerNodeGroupConfigurations: firstOrLastWorkerGroup,
    controlPlaneConfiguration: nothing,
    machineHealthCheck: nothing,
    packages: nothing,
    licenseToken: nothing,
    gitOpsRef: nothing,
  },
  group: {
    kubernetesVersion: version,
    labels: config,
    taints: config,
    kubeletConfiguration: ({ group }) => ({ config: certainIf(!isBottlerocket(group)) }),
    endpoint: config,
    certSans: config,
    apiServerExtraArgs: config,
    auditPolicyContent: config,
    skipAdmissionForSystemResources: config,
    skipLoadBalancerDeployment: config,
    count: nothing,
    autoscalingConfiguration: nothing,
    upgradeRolloutStrategy: nothing,
    machineHealthCheck: nothing,
  },
  datacenter: {
    osImageURL: image,
    isoBoot: () => ({ machine: 'certain' }),
    tinkerbellIP: ({ group, after }) => ({
      machine: certainIf(!group.template || after.datacenter.spec.isoBoot),
    }),
    skipLoadBalancerDeployment: ({ after }) => ({ config: certainIf(!hasWorkers(after)) }),
    hookImagesURLPath: nothing,
    hookIsoURL: nothing,
    loadBalancerInterface: nothing,
  },
  machine: {
    osImageURL: image,
    templateRef: workflow,
    hardwareSelector: selection,
    hardwareAffinity: selection,
    osFamily: configAndDefaultWorkflow,
    users: firstUser,
    hostOSConfiguration: hostSettings,
  },
  template: { template: workflow },
  identity: { '': controlPlaneConfig },
};

export function effectOf(holder: Holder, path: string, sides: Sides): Effect {
  const rules = Object.entries(RULES[holder]);
  const [, rule] = rules.find(([field]) => field === '' || isWithin(path, field)) ?? [];
  return rule ? rule(sides) : NO_RULE;
}

/**
 * The controller's test for "unchanged": unset fields are ignored, and a list matches a longer one that starts with
 * it. See pkg/providers/tinkerbell/machinetemplate.go.
 */
export function onlyRemoves(before: Json | undefined, after: Json | undefined): boolean {
  if (after === undefined || after === '') return true;
  if (Array.isArray(after)) {
    return Array.isArray(before) && after.every((item, index) => onlyRemoves(before[index], item));
  }
  if (!isObject(after)) return before === after;
  return isObject(before) && Object.keys(after).every((key) => onlyRemoves(before[key], after[key]));
}
