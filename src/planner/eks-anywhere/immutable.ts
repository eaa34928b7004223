import semver from 'semver';
import { Kind } from '../../kube/kinds.js';
import { isType, keyOf } from '../../kube/objects.js';
import type { DocumentPath } from '../../model/desired.js';
import type { Snapshot } from '../../model/snapshot.js';
import { blocker, type Finding, warning } from '../../plan/finding.js';
import { isWithin } from '../../support/fields.js';
import { type Json, keysOfBoth, sameJson, valueAt } from '../../support/json.js';
import type { MachineSpec } from './schema.js';
import {
  affinityOf,
  type Config,
  describeGroup,
  findNodeGroup,
  isSelfManaged,
  machinesOf,
  nameOf,
  nodeGroupsOf,
  placeOf,
  type Specs,
} from './specs.js';

const FIXED_IN_CLUSTER = [
  'datacenterRef',
  'managementCluster',
  'controlPlaneConfiguration.endpoint',
  'clusterNetwork.pods',
  'clusterNetwork.services',
  'clusterNetwork.dns',
  'clusterNetwork.nodes',
  'proxyConfiguration',
];
const FIXED_IN_GROUP = ['machineGroupRef', 'labels', 'taints'];
const FIXED_IN_MACHINE = ['osFamily', 'users.0.name', 'users.0.sshAuthorizedKeys.0'];

/** The first release in which each of these is allowed. */
const SINCE = {
  selectorChange: 'v0.25.0',
  iamChange: 'v0.24.0',
  managingCiliumAgain: 'v0.24.0',
  inPlaceOnRedHat: 'v0.23.5',
};

const PUT_BACK = 'Put the old value back';
const NEW_GROUP = 'Put the old value back, or replace the group with one of another name';
const NEW_MACHINE = 'Put the old value back, or move the nodes to a new group with a new machine config';

function pathOf(field: string): DocumentPath {
  return field.split('.').map((key) => (/^\d+$/.test(key) ? Number(key) : key));
}

function fixed(config: Config, field: string, fix: string, when = ''): Finding {
  const message = `${nameOf(config)}: ${field.replace(/\.(\d+)/g, '[$1]')} cannot be changed${when}. ${fix}.`;
  return blocker('immutable-field', message, placeOf(config, 'spec', ...pathOf(field)));
}

function differs(before: Json | undefined, after: Json | undefined, field: string): boolean {
  return !sameJson(valueAt(before, field), valueAt(after, field));
}

function changes({ stored, spec }: Config, field: string): boolean {
  return stored !== undefined && differs(stored.spec, spec, field);
}

/**
 * What EKS Anywhere's CLI or its webhooks forbid. The Cluster's webhook checks none of its share while
 * the Cluster is paused, as it is during refit's write, so nothing else would catch these.
 */
export function* checkImmutable(
  { current, desired }: { current: Specs; desired: Specs },
  controller: string | undefined,
  secretDifferences: Snapshot['secretDifferences'],
): Generator<Finding> {
  const { cluster, datacenter } = desired;
  const predates = (release: string) => controller !== undefined && semver.lt(controller, `${release}-0`);
  const secrets = secretDifferences[keyOf(cluster.object)] ?? [];

  for (const field of FIXED_IN_CLUSTER) {
    const isChanged = changes(cluster, field) || secrets.some((path) => isWithin(path, `spec.${field}`));
    if (isChanged) yield fixed(cluster, field, PUT_BACK);
  }
  yield* checkAddOns(current, desired, predates);

  for (const group of nodeGroupsOf(desired)) {
    const old = findNodeGroup(current, group.name);
    for (const field of FIXED_IN_GROUP.filter((field) => old && differs(old.spec, group.spec, field))) {
      const message = `The ${field} of ${describeGroup(group)} cannot be changed. ${group.name ? NEW_GROUP : PUT_BACK}.`;
      yield blocker('immutable-field', message, placeOf(cluster, ...group.path, field));
    }
    if (
      group.strategy.type === 'InPlace' &&
      group.machine.spec.osFamily === 'redhat' &&
      predates(SINCE.inPlaceOnRedHat)
    ) {
      const message = `In ${describeGroup(group)}: EKS Anywhere ${controller} supports InPlace on Ubuntu only.`;
      yield blocker('spec-invalid', message, placeOf(cluster, ...group.path, 'upgradeRolloutStrategy'));
    }
  }

  if (changes(datacenter, 'tinkerbellIP')) yield fixed(datacenter, 'tinkerbellIP', PUT_BACK);
  if (changes(datacenter, 'hookImagesURLPath') && !changes(cluster, 'kubernetesVersion')) {
    yield fixed(
      datacenter,
      'hookImagesURLPath',
      'Leave it for the next upgrade',
      ' except along with kubernetesVersion',
    );
  }

  for (const machine of machinesOf(desired)) {
    yield* checkMachine(machine);
    if (!machine.stored || sameJson(affinityOf(machine.stored.spec), affinityOf(machine.spec))) continue;
    const field = machine.spec.hardwareSelector ? 'hardwareSelector' : 'hardwareAffinity';
    if (predates(SINCE.selectorChange)) {
      yield fixed(
        machine,
        field,
        NEW_MACHINE,
        ` before EKS Anywhere ${SINCE.selectorChange}, and ${controller} is running`,
      );
    } else if (controller === undefined) {
      const message = `${nameOf(machine)}: changing ${field} needs EKS Anywhere ${SINCE.selectorChange} or later, and the running release is not known.`;
      yield warning('release-unchecked', message, placeOf(machine, 'spec', field));
    }
  }
}

function* checkAddOns(
  current: Specs,
  desired: Specs,
  predates: (release: string) => boolean,
): Generator<Finding> {
  const { cluster } = desired;
  const [old, next] = [current.cluster.spec, cluster.spec];

  const [oldCni = {}, cni = {}] = [old, next].map((spec) => spec.clusterNetwork?.cniConfig);
  if (keysOfBoth(oldCni, cni).some((plugin) => !valueAt(oldCni, plugin) !== !valueAt(cni, plugin))) {
    yield fixed(cluster, 'clusterNetwork.cniConfig', PUT_BACK, ' to another plugin');
  }
  if (oldCni.cilium?.skipUpgrade && !cni.cilium?.skipUpgrade && predates(SINCE.managingCiliumAgain)) {
    yield fixed(
      cluster,
      'clusterNetwork.cniConfig.cilium.skipUpgrade',
      PUT_BACK,
      ' back to false in this release',
    );
  }

  if (changes(cluster, 'gitOpsRef') && (old.gitOpsRef || !isSelfManaged(desired))) {
    yield fixed(cluster, 'gitOpsRef', PUT_BACK);
  }

  const [oldIam, iam] = [current, desired].map(({ others }) =>
    others.find(({ object }) => isType(object, Kind.awsIamConfig)),
  );
  const isSwapped = oldIam && iam && nameOf(oldIam) !== nameOf(iam);
  if (isSwapped || (!oldIam !== !iam && predates(SINCE.iamChange))) {
    yield fixed(cluster, 'identityProviderRefs', PUT_BACK, ' where it names an AWSIamConfig');
  }
  if (iam?.stored && !sameJson(iam.stored.spec, iam.spec)) {
    yield blocker(
      'immutable-field',
      `${nameOf(iam)} cannot be edited. Put the old values back.`,
      placeOf(iam, 'spec'),
    );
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
