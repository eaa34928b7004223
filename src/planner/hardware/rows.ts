import { Kind } from '../../kube/kinds.js';
import type { Labels } from '../../kube/label-selector.js';
import { Label } from '../../kube/names.js';
import { type KubeObject, keyOf, refTo, typeKey } from '../../kube/objects.js';
import type { HostRow } from '../../model/desired.js';
import { bmcRefOf, credentialsRefOf, type Host } from '../../model/host.js';
import { bmcObjects, hardwareOf } from '../../model/host-objects.js';
import { annotationOf, Mark } from '../../model/marks.js';
import { hostSource, REDACTED } from '../../model/secrets.js';
import { creation, type ObjectWrite, update } from '../../plan/write.js';
import { isDefined, unique } from '../../support/collections.js';
import { type Json, objectAt, objectsAt, textAt } from '../../support/json.js';
import type { PlanContext } from '../context.js';
import { changes, editFields, type FieldEdit, type FieldPath, fieldOf } from './field-edits.js';

/** What it takes to bring one host in line with its row. */
export interface RowChange {
  row: HostRow;
  live?: Host;
  /** After the writes. */
  labels: Labels;
  writes: ObjectWrite[];
  /** The columns that differ and that a host reads only while it is provisioned. */
  bootColumns: string[];
  /** Absent for a host without a BMC, and for one whose credentials are as the row has them. */
  credentials?: 'changed' | 'unknown';
  touchesBmc: boolean;
}

/** Where a column lives under an interface's `dhcp`, and where `spec.metadata.instance` repeats it. */
const NETWORK_COLUMNS: {
  column: string;
  value(row: HostRow): Json | undefined;
  dhcp: FieldPath;
  instance?: FieldPath;
}[] = [
  { column: 'mac', value: (row) => row.mac, dhcp: ['mac'], instance: ['id'] },
  { column: 'ip_address', value: (row) => row.ip, dhcp: ['ip', 'address'], instance: ['ips', 0, 'address'] },
  {
    column: 'netmask',
    value: (row) => row.netmask,
    dhcp: ['ip', 'netmask'],
    instance: ['ips', 0, 'netmask'],
  },
  {
    column: 'gateway',
    value: (row) => row.gateway,
    dhcp: ['ip', 'gateway'],
    instance: ['ips', 0, 'gateway'],
  },
  { column: 'nameservers', value: (row) => row.nameservers, dhcp: ['name_servers'] },
  { column: 'vlan_id', value: (row) => row.vlanId, dhcp: ['vlan_id'] },
];

/** `selectorKeys` are the label keys that some selector reads. */
export function compareRow(context: PlanContext, row: HostRow, selectorKeys: ReadonlySet<string>): RowChange {
  const { hardwareNamespace } = context.fleet;
  const hardware = () => hardwareOf(row, hardwareNamespace);
  const live = context.fleet.hosts.get(row.hostname);
  const bmc = compareBmc(context, row, live, bmcObjects(row, hardwareNamespace));
  const common = { row, live, credentials: bmc.credentials, touchesBmc: bmc.writes.length > 0 };
  if (!live)
    return { ...common, labels: row.labels, writes: [...bmc.writes, creation(hardware())], bootColumns: [] };

  // Labels with a prefix belong to other tools, unless a selector shows that they are the operator's.
  const dropped = Object.keys(live.labels).filter(
    (key) => !Object.hasOwn(row.labels, key) && (!key.includes('/') || selectorKeys.has(key)),
  );
  const boot = bootEdits(live.object, row);
  const write = editFields(live.object, [
    ...boot,
    ...unique([...dropped, ...Object.keys(row.labels)]).map((key) => ({
      path: ['metadata', 'labels', key],
      value: fieldOf(row.labels, [key]),
    })),
    { path: ['metadata', 'annotations', Mark.fenced] },
    ...(bmc.isNew ? [{ path: ['spec', 'bmcRef'], value: objectAt(hardware(), 'spec.bmcRef') }] : []),
  ]);
  return {
    ...common,
    labels: { ...withoutLabels(live.labels, dropped), ...row.labels },
    writes: [...bmc.writes, write].filter(isDefined),
    bootColumns: unique(boot.map(({ column }) => column)),
  };
}

export function withoutLabels(labels: Labels, keys: readonly string[]): Labels {
  return Object.fromEntries(Object.entries(labels).filter(([key]) => !keys.includes(key)));
}

function bootEdits(hardware: KubeObject, row: HostRow): (FieldEdit & { column: string })[] {
  const interfaces = objectsAt(hardware, 'spec.interfaces');
  const index = Math.max(
    0,
    interfaces.findIndex((each) => textAt(each, 'dhcp.mac') === row.mac),
  );
  const network = NETWORK_COLUMNS.flatMap(({ column, value, dhcp, instance }) => {
    const path = ['spec', 'interfaces', index, 'dhcp', ...dhcp];
    if (!changes(hardware, { path, value: value(row) })) return [];
    const copy = instance && ['spec', 'metadata', 'instance', ...instance];
    const old = fieldOf(hardware, path);
    const isRepeated = copy && old !== undefined && fieldOf(hardware, copy) === old;
    return (isRepeated ? [path, copy] : [path]).map((each) => ({ column, path: each, value: value(row) }));
  });
  const disk = { column: 'disk', path: ['spec', 'disks', 0, 'device'], value: row.disk };
  return changes(hardware, disk) ? [...network, disk] : network;
}

interface BmcChange extends Pick<RowChange, 'writes' | 'credentials'> {
  /** The Hardware does not refer to it yet. */
  isNew?: boolean;
}

/** A row without a BMC leaves a live one alone. Objects that an earlier host of the name left behind are reused. */
function compareBmc(
  context: PlanContext,
  row: HostRow,
  host: Host | undefined,
  wanted: { bmc?: KubeObject; secret?: KubeObject },
): BmcChange {
  const { fleet, snapshot } = context;
  if (!wanted.bmc || !wanted.secret) return { writes: [] };
  const reference = host && bmcRefOf(host.object);
  const isUnseen =
    snapshot.unreadable.includes(typeKey(Kind.bmc)) ||
    fleet.objects.get(reference && { ...reference, ...Kind.legacyBmc }) !== undefined;
  if (reference && !host.bmc && isUnseen) return { writes: [], credentials: 'unknown' };

  const live = host?.bmc ?? fleet.objects.get(refTo(wanted.bmc));
  const origin = { source: hostSource(row.hostname) };
  const secretRef = credentialsRefOf(live ?? wanted.bmc);
  const secret = fleet.objects.get(secretRef);
  // A fenced host whose row is back must show that its BMC answers again.
  const wasFenced = annotationOf(host?.object, Mark.fenced) !== undefined;
  const recheck = wasFenced ? [{ path: ['metadata', 'labels', Label.skipContactCheck] }] : [];
  const address = live
    ? editFields(live, [{ path: ['spec', 'connection', 'host'], value: row.bmcIp }, ...recheck])
    : creation(wanted.bmc);
  const result = (write?: ObjectWrite, credentials?: RowChange['credentials']) => ({
    writes: [write, address].filter(isDefined),
    credentials,
    isNew: !host?.bmc,
  });
  if (!live && !secret) return result(creation(wanted.secret, origin));
  const changed = secret && snapshot.secretDifferences[keyOf(secret)];
  if (!secret || !changed) return result(undefined, 'unknown');
  const data = { data: { username: REDACTED, password: REDACTED } };
  const rotation = update(secret, { before: data, after: data }, { ...origin, changed });
  return result(rotation, rotation && 'changed');
}
