import type { KubeObject } from '../../kube/objects.js';
import { parseDuration } from '../../support/duration.js';
import { type FieldChange, withoutMembers } from '../../support/fields.js';
import { type Json, type JsonObject, sameJson } from '../../support/json.js';
import { WORKER_MAX_UNHEALTHY } from './health-checks.js';
import { withKubeletDefaults } from './objects.js';
import type { ClusterSpec, MachineSpec } from './schema.js';
import { eksaClusterView } from './views.js';

/** What EKS Anywhere's CLI, webhooks and controller add to a spec. */
export interface Defaults<Spec> {
  /** Applied to the stored spec and to the file's. See pkg/api/v1alpha1/cluster_defaults.go. */
  fill(spec: Spec, object: KubeObject): Spec;
  /** For the files: a value that only the CLI could have chosen stays as it is stored. */
  inherit(spec: Spec, stored: Spec, object: KubeObject): Spec;
}

export const noDefaults = { fill: <Spec>(spec: Spec) => spec, inherit: <Spec>(spec: Spec) => spec };

/** What `--no-timeouts` stores. */
const NO_TIMEOUT = '8760h0m0s';

/** By field, the values that the CLI chooses when a file has none. No list: any value. */
const CLI_VALUES: [field: RegExp, values?: Json[]][] = [
  [/^spec\.(eksaVersion|bundlesRef|clusterConfigPath)\b/],
  [/^spec\.machineHealthCheck\.nodeStartupTimeout$/, ['20m0s', NO_TIMEOUT]],
  [/^spec\.machineHealthCheck\.unhealthyMachineTimeout$/, ['5m0s', NO_TIMEOUT]],
  [/^spec\.(controlPlaneConfiguration\.)?machineHealthCheck\.maxUnhealthy$/, ['100%']],
  [/\]\.machineHealthCheck\.maxUnhealthy$/, [WORKER_MAX_UNHEALTHY]],
  [/^spec\.partition$/, ['aws']],
  [/^spec\.branch$/, ['main']],
  [/^spec\.systemNamespace$/, ['flux-system']],
];

/** How an RSA key of 4096 bits starts. The CLI generates one for a file that has none: see pkg/crypto/ssh.go. */
const GENERATED_KEY = 'ssh-rsa AAAAB3NzaC1yc2EAAAADAQABAAACAQ';

/** Whether a file that leaves this field out could have led to this stored value. */
export function isFilledInByCli({ path, after = null }: FieldChange): boolean {
  if (path.endsWith('.sshAuthorizedKeys')) return String(after).startsWith(GENERATED_KEY);
  return CLI_VALUES.some(([field, values]) => field.test(path) && (values?.includes(after) ?? true));
}

export const clusterDefaults: Defaults<ClusterSpec> = {
  fill(spec, object) {
    const { clusterNetwork: network, registryMirrorConfiguration: mirror } = spec;
    const { spec: filled } = withKubeletDefaults({ spec });
    const named = network?.cni === 'kindnetd' ? { kindnetd: {} } : { cilium: {} };
    return {
      ...filled,
      managementCluster: spec.managementCluster ?? { name: object.metadata.name },
      clusterNetwork: network?.cni
        ? { ...network, cni: undefined, cniConfig: network.cniConfig ?? named }
        : network,
      registryMirrorConfiguration: mirror && { ...mirror, port: mirror.port ?? '443' },
      workerNodeGroupConfigurations: filled.workerNodeGroupConfigurations?.map((group, index) =>
        index === 0 && group.name === '' ? { ...group, name: 'md-0' } : group,
      ),
    };
  },

  inherit(spec, stored, object) {
    const mirror = spec.registryMirrorConfiguration;
    // The CLI takes the mirror's certificate from the environment, so only an empty one removes it.
    const dropsCertificate = eksaClusterView.read(object).mirrorCertificate === '';
    const storedCertificate = dropsCertificate
      ? undefined
      : stored.registryMirrorConfiguration?.caCertContent;
    // The CLI replaces a file's bundlesRef with its own version, and that can never be unset.
    const namesRelease = spec.eksaVersion !== undefined || (spec.bundlesRef && !stored.eksaVersion);
    const { eksaVersion, bundlesRef } = namesRelease ? spec : stored;
    return {
      ...withHealthCheck(spec, stored),
      eksaVersion,
      bundlesRef,
      controlPlaneConfiguration: withHealthCheck(
        spec.controlPlaneConfiguration,
        stored.controlPlaneConfiguration,
      ),
      workerNodeGroupConfigurations: spec.workerNodeGroupConfigurations?.map((group) =>
        withHealthCheck(
          group,
          stored.workerNodeGroupConfigurations?.find(({ name }) => name === group.name),
        ),
      ),
      registryMirrorConfiguration: mirror && {
        ...mirror,
        caCertContent: mirror.caCertContent ?? storedCertificate,
      },
    };
  },
};

