import { objectKey } from '../../kube/objects.js';
import type { HostRow } from '../../model/desired.js';
import type { Fleet } from '../../model/fleet.js';
import { credentialsRefOf, type Host } from '../../model/host.js';
import { describeSelector, selects } from '../../model/selector.js';
import { blocker, type Finding, note, warning } from '../../plan/finding.js';
import { groupBy, isDefined } from '../../support/collections.js';
import { objectsAt, textAt } from '../../support/json.js';
import { listOf } from '../../support/words.js';
import type { Tenant } from './leavers.js';
import { OWNER_LABELS, type RowChange } from './rows.js';

const placeOf = (row: HostRow) => ({ object: `Hardware/${row.hostname}`, location: row.location });

/** What is wrong with the rows that change something. */
export function checkRows(
  fleet: Fleet,
  written: RowChange[],
  tenants: ReadonlyMap<string, Tenant>,
): Finding[] {
  return [
    ...reusedAddresses(fleet, written),
    ...written.flatMap(forgedOwner),
    ...written.flatMap((change) => deferredEdits(change, tenants.get(change.row.hostname))),
    ...sharedCredentials(fleet, written),
  ];
}

function addressesOfRow({ mac, ip, bmcIp }: HostRow): string[] {
  return [`MAC address ${mac}`, `IP address ${ip}`, ...(bmcIp ? [`BMC address ${bmcIp}`] : [])];
}

function addressesOfHost({ object, bmc }: Host): string[] {
  const named = (kind: string, address?: string) => address && `${kind} address ${address.toLowerCase()}`;
  return [
    ...objectsAt(object, 'spec.interfaces').flatMap((each) => [
      named('MAC', textAt(each, 'dhcp.mac')),
      named('IP', textAt(each, 'dhcp.ip.address')),
    ]),
    named('BMC', textAt(bmc, 'spec.connection.host')),
  ].filter(isDefined);
}

/** Two Hardware objects for one server would let a claim on either wipe it. */
function reusedAddresses(fleet: Fleet, written: RowChange[]): Finding[] {
  if (written.length === 0) return [];
  const holders = groupBy(
    [...fleet.hosts.values()].flatMap((host) => addressesOfHost(host).map((address) => ({ address, host }))),
    ({ address }) => address,
  );
  return written.flatMap(({ row, live }) =>
    addressesOfRow(row).flatMap((address) => {
      const hosts = holders.get(address)?.map(({ host }) => host) ?? [];
      const [holder] = hosts;
      if (!holder || (live && hosts.includes(live))) return [];
      const message =
        `${row.hostname} has the ${address}, which belongs to ${holder.id}. Correct the row. ` +
        `If the address is moving, first apply a plan that removes ${holder.id} or gives it another.`;
      return [blocker('host-address-in-use', message, placeOf(row))];
    }),
  );
}

/** A CSV exported from the cluster may carry the owner that a host had then. */
function forgedOwner({ row, live }: RowChange): Finding[] {
  const keys = OWNER_LABELS.filter((key) => key in row.labels && row.labels[key] !== live?.labels[key]);
  if (keys.length === 0) return [];
  const message = `The row of ${row.hostname} sets ${listOf(keys)}, with which Tinkerbell's provider records who has claimed a host. Take that out of its labels.`;
  return [blocker('host-label-reserved', message, placeOf(row))];
}

function deferredEdits({ row, live, labels, bootColumns }: RowChange, tenant?: Tenant): Finding[] {
  if (!live?.owner) return [];
  const messages: string[] = [];
  if (bootColumns.length > 0) {
    messages.push(
      `${row.hostname} is running, so its new ${listOf(bootColumns)} cannot take effect until it is next provisioned.`,
    );
  }
  const selector = tenant?.group.selector;
  if (selector && selects(selector, live.labels) && !selects(selector, labels)) {
    messages.push(
      `${row.hostname} will no longer match ${describeSelector(selector)}, but a label does not move a running host: ` +
        'it stays in its group until its Machine is replaced.',
    );
  }
  const place = { ...placeOf(row), cluster: tenant?.cluster.name };
  return messages.map((message) => warning('host-edit-deferred', message, place));
}

/** One row's new password would be written for every BMC that uses the Secret. */
function sharedCredentials(fleet: Fleet, changes: RowChange[]): Finding[] {
  const rotated = changes.filter(({ credentials }) => credentials === 'changed');
  if (rotated.length === 0) return [];
  const secretOf = (host?: Host) => {
    const reference = host?.bmc && credentialsRefOf(host.bmc);
    return reference && objectKey(reference);
  };
  const users = groupBy(fleet.hosts.values(), secretOf);
  return [...groupBy(rotated, ({ live }) => secretOf(live))].flatMap(([secret, [first]]) => {
    const hosts = (secret && users.get(secret)) || [];
    if (!first || hosts.length < 2) return [];
    const message =
      `${listOf(hosts.map(({ id }) => id))} share one Secret for their BMCs, and the CSV gives credentials that differ from it. ` +
      'Change that Secret directly, or give each BMC its own.';
    return [blocker('bmc-secret-shared', message, placeOf(first.row))];
  });
}

export function uncomparedCredentials(changes: RowChange[]): Finding[] {
  const hosts = changes.filter(({ credentials }) => credentials === 'unknown').map(({ row }) => row.hostname);
  if (hosts.length === 0) return [];
  const message =
    `The BMC credentials of ${listOf(hosts.sort())} could not be compared with the CSV, so this plan leaves them as they are. ` +
    'To change them, plan against the live cluster with leave to read its BMCs and their Secrets.';
  return [note('bmc-credentials-unknown', message)];
}
