import { EksaKind } from '../../kube/kinds.js';
import { isType } from '../../kube/objects.js';
import { keysOf } from '../../model/desired.js';
import { annotationOf } from '../../model/marks.js';
import { blocker, type Finding, warning } from '../../plan/finding.js';
import { withBrackets } from '../../support/fields.js';
import { type Json, sameJson, valueAt } from '../../support/json.js';
import { predates, SINCE } from './releases.js';
import type { MachineSpec } from './schema.js';
import {
  addOnOf,
  affinityOf,
  type Config,
  describeGroup,
  findNodeGroup,
  isEdited,
  isSelfManaged,
  machinesOf,
  nameOf,
  nodeGroupsOf,
  placeOf,
  type Subject,
  selectionField,
} from './specs.js';

const FIXED_IN_CLUSTER = [
  'datacenterRef',
  'managementCluster',
  'controlPlaneConfiguration.endpoint',
  'clusterNetwork.pods',
  'clusterNetwork.services',
  'clusterNetwork.dns',
  'clusterNetwork.nodes',
  'proxyConfiguration.httpProxy',
  'proxyConfiguration.httpsProxy',
];
const FIXED_IN_GROUP = ['machineGroupRef', 'labels', 'taints'];
const FIXED_IN_MACHINE = ['osFamily', 'users.0.name', 'users.0.sshAuthorizedKeys.0'];
const FIXED_KINDS = [EksaKind.awsIamConfig, EksaKind.fluxConfig];

/** An OIDCConfig with this annotation may be edited. */
const MANAGED_BY = 'anywhere.eks.amazonaws.com/managed-by';

const PUT_BACK = 'Put the old value back';
const NEW_GROUP = 'Put the old value back, or replace the group with one of another name';
const NEW_MACHINE = 'Put the old value back, or move the nodes to a new group with a new machine config';

function fixed(config: Config, field: string, fix: string, when = ''): Finding {
  const message = `${nameOf(config)}: ${withBrackets(field)} cannot be changed${when}. ${fix}.`;
  return blocker('immutable-field', message, placeOf(config, 'spec', ...keysOf(field)));
}

function differs(before: Json | undefined, after: Json | undefined, field: string): boolean {
  return !sameJson(valueAt(before, field), valueAt(after, field));
}

function changes({ stored, spec }: Config, field: string): boolean {
  return stored !== undefined && differs(stored.spec, spec, field);
}

/**
 * The changes that EKS Anywhere's CLI or webhooks forbid. The Cluster's webhook skips these checks while the Cluster
 * is paused, as it is during refit's write. See pkg/api/v1alpha1/cluster_webhook.go and
 * pkg/validations/upgradevalidations/immutable_fields.go.
 */
export function* checkImmutable(subject: Subject): Generator<Finding> {
  yield* checkCluster(subject);
  yield* checkAddOns(subject);
  yield* checkGroups(subject);
  yield* checkDatacenter(subject);
  for (const machine of machinesOf(subject.desired)) {
    yield* checkMachine(machine);
    yield* checkSelector(machine, subject.controller);
  }
}

function* checkCluster({ current, desired, controller }: Subject): Generator<Finding> {
  const { cluster } = desired;
  yield* FIXED_IN_CLUSTER.filter((field) => changes(cluster, field)).map((field) =>
    fixed(cluster, field, PUT_BACK),
  );
  // The webhook ignores the order, though the nodes are rendered with it.
  const [oldNoProxy, noProxy] = [current.cluster, cluster].map(({ spec }) =>
    spec.proxyConfiguration?.noProxy?.toSorted(),
  );
  if (!sameJson(oldNoProxy, noProxy)) yield fixed(cluster, 'proxyConfiguration.noProxy', PUT_BACK);

  const oldCni = current.cluster.spec.clusterNetwork?.cniConfig ?? {};
  const cni = cluster.spec.clusterNetwork?.cniConfig ?? {};
  if (!oldCni.cilium !== !cni.cilium) {
    yield fixed(cluster, 'clusterNetwork.cniConfig', PUT_BACK, ' to another plugin');
  }
  if (oldCni.cilium?.skipUpgrade && !cni.cilium?.skipUpgrade && predates(controller, 'managingCiliumAgain')) {
    const field = 'clusterNetwork.cniConfig.cilium.skipUpgrade';
    yield fixed(cluster, field, PUT_BACK, ' back to false in this release');
  }
}

