import type { KubeObject } from '../../kube/objects.js';
import type { HostRow } from '../../model/desired.js';

const LONGEST_LEASE_SECONDS = 2 ** 32 - 2;

/** What `eksctl anywhere` makes of a CSV row, except for the BMC's port, which is left to its default. */
export function hostObjects(row: HostRow, namespace: string) {
  return { hardware: hardwareOf(row, namespace), ...bmcObjects(row, namespace) };
}

function bmcNameOf({ bmcIp, hostname }: HostRow): string | undefined {
  return bmcIp === undefined ? undefined : `bmc-${hostname}`;
}

/** Both or neither. The Secret's values are placeholders, whose source is `hostSource`. */
export function bmcObjects(row: HostRow, namespace: string): { bmc?: KubeObject; secret?: KubeObject } {
  const name = bmcNameOf(row);
  if (!name) return {};
  const authSecretRef = { name: `${name}-auth`, namespace };
  const providerOptions = { preferredOrder: ['gofish'] };
  return {
    bmc: {
      apiVersion: 'bmc.tinkerbell.org/v1alpha1',
      kind: 'Machine',
      metadata: { name, namespace },
      spec: { connection: { host: row.bmcIp, insecureTLS: true, providerOptions, authSecretRef } },
    },
    secret: {
      apiVersion: 'v1',
      kind: 'Secret',
      metadata: {
        name: authSecretRef.name,
        namespace,
        labels: { 'clusterctl.cluster.x-k8s.io/move': 'true' },
      },
      type: 'kubernetes.io/basic-auth',
      data: row.credentials,
    },
  };
}

export function dhcpOf({ hostname, mac, ip: address, netmask, gateway, nameservers, vlanId }: HostRow) {
  return {
    arch: 'x86_64',
    uefi: true,
    hostname,
    mac,
    lease_time: LONGEST_LEASE_SECONDS,
    name_servers: nameservers,
    ip: { address, netmask, gateway, family: 4 },
    vlan_id: vlanId,
  };
}

export function hardwareOf(row: HostRow, namespace: string): KubeObject {
  const [bmcName, dhcp] = [bmcNameOf(row), dhcpOf(row)];
  const { hostname, mac, ip } = dhcp;
  return {
    apiVersion: 'tinkerbell.org/v1alpha1',
    kind: 'Hardware',
    metadata: { name: hostname, namespace, labels: row.labels },
    spec: {
      bmcRef: bmcName && { kind: 'Machine', name: bmcName },
      disks: [{ device: row.disk }],
      interfaces: [{ netboot: { allowPXE: true, allowWorkflow: true }, dhcp }],
      metadata: {
        facility: { facility_code: 'onprem', plan_slug: 'c2.medium.x86' },
        instance: {
          id: mac,
          hostname,
          allow_pxe: true,
          always_pxe: true,
          operating_system: {},
          ips: [{ ...ip, public: true }],
        },
      },
    },
  };
}
