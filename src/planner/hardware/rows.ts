import type { Labels } from '../../kube/label-selector.js';
import { Label } from '../../kube/names.js';
import type { KubeObject } from '../../kube/objects.js';
import type { HostRow } from '../../model/desired.js';
import type { Host } from '../../model/host.js';
import { hardwareOf } from '../../model/host-objects.js';
import { Mark } from '../../model/marks.js';
import { creation, type ObjectWrite } from '../../plan/write.js';
import { unique } from '../../support/collections.js';
import { type Json, objectsAt, sameJson, textAt } from '../../support/json.js';
import type { PlanContext } from '../context.js';
import { type BmcChange, compareBmc } from './bmcs.js';
import { editFields, type FieldEdit, type FieldPath, fieldOf, labelEdit } from './field-edits.js';

/** What it takes to bring one host in line with its row. */
export interface RowChange {
  row: HostRow;
  live?: Host;
  /** After the writes. */
  labels: Labels;
  writes: ObjectWrite[];
  /** The columns that differ and that a host reads only while it is provisioned. */
  bootColumns: string[];
  credentials?: BmcChange['credentials'];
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

const DISK: FieldPath = ['spec', 'disks', 0, 'device'];

/** The provider marks a claim with these. Without them a running host is a spare, which any rollout may wipe. */
export const OWNER_LABELS: readonly string[] = [Label.hardwareOwner, Label.hardwareOwnerNamespace];

/** `selectorKeys` are the label keys that some selector reads. */
export function compareRow(context: PlanContext, row: HostRow, selectorKeys: ReadonlySet<string>): RowChange {
  const { hosts, hardwareNamespace } = context.fleet;
  const live = hosts.get(row.hostname);
  const { writes, credentials, newBmcRef } = compareBmc(context, row, live);
  const touchesBmc = writes.length > 0;
  if (!live) {
    writes.push(creation(hardwareOf(row, hardwareNamespace)));
    return { row, labels: row.labels, writes, bootColumns: [], credentials, touchesBmc };
  }

  // Labels with a prefix belong to other tools, unless a selector shows that they are the operator's.
  const dropped = Object.keys(live.labels).filter(
    (key) => !Object.hasOwn(row.labels, key) && (!key.includes('/') || selectorKeys.has(key)),
  );
  const boot = bootEdits(live.object, row);
  const edits: FieldEdit[] = [
    ...boot,
    ...dropped.map((key) => labelEdit(key)),
    ...Object.keys(row.labels).map((key) => labelEdit(key, row.labels[key])),
    { path: ['metadata', 'annotations', Mark.fenced] },
  ];
  if (newBmcRef) edits.push({ path: ['spec', 'bmcRef'], value: newBmcRef });
  const write = editFields(live.object, edits);
  if (write) writes.push(write);
  const labels = write ? { ...withoutLabels(live.labels, dropped), ...row.labels } : live.labels;
  const bootColumns = unique(boot.map(({ column }) => column));
  return { row, live, labels, writes, bootColumns, credentials, touchesBmc };
}

export function withoutLabels(labels: Labels, keys: readonly string[]): Labels {
  return Object.fromEntries(Object.entries(labels).filter(([key]) => !keys.includes(key)));
}

type ColumnEdit = FieldEdit & { column: string };

function bootEdits(hardware: KubeObject, row: HostRow): ColumnEdit[] {
  // The row describes the interface that has its MAC, or else the first.
  const interfaces = objectsAt(hardware, 'spec.interfaces');
  const index = Math.max(
    0,
    interfaces.findIndex((each) => textAt(each, 'dhcp.mac') === row.mac),
  );
  const liveDhcp = interfaces[index]?.dhcp;
  const edits: ColumnEdit[] = [];
  for (const { column, value: valueIn, dhcp, instance } of NETWORK_COLUMNS) {
    const old = fieldOf(liveDhcp, dhcp);
    const value = valueIn(row);
    if (sameJson(old || undefined, value)) continue;
    edits.push({ column, path: ['spec', 'interfaces', index, 'dhcp', ...dhcp], value });
    const copy = instance && ['spec', 'metadata', 'instance', ...instance];
    if (copy && old !== undefined && fieldOf(hardware, copy) === old)
      edits.push({ column, path: copy, value });
  }
  if (fieldOf(hardware, DISK) !== row.disk) edits.push({ column: 'disk', path: DISK, value: row.disk });
  return edits;
}
