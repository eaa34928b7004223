import type { KubeObject } from '../../kube/objects.js';
import type { HostRow } from '../../model/desired.js';
import { addressOf } from '../../model/host.js';
import { Mark } from '../../model/marks.js';
import { objectAfter } from '../../plan/servers.js';
import { creation } from '../../plan/write.js';
import type { PlanContext } from '../../planner/context.js';
import { compareCredentials } from '../../planner/hardware/credentials.js';
import { editFields, type FieldEdit, labelEdit } from '../../planner/hardware/field-edits.js';
import {
  type HostChange,
  keptMetadata,
  missingLabels,
  type Unwritten,
} from '../../planner/hardware/host-change.js';
import { isDefined } from '../../support/collections.js';
import { objectAt } from '../../support/json.js';
import { hostRules } from './host-rules.js';
import { readBmc } from './hosts.js';
import { metal3 } from './inventory.js';
import { bmcAddressOf, hostObjects } from './row-objects.js';
import { hostView } from './views.js';

const warning = (message: string): Unwritten => ({ severity: 'warning', message });

const NO_NETWORK = warning(
  'the network columns are not written, because Metal3 takes addresses from a data template. Give the CSV a bmc_address column in place of bmc_ip, and leave them out',
);
const KEPT_BMC = warning('the row has no BMC, and the live one stays. Fill in its columns');
const KEPT_HINTS = warning(
  'the disk is not written, because the BareMetalHost picks its root disk by other hints. Leave that cell empty',
);

export function compareRow(
  context: PlanContext,
  row: HostRow,
  selectorKeys: ReadonlySet<string>,
): HostChange {
  const { fleet } = context;
  const live = fleet.hosts.get(row.hostname);
  const { host, secret } = hostObjects(row, fleet.hardwareNamespace);
  const { edits, unwritten } = live
    ? editsTo(context, live.object, row, selectorKeys)
    : { edits: [], unwritten: [] };
  const write = live ? editFields(live.object, edits) : creation(host);
  const object = objectAfter(live?.object, write) ?? host;
  const { address, credentials: reference } = readBmc(object);
  const login = secret && compareCredentials(context, row, reference, { secret, isNew: !live?.bmc });
  return {
    id: row.hostname,
    inventory: metal3,
    location: row.location,
    live,
    object,
    addresses: [...metal3.addressesOf(object), ...addressOf('BMC', address)],
    hasBmc: address !== undefined,
    writes: [login?.write, write].filter(isDefined),
    bootFields:
      live && metal3.serverOf(object).disks[0] !== metal3.serverOf(live.object).disks[0] ? ['disk'] : [],
    credentials: login?.credentials,
    touchesBmc: login?.write !== undefined || address !== live?.bmc?.address,
    unwritten: [
      ...unwritten,
      ...(hostRules.refusals?.(object, live?.object, fleet) ?? []),
      ...(row.ip ? [NO_NETWORK] : []),
    ],
  };
}

function editsTo(context: PlanContext, live: KubeObject, row: HostRow, selectorKeys: ReadonlySet<string>) {
  const { mac, bmcAddress, rootDevice = {} } = hostView.read(live);
  const { dropped, kept } = missingLabels(live.metadata.labels ?? {}, row.labels, selectorKeys);
  const edits: FieldEdit[] = [
    ...dropped.map((key) => labelEdit(key)),
    ...Object.keys(row.labels).map((key) => labelEdit(key, row.labels[key])),
    ...[Mark.fenced, ...(hostRules.fenceMarks?.(live) ?? [])].map((key) => ({
      path: ['metadata', 'annotations', key],
    })),
  ];
  const unwritten = keptMetadata(context, live.kind, kept);
  if (mac?.toLowerCase() !== row.mac) edits.push({ path: ['spec', 'bootMACAddress'], value: row.mac });

  const hasOtherHints = !rootDevice.deviceName && Object.keys(rootDevice).length > 0;
  if (row.disk && hasOtherHints) unwritten.push(KEPT_HINTS);
  else if (row.disk) edits.push({ path: ['spec', 'rootDeviceHints', 'deviceName'], value: row.disk });

  const wanted = bmcAddressOf(row);
  if (!wanted && bmcAddress) unwritten.push(KEPT_BMC);
  else if (!bmcAddress) edits.push({ path: ['spec', 'bmc'], value: bmcOf(row, live) });
  // A bare IP address says nothing of the protocol or the path.
  else if (row.bmcAddress ?? !serverIn(bmcAddress).includes(row.bmcIp ?? ''))
    edits.push({ path: ['spec', 'bmc', 'address'], value: wanted });
  return { edits, unwritten };
}

const bmcOf = (row: HostRow, { metadata }: KubeObject) =>
  objectAt(hostObjects(row, metadata.namespace ?? '').host, 'spec.bmc');

/** Has the `10.0.0.7` of `redfish://10.0.0.7:443/path`. */
const serverIn = (address: string) => /^(?:[\w+-]+:\/\/)?(?:\[(.+)\]|([^:/]+))/.exec(address)?.slice(1) ?? [];
