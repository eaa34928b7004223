import {
  type KubeObject,
  type ObjectRef,
  type ResourceType,
  refOf,
  refTo,
  typeKey,
} from '../kube/objects.js';
import type { HostRow } from '../model/desired.js';
import type { HostSelector } from '../model/selector.js';
import type { Snapshot } from '../model/snapshot.js';
import type { HostInventory } from './inventory.js';
import { tinkerbell } from './tinkerbell/inventory.js';

const BY_NAME = { tinkerbell };

export type InventoryName = keyof typeof BY_NAME;
export const INVENTORIES: readonly HostInventory[] = Object.values(BY_NAME);

/** The inventory that has this kind of host, BMC or machine template. */
export function inventoryOf(type: ResourceType | undefined): HostInventory | undefined {
  const isIt = ({ group, kind }: ResourceType) => kind === type?.kind && group === type.group;
  return INVENTORIES.find(({ hostKind, bmcKind, templateKind }) =>
    [hostKind, bmcKind, templateKind].some(isIt),
  );
}

/** The hosts that a machine built from this template may claim. Nothing where its provider has no inventory. */
export function selectorOfTemplate(template: KubeObject | undefined): HostSelector | undefined {
  return template && inventoryOf(refTo(template))?.selectorOf(template);
}

/** A plan names a host by its id alone, so each inventory is a place where it could be. */
export function hostRefs(id: string, hardwareNamespace: string): ObjectRef[] {
  const slash = id.indexOf('/');
  const namespace = slash < 0 ? hardwareNamespace : id.slice(0, slash);
  return INVENTORIES.map(({ hostKind }) => refOf(hostKind, namespace, id.slice(slash + 1)));
}

export function areHostsUnreadable({ unreadable }: Pick<Snapshot, 'unreadable'>): boolean {
  return INVENTORIES.some(({ hostKind }) => unreadable.includes(typeKey(hostKind)));
}

export function objectsOfRow(row: HostRow, namespace: string): KubeObject[] {
  return INVENTORIES.flatMap((inventory) => inventory.objectsOfRow?.(row, namespace) ?? []);
}