type Checked = Pick<ClusterSpec, 'machineHealthCheck'>;

function withHealthCheck<Holder extends Checked>(holder: Holder, stored: Checked | undefined): Holder {
  const [wanted, kept] = [holder.machineHealthCheck, stored?.machineHealthCheck];
  if (!kept) return holder;
  const timeout = (field: 'nodeStartupTimeout' | 'unhealthyMachineTimeout') => {
    const written = wanted?.[field];
    const length = parseDuration(written ?? '');
    const isSame = length !== undefined && length === parseDuration(kept[field] ?? '');
    return written === undefined || isSame ? kept[field] : written;
  };
  const machineHealthCheck = {
    ...wanted,
    maxUnhealthy: wanted?.maxUnhealthy ?? kept.maxUnhealthy,
    nodeStartupTimeout: timeout('nodeStartupTimeout'),
    unhealthyMachineTimeout: timeout('unhealthyMachineTimeout'),
  };
  return { ...holder, machineHealthCheck };
}

/** The fields of an AWSIamConfig and a FluxConfig that the CLI fills in. */
const DEFAULTED_IN_ADD_ONS = ['partition', 'branch', 'systemNamespace', 'clusterConfigPath'];

export const addOnDefaults: Defaults<JsonObject> = {
  // Go leaves out "", false and [] when it stores an object.
  fill: (spec) => withoutMembers(spec, (value) => !value || sameJson(value, [])),
  inherit: (spec, stored) => ({
    ...Object.fromEntries(DEFAULTED_IN_ADD_ONS.map((field) => [field, stored[field]])),
    ...spec,
  }),
};

const PUBLIC_KEY = /(?:^|\s)((?:ssh|ecdsa|sk)-\S+)\s+(AAAA\S+)/;

export const machineDefaults: Defaults<MachineSpec> = {
  fill(spec) {
    const [, type, key] = PUBLIC_KEY.exec(firstKeyOf(spec) ?? '') ?? [];
    const filled = { ...spec, osFamily: spec.osFamily ?? 'bottlerocket' };
    return withFirstKey(filled, key ? `${type} ${key}` : (firstKeyOf(spec) ?? ''));
  },
  inherit: (spec, stored) => withFirstKey(spec, firstKeyOf(spec) ?? firstKeyOf(stored) ?? ''),
};

/** The only key that ever reaches a node. */
export function firstKeyOf(spec: MachineSpec): string | undefined {
  return spec.users?.[0]?.sshAuthorizedKeys[0]?.trim() || undefined;
}

function withFirstKey(spec: MachineSpec, key: string): MachineSpec {
  const [first, ...others] = spec.users ?? [];
  const sshAuthorizedKeys = [key, ...(first?.sshAuthorizedKeys.slice(1) ?? [])];
  return { ...spec, users: [{ ...first, name: first?.name || 'ec2-user', sshAuthorizedKeys }, ...others] };
}
