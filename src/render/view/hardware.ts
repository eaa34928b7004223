import { inventoryOf } from '../../hosts/registry.js';
import { objectName } from '../../kube/objects.js';
import type { HardwareStep } from '../../plan/step-traits.js';
import { traitsOf } from '../../plan/step-traits.js';
import { asObject, type ObjectWrite } from '../../plan/write.js';
import { groupBy, isDefined } from '../../support/collections.js';
import { changeOf, fieldsOf, type ObjectDiff, type Sign } from './diffs.js';
import { foldAll } from './names.js';

const LEADS: Record<Sign, string> = { '+': 'now ', '-': 'no longer ', '~': '' };

/** Past this many new hosts, their addresses are left out so that those with the same labels share a line. */
const MOST_ADDRESSES = 24;

/** Shows a host's objects, of which there are up to three, as one row. Hosts with the same change share a row. */
export function hostDiffsOf(step: HardwareStep): ObjectDiff[] {
  const sign = ({ added: '+', updated: '~', removed: '-' } as const)[traitsOf(step).listsHosts ?? 'updated'];
  const hosts = new Set(step.hosts);
  const withAddresses = hosts.size <= MOST_ADDRESSES;
  const rows = [...groupBy(step.writes, (write) => hostOf(write, hosts))].map(([host, writes]) => {
    const hardwareFirst = writes.toSorted((a, b) => Number(isHardware(b)) - Number(isHardware(a)));
    return { host, facts: hardwareFirst.flatMap((write) => factsOf(write, sign, withAddresses)).join(', ') };
  });
  return [...groupBy(rows, ({ facts }) => facts)].map(([facts, alike]) => ({
    sign,
    subject: foldAll(alike.map(({ host }) => host)),
    note: facts || undefined,
    fields: [],
  }));
}

const isHardware = ({ object }: ObjectWrite) => inventoryOf(object)?.hostKind.kind === object.kind;

/** A BMC or Secret that is not named after its host goes by its own name. */
function hostOf(write: ObjectWrite, hosts: Set<string>): string {
  const { name, namespace } = write.object;
  const host = isHardware(write) ? name : name.replace(/^bmc-|-auth$/g, '');
  return [`${namespace}/${host}`, host].find((each) => hosts.has(each)) ?? objectName(write.object);
}

function factsOf(write: ObjectWrite, ofHost: Sign, withAddresses: boolean): string[] {
  const { before, after, object } = write;
  if (after === null) return ofHost === '-' ? [] : [`${objectName(object)} is deleted`];
  if (before === null && ofHost === '+') return newHostFacts(write, withAddresses);
  if (object.kind === 'Secret' && write.secrets) {
    return write.secrets.paths.map((path) => `BMC ${path.replace(/^data\./, '')} (secret changes)`);
  }
  if (before === null) return [`new ${objectName(object)}`, ...newHostFacts(write, true)];
  return fieldsOf(write).map((field) => {
    const path = `${isHardware(write) ? '' : 'BMC '}${field.path.replace(/^(metadata|spec)\./, '')}`;
    const change = changeOf(field) || field.lines.map(({ sign, text }) => sign + text.trim()).join(' ');
    return `${path}: ${LEADS[field.sign]}${change}`;
  });
}

function newHostFacts(write: ObjectWrite, withAddresses: boolean): string[] {
  const [made, inventory] = [asObject(write.object, write.after ?? {}), inventoryOf(write.object)];
  if (!inventory) return [];
  const own = isHardware(write) ? inventory.addressesOf(made) : [];
  const [ip, mac] = ['IP', 'MAC'].map((wanted) => own.find(({ kind }) => kind === wanted)?.value);
  const bmc = made.kind === inventory.bmcKind.kind ? inventory.readBmc(made).address : undefined;
  return [
    ...Object.entries(made.metadata.labels ?? {}).map(([key, value]) => `${key}=${value}`),
    inventory.serverOf(made).disks[0],
    ...(withAddresses ? [ip, mac, bmc && `BMC ${bmc}`] : []),
  ].filter(isDefined);
}
