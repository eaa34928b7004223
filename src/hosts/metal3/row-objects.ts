import type { KubeObject } from '../../kube/objects.js';
import type { HostRow } from '../../model/desired.js';

/** Metal3 takes an address without a scheme for IPMI's. */
export function bmcAddressOf({ bmcAddress, bmcIp }: HostRow): string | undefined {
  return bmcAddress ?? (bmcIp && `ipmi://${bmcIp.includes(':') ? `[${bmcIp}]` : bmcIp}`);
}

/** The Secret's values are placeholders, whose source is `hostSource`. */
export function hostObjects(row: HostRow, namespace: string): { host: KubeObject; secret?: KubeObject } {
  const { hostname: name, labels, mac, disk, credentials } = row;
  const [address, credentialsName] = [bmcAddressOf(row), `bmc-${name}-auth`];
  const host = {
    apiVersion: 'metal3.io/v1alpha1',
    kind: 'BareMetalHost',
    metadata: { name, namespace, labels },
    spec: {
      online: true,
      bootMACAddress: mac,
      ...(address && { bmc: { address, credentialsName } }),
      ...(disk && { rootDeviceHints: { deviceName: disk } }),
    },
  };
  if (!address) return { host };
  const metadata = { name: credentialsName, namespace };
  return { host, secret: { apiVersion: 'v1', kind: 'Secret', metadata, type: 'Opaque', data: credentials } };
}
