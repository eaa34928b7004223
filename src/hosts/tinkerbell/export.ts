import { bmcView, hardwareView } from '../../api/tinkerbell.js';
import type { Fleet } from '../../model/fleet.js';
import type { Host } from '../../model/host.js';
import type { ExportedRow } from '../../planner/export.js';
import { textAt, textsAt } from '../../support/json.js';

/** Nothing for a host that a row cannot describe, such as one with two interfaces. */
export function rowOf({ object, labels, bmc }: Host, fleet: Fleet): ExportedRow | undefined {
  const { interfaces, disks, bmcName } = hardwareView.read(object);
  const { name: hostname, namespace } = object.metadata;
  const hasPlainBmc = bmc
    ? bmc.address !== undefined && !bmcView.read(bmc.object).rpc
    : bmcName === undefined;
  if (namespace !== fleet.hardwareNamespace || interfaces.length !== 1 || disks.length !== 1 || !hasPlainBmc)
    return undefined;
  const dhcp = interfaces[0]?.written.dhcp;
  const field = (path: string) => textAt(dhcp, path) ?? '';
  // Reading a row would respell any other MAC, and take the host's name for its DHCP name.
  if (!/^[\da-f]{2}(:[\da-f]{2}){5}$/.test(field('mac')) || field('hostname') !== hostname) return undefined;
  return {
    hostname,
    mac: field('mac'),
    ip: field('ip.address'),
    netmask: field('ip.netmask'),
    gateway: field('ip.gateway'),
    nameservers: textsAt(dhcp, 'name_servers'),
    disk: disks[0]?.device ?? '',
    labels,
    vlanId: field('vlan_id') || undefined,
    bmcIp: bmc?.address,
    credentials: bmc && { username: textAt(fleet.objects.get(bmc.credentials), 'data.username') },
  };
}