function* checkAddOns({ current, desired, controller }: Subject): Generator<Finding> {
  const { cluster } = desired;
  if (changes(cluster, 'gitOpsRef') && (current.cluster.spec.gitOpsRef || !isSelfManaged(desired))) {
    yield fixed(cluster, 'gitOpsRef', PUT_BACK);
  }

  const [oldIam, iam] = [current, desired].map((specs) => addOnOf(specs, EksaKind.awsIamConfig));
  const isSwapped = oldIam && iam && nameOf(oldIam) !== nameOf(iam);
  if (isSwapped || (!oldIam !== !iam && predates(controller, 'iamChange'))) {
    yield fixed(cluster, 'identityProviderRefs', PUT_BACK, ' where it names an AWSIamConfig');
  }

  const oidc = addOnOf(desired, EksaKind.oidcConfig);
  if (oidc?.stored && isEdited(oidc) && !annotationOf(oidc.stored.object, MANAGED_BY)) {
    const message = `EKS Anywhere's webhook refuses an edit to ${nameOf(oidc)}. Give the edited config a new name, and refer to that.`;
    yield blocker('oidc-edit', message, placeOf(oidc, 'spec'));
  }
  for (const addOn of desired.addOns) {
    if (!addOn.stored || !isEdited(addOn) || !FIXED_KINDS.some((kind) => isType(addOn.object, kind)))
      continue;
    const message = `${nameOf(addOn)} cannot be edited. Put the old values back.`;
    yield blocker('immutable-field', message, placeOf(addOn, 'spec'));
  }
}

function* checkGroups({ current, desired }: Subject): Generator<Finding> {
  for (const group of nodeGroupsOf(desired)) {
    const old = findNodeGroup(current, group.name);
    for (const field of FIXED_IN_GROUP.filter((field) => old && differs(old.spec, group.spec, field))) {
      const message = `The ${field} of ${describeGroup(group)} cannot be changed. ${group.name ? NEW_GROUP : PUT_BACK}.`;
      yield blocker('immutable-field', message, placeOf(desired.cluster, ...group.path, field));
    }
  }
}

function* checkDatacenter({ desired: { cluster, datacenter } }: Subject): Generator<Finding> {
  if (changes(datacenter, 'tinkerbellIP')) yield fixed(datacenter, 'tinkerbellIP', PUT_BACK);
  if (changes(datacenter, 'hookImagesURLPath') && !changes(cluster, 'kubernetesVersion')) {
    const when = ' except along with kubernetesVersion';
    yield fixed(datacenter, 'hookImagesURLPath', 'Leave it for the next upgrade', when);
  }
}

function* checkSelector(machine: Config<MachineSpec>, controller?: string): Generator<Finding> {
  if (!machine.stored || sameJson(affinityOf(machine.stored.spec), affinityOf(machine.spec))) return;
  const field = selectionField(machine.spec);
  if (predates(controller, 'selectorChange')) {
    const when = ` before EKS Anywhere ${SINCE.selectorChange}, and ${controller} is running`;
    yield fixed(machine, field, NEW_MACHINE, when);
  } else if (controller === undefined) {
    const message = `${nameOf(machine)}: changing ${field} needs EKS Anywhere ${SINCE.selectorChange} or later, and the running release is not known.`;
    yield warning('release-unchecked', message, placeOf(machine, 'spec', field));
  }
}

function* checkMachine(machine: Config<MachineSpec>): Generator<Finding> {
  if (!machine.stored) return;
  const broken = FIXED_IN_MACHINE.filter((field) => changes(machine, field));
  yield* broken.map((field) => fixed(machine, field, NEW_MACHINE));
  const sizes = ({ users = [] }: MachineSpec) => [users.length, users[0]?.sshAuthorizedKeys.length ?? 0];
  if (!sameJson(sizes(machine.stored.spec), sizes(machine.spec))) {
    yield fixed(machine, 'users', NEW_MACHINE, " in the number of users, or of the first user's keys");
  } else if (changes(machine, 'users') && !broken.some((field) => field.startsWith('users'))) {
    const message = `${nameOf(machine)}: only the first user's first key ever reaches a node, so this change to users has no effect.`;
    yield warning('no-effect', message, placeOf(machine, 'spec', 'users'));
  }
}
