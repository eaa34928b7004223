import { createHash } from 'node:crypto';
import { stringify } from 'yaml';
import { inputsFrom } from '../../src/inputs/inputs.js';

/** A fleet of EKS Anywhere clusters in a few lines, turned into the files that an operator would write. */
export interface FleetSketch {
  clusters: ClusterSketch[];
  /** Hosts are claimed in name order, so the last of each pool are its spares. */
  hosts?: HostSketch[];
  policy?: object;
}

export interface ClusterSketch {
  name: string;
  version?: string;
  /** Unless given, a lone cluster manages itself, and several share a manager that the files leave out. */
  manager?: string;
  controlPlane?: Partial<GroupSketch>;
  groups: GroupSketch[];
}

export interface GroupSketch {
  name: string;
  count: number;
  /** The value of the `type` label, or a label selector. Unless given, the group's name. */
  pool?: string | object;
  surge?: number;
  unavailable?: number;
  /** Unless given, the stock image of the cluster's version. */
  image?: string;
}

export interface HostSketch {
  name: string;
  labels: string;
  password?: string;
  /** The host whose addresses it has. Unless given, itself. */
  addressesOf?: string;
  disk?: string;
}

/** `hostsOf({gpu: 2})` is gpu-01 and gpu-02, labelled `type=gpu`. */
export function hostsOf(pools: Record<string, number>): HostSketch[] {
  return Object.entries(pools).flatMap(([pool, size]) =>
    Array.from({ length: size }, (_, index) => ({
      name: `${pool}-${String(index + 1).padStart(size > 99 ? 5 : 2, '0')}`,
      labels: `type=${pool}`,
    })),
  );
}

export function upgraded(fleet: FleetSketch, version = '1.34'): FleetSketch {
  return { ...fleet, clusters: fleet.clusters.map((cluster) => ({ ...cluster, version })) };
}

export function inputsOf(fleet: FleetSketch) {
  return inputsFrom(filesOf(fleet));
}

export function filesOf({ clusters, hosts, policy }: FleetSketch): { file: string; text: string }[] {
  const yaml = (documents: object[]) =>
    documents
      .map((document) => stringify(document, { version: '1.1', aliasDuplicateObjects: false }))
      .join('---\n');
  const manager = clusters.find((each) => each.manager)?.manager ?? (clusters[1] && 'elsewhere');
  const policyDocument = {
    apiVersion: 'refit.dev/v1',
    kind: 'Policy',
    metadata: { name: 'fleet' },
    spec: policy,
  };
  return [
    ...clusters.map((cluster) => ({
      file: `${cluster.name}.yaml`,
      text: yaml(documentsOf({ manager, ...cluster })),
    })),
    ...(hosts ? [{ file: 'hardware.csv', text: csvOf(hosts) }] : []),
    ...(policy ? [{ file: 'policy.yaml', text: yaml([policyDocument]) }] : []),
  ];
}

function bytesOf(name: string): number[] {
  return [...createHash('sha256').update(name).digest().subarray(0, 5)];
}

function csvOf(hosts: HostSketch[]): string {
  const rows = hosts.map(
    ({ name, labels, password = 'first-password', addressesOf = name, disk = '/dev/sda' }) => {
      const mac = [2, ...bytesOf(addressesOf)].map((byte) => byte.toString(16).padStart(2, '0')).join(':');
      const [ip, bmcIp] = [10, 11].map((network) => addressOf(network, addressesOf));
      return [
        name,
        bmcIp,
        'admin',
        password,
        mac,
        ip,
        '255.0.0.0',
        '10.0.0.1',
        '10.0.0.2',
        labels,
        disk,
      ].join(',');
    },
  );
  const header =
    'hostname,bmc_ip,bmc_username,bmc_password,mac,ip_address,netmask,gateway,nameservers,labels,disk';
  return `${[header, ...rows].join('\n')}\n`;
}

const numbers = new Map<string, number>();

/** The same name always has the same address, and no two names share one. */
function addressOf(network: number, name: string): string {
  const number = numbers.get(name) ?? numbers.size;
  numbers.set(name, number);
  return `${network}.1.${Math.floor(number / 250)}.${(number % 250) + 1}`;
}

function documentsOf({
  name,
  version = '1.33',
  manager = name,
  controlPlane,
  groups,
}: ClusterSketch): object[] {
  const document = (kind: string, objectName: string, spec: object) => ({
    apiVersion: 'anywhere.eks.amazonaws.com/v1alpha1',
    kind,
    metadata: { name: objectName },
    spec,
  });
  const hasOwnImages = groups.some((group) => group.image);
  const plane: GroupSketch = { name: 'cp', count: 3, ...controlPlane };
  const configuration = (group: GroupSketch, rollingUpdate: object) => ({
    count: group.count,
    machineGroupRef: { kind: 'TinkerbellMachineConfig', name: `${name}-${group.name}` },
    upgradeRolloutStrategy: { type: 'RollingUpdate', rollingUpdate },
  });
  const selection = ({ name: group, pool = group }: GroupSketch) =>
    typeof pool === 'string'
      ? { hardwareSelector: { type: pool } }
      : { hardwareAffinity: { required: [{ labelSelector: pool }] } };
  return [
    document('Cluster', name, {
      kubernetesVersion: version,
      managementCluster: { name: manager },
      datacenterRef: { kind: 'TinkerbellDatacenterConfig', name },
      clusterNetwork: {
        cniConfig: { cilium: {} },
        pods: { cidrBlocks: ['192.168.0.0/16'] },
        services: { cidrBlocks: ['172.20.0.0/16'] },
      },
      controlPlaneConfiguration: {
        endpoint: { host: addressOf(12, name) },
        ...configuration(plane, { maxSurge: plane.surge ?? 1 }),
      },
      workerNodeGroupConfigurations: groups.map((group) => ({
        name: group.name,
        ...configuration(group, { maxSurge: group.surge ?? 1, maxUnavailable: group.unavailable ?? 0 }),
      })),
    }),
    document('TinkerbellDatacenterConfig', name, {
      tinkerbellIP: '10.0.0.3',
      osImageURL: hasOwnImages ? undefined : imageFor(version),
    }),
    ...[plane, ...groups].map((group) =>
      document('TinkerbellMachineConfig', `${name}-${group.name}`, {
        ...selection(group),
        osImageURL: hasOwnImages ? (group.image ?? imageFor(version)) : undefined,
        osFamily: 'ubuntu',
        users: [{ name: 'ec2-user', sshAuthorizedKeys: ['ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIEXAMPLE'] }],
      }),
    ),
  ];
}

export function imageFor(version: string): string {
  return `https://images.example.com/ubuntu-kube-${version.replace('.', '-')}.gz`;
}
