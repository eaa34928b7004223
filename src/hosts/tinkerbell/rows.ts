import { hardwareView } from '../../api/tinkerbell.js';
import { TinkerbellKind } from '../../kube/kinds.js';
import type { KubeObject } from '../../kube/objects.js';
import type { HostRow } from '../../model/desired.js';
import { addressOf } from '../../model/host.js';
import { Mark } from '../../model/marks.js';
import { objectAfter } from '../../plan/servers.js';
import { creation } from '../../plan/write.js';
import type { PlanContext } from '../../planner/context.js';
import {
  editFields,
  type FieldEdit,
  type FieldPath,
  fieldOf,
  labelEdit,
} from '../../planner/hardware/field-edits.js';
import {
  type HostChange,
  keptMetadata,
  missingLabels,
  type Unwritten,
} from '../../planner/hardware/host-change.js';
import { unique } from '../../support/collections.js';
import { sameJson } from '../../support/json.js';
import { compareBmc, recheckOf, rpcCaution } from './bmcs.js';
import { tinkerbell } from './inventory.js';
import { dhcpOf, hardwareOf } from './row-objects.js';

/** Where a column lives under an interface's `dhcp`, and where `spec.metadata.instance` repeats it. */
const NETWORK_COLUMNS: { column: string; dhcp: FieldPath; instance?: FieldPath }[] = [
  { column: 'mac', dhcp: ['mac'], instance: ['id'] },
  { column: 'ip_address', dhcp: ['ip', 'address'], instance: ['ips', 0, 'address'] },
  { column: 'netmask', dhcp: ['ip', 'netmask'], instance: ['ips', 0, 'netmask'] },
  { column: 'gateway', dhcp: ['ip', 'gateway'], instance: ['ips', 0, 'gateway'] },
  { column: 'nameservers', dhcp: ['name_servers'] },
  { column: 'vlan_id', dhcp: ['vlan_id'] },
];

const DISK: FieldPath = ['spec', 'disks', 0, 'device'];

const KEPT_BMC: Unwritten = {
  severity: 'warning',
  message:
    'the row has no BMC, and the live one stays. Fill in its columns, or remove spec.bmcRef with kubectl',
};

export function compareRow(
  context: PlanContext,
  row: HostRow,
  selectorKeys: ReadonlySet<string>,
): HostChange {
  const { hosts, hardwareNamespace } = context.fleet;
  const live = hosts.get(row.hostname);
  const { writes, credentials, newBmcRef } = compareBmc(context, row, live);
  const hardware = hardwareOf(row, hardwareNamespace);
  const hasLiveBmc = live !== undefined && tinkerbell.bmcRefOf(live.object) !== undefined;
  const change = {
    id: row.hostname,
    inventory: tinkerbell,
    location: row.location,
    live,
    addresses: [...tinkerbell.addressesOf(hardware), ...addressOf('BMC', row.bmcIp)],
    hasBmc: hasLiveBmc || row.bmcIp !== undefined,
    writes,
    credentials,
    touchesBmc: writes.length > 0,
    recheck: recheckOf(live?.bmc?.object, writes),
  };
  if (!live) {
    writes.push(creation(hardware));
    return {
      ...change,
      object: hardware,
      bootFields: [],
      unwritten: [...rpcCaution(context, writes), ...notForTinkerbell(row)],
    };
  }

  const { dropped, kept } = missingLabels(live.labels, row.labels, selectorKeys);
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
  return {
    ...change,
    object: objectAfter(live.object, write) ?? hardware,
    bootFields: unique(boot.map(({ column }) => column)),
    unwritten: [
      ...keptMetadata(context, TinkerbellKind.hardware.kind, kept),
      ...(hasLiveBmc && !row.bmcIp ? [KEPT_BMC] : []),
      ...rpcCaution(context, writes),
      ...notForTinkerbell(row),
    ],
  };
}

function notForTinkerbell({ ip, disk, bmcAddress }: HostRow): Unwritten[] {
  const message =
    'the CSV has a bmc_address column, and Tinkerbell needs bmc_ip, the disk and the network columns';
  return bmcAddress || !ip || !disk ? [{ severity: 'error', message }] : [];
}

type ColumnEdit = FieldEdit & { column: string };

function bootEdits(hardware: KubeObject, row: HostRow): ColumnEdit[] {
  // The row describes the interface that has its MAC, or else the first.
  const { interfaces } = hardwareView.read(hardware);
  const matching = interfaces.findIndex(({ mac }) => mac === row.mac);
  const index = Math.max(0, matching);
  const liveDhcp = interfaces[index]?.written.dhcp;
  const wanted = dhcpOf(row);
  const edits: ColumnEdit[] = [];
  for (const { column, dhcp, instance } of NETWORK_COLUMNS) {
    const old = fieldOf(liveDhcp, dhcp);
    const value = fieldOf(wanted, dhcp);
    if (sameJson(old || undefined, value)) continue;
    edits.push({ column, path: ['spec', 'interfaces', index, 'dhcp', ...dhcp], value });
    const copy = instance && ['spec', 'metadata', 'instance', ...instance];
    if (copy && old !== undefined && fieldOf(hardware, copy) === old)
      edits.push({ column, path: copy, value });
  }
  if (fieldOf(hardware, DISK) !== row.disk) edits.push({ column: 'disk', path: DISK, value: row.disk });
  return edits;
}
