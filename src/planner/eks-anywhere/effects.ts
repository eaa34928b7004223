import type { Certainty } from '../../plan/steps/base.js';
import { isWithin } from '../../support/fields.js';
import { isObject, type Json, sameJson } from '../../support/json.js';
import { firstKeyOf } from './defaults.js';
import { affinityOf, isBottlerocket, type NodeGroup, type Specs, workersOf } from './specs.js';

/** Where an edit lands among the objects that the controller renders for one group. */
export interface Effect {
  /** Its TinkerbellMachineTemplate is regenerated. */
  machine?: Certainty;
  /** A worker group's KubeadmConfigTemplate is regenerated, or the control plane's kubeadm settings are edited. */
  config?: Certainty;
  /** The controller takes a template that only lost something for unchanged, and keeps its name. */
  overlooked?: 'machine' | 'config';
  /** No rule covers the field. */
  unknown?: boolean;
}

/** One group on both sides of a write. */
export interface Sides {
  before: Specs;
  after: Specs;
  old: NodeGroup;
  group: NodeGroup;
  releaseChanges: boolean;
}

export type Scope = 'cluster' | 'group' | 'datacenter' | 'machine' | 'template' | 'identity';
type Rule = (sides: Sides, isSecret: boolean) => Effect;

const certainIf = (condition: unknown): Certainty | undefined => (condition ? 'certain' : undefined);
const isControlPlane = ({ group }: Sides) => group.role === 'control-plane';

const nothing: Rule = () => ({});
const config: Rule = () => ({ config: 'certain' });
const controlPlaneConfig: Rule = (sides) => ({ config: certainIf(isControlPlane(sides)) });
const configAndDefaultWorkflow: Rule = ({ group }) => ({
  config: 'certain',
  machine: certainIf(!group.template),
});

/** Bottlerocket's bootstrap images, and its OS image unless one is given, come with the release. */
function bundledImages({ group }: Sides, osImage: Certainty, bootstrapImages: Certainty): Effect {
  if (!isBottlerocket(group)) return {};
  return { config: bootstrapImages, machine: group.imageUrl || group.template ? undefined : osImage };
}

const version: Rule = (sides) => {
  if (sides.old.minor === sides.group.minor) return {};
  return {
    ...bundledImages(sides, 'certain', 'possible'),
    ...(isControlPlane(sides) && { config: 'certain' }),
  };
};

const release: Rule = (sides) => {
  if (!sides.releaseChanges) return {};
  return {
    ...bundledImages(sides, 'possible', 'certain'),
    ...(isControlPlane(sides) && { config: 'certain' }),
  };
};

const image: Rule = ({ old, group }, isSecret) => ({
  machine: certainIf(!group.template && (isSecret || old.imageUrl !== group.imageUrl)),
});

const workflow: Rule = ({ old, group }, isSecret) => ({
  machine: certainIf(isSecret || !sameJson(old.template?.spec, group.template?.spec)),
});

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

/** A workflow is rewritten to pull through the mirror. The default one may or may not pull anything. */
const mirror: Rule = (sides) => {
  const { template } = sides.group;
  const [before, after] = [sides.before, sides.after].map(
    ({ cluster }) => cluster.spec.registryMirrorConfiguration,
  );
  const hasMoved = before?.endpoint !== after?.endpoint || before?.port !== after?.port;
  const isRewritten = hasMoved || !sameJson(before?.ociNamespaces, after?.ociNamespaces);
  const pullsPublicImages = !template || JSON.stringify(template.spec).includes('public.ecr.aws');
  const mayBeOverlooked = isBottlerocket(sides.group) && !isControlPlane(sides) && onlyRemoves(before, after);
  return {
    config: mayBeOverlooked ? 'possible' : 'certain',
    machine: isRewritten && pullsPublicImages ? (certainIf(template && hasMoved) ?? 'possible') : undefined,
  };
};

const identityProviders: Rule = (sides) => {
  const [before, after] = [sides.before, sides.after].map(({ cluster, others }) =>
    others
      .filter(({ object }) => cluster.spec.identityProviderRefs?.some(({ kind }) => kind === object.kind))
      .map(({ object, spec }) => [object.kind, spec]),
  );
  return {
    config: certainIf(
      isControlPlane(sides) && !sameJson(Object.fromEntries(before ?? []), Object.fromEntries(after ?? [])),
    ),
  };
};

/** With no worker group the control plane is untainted, and its kube-vip also serves Services. */
const hasWorkers: Rule = (sides) => {
  const [had, has] = [sides.before, sides.after].map((specs) => workersOf(specs).length > 0);
  return { config: certainIf(isControlPlane(sides) && had !== has) };
};

/** By the object that holds a field, and the field's path under its spec or its group. */
const RULES: Record<Scope, Record<string, Rule>> = {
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
    workerNodeGroupConfigurations: hasWorkers,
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
    osImageURL: (sides, isSecret) => image(sides, isSecret && !sides.group.machine.spec.osImageURL),
    isoBoot: () => ({ machine: 'certain' }),
    tinkerbellIP: ({ group, after }) => ({
      machine: certainIf(!group.template || after.datacenter.spec.isoBoot),
    }),
    skipLoadBalancerDeployment: ({ after }) => ({ config: certainIf(workersOf(after).length === 0) }),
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

export function effectOf(edit: { scope: Scope; field: string; isSecret: boolean }, sides: Sides): Effect {
  const rule = Object.entries(RULES[edit.scope]).find(
    ([field]) => field === '' || isWithin(edit.field, field),
  );
  return rule ? rule[1](sides, edit.isSecret) : { machine: 'possible', config: 'possible', unknown: true };
}

/** The controller's test for "unchanged": unset fields are ignored, and a list matches a longer one that starts with it. */
function onlyRemoves(before: Json | undefined, after: Json | undefined): boolean {
  if (after === undefined || after === '') return true;
  if (Array.isArray(after)) {
    return Array.isArray(before) && after.every((item, index) => onlyRemoves(before[index], item));
  }
  if (!isObject(after)) return before === after;
  return isObject(before) && Object.keys(after).every((key) => onlyRemoves(before[key], after[key]));
}
