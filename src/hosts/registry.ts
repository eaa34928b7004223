import { isType, type KubeObject, type ResourceType, refTo, typeKey } from '../kube/objects.js';
import type { Standing } from '../model/host.js';
import type { Objects } from '../model/objects.js';
import type { HostSelector, Selectable } from '../model/selector.js';
import type { Snapshot } from '../model/snapshot.js';
import { unique } from '../support/collections.js';
import type { HostInventory } from './inventory.js';
import { metal3 } from './metal3/inventory.js';
import { tinkerbell } from './tinkerbell/inventory.js';

const BY_NAME = { tinkerbell, metal3 };

export type InventoryName = keyof typeof BY_NAME;
export const INVENTORIES: readonly HostInventory[] = Object.values(BY_NAME);

/** The inventory that has this kind of host, BMC or machine template. */
export function inventoryOf(type: ResourceType | undefined): HostInventory | undefined {
  const isIt = ({ group, kind }: ResourceType) => kind === type?.kind && group === type.group;
  return INVENTORIES.find(({ hostKind, bmcKind, templateKind }) =>
    [hostKind, bmcKind, templateKind].some(isIt),
  );
}

export function inventoryOfSelector([term]: HostSelector): HostInventory | undefined {
  return INVENTORIES.find(
    ({ claimsWithinNamespace = false }) => claimsWithinNamespace === (term?.namespace !== undefined),
  );
}

/** The hosts that a group's machine built from this template may claim. Nothing where its provider has no inventory. */
export function selectorOfTemplate(
  template: KubeObject | undefined,
  group?: KubeObject,
): HostSelector | undefined {
  return template && inventoryOf(refTo(template))?.selectorOf(template, group);
}

export function standingOf(host: KubeObject, inventory = inventoryOf(refTo(host))): Selectable & Standing {
  return { labels: host.metadata.labels ?? {}, availability: 'available', ...inventory?.standingOf?.(host) };
}

/** Those of this inventory, or else of any. */
export function areHostsUnreadable(
  { unreadable }: Pick<Snapshot, 'unreadable'>,
  inventory?: HostInventory,
): boolean {
  return (inventory ? [inventory] : INVENTORIES).some(({ hostKind }) =>
    unreadable.includes(typeKey(hostKind)),
  );
}

/** The inventory that a CSV's new hosts belong to: the first that these objects show to be in use. */
export function inventoryOfRows(...sources: Objects[]): HostInventory {
  const isInUse = ({ hostKind, templateKind }: HostInventory) =>
    sources.some((objects) => objects.ofType(hostKind).length + objects.ofType(templateKind).length > 0);
  return INVENTORIES.find(isInUse) ?? tinkerbell;
}

function fieldsOf(type: ResourceType, table: 'editedInPlace' | 'immutable'): string[] {
  const rows = INVENTORIES.flatMap((inventory) => inventory[table] ?? []);
  return rows.find(([kind]) => typeKey(kind) === typeKey(type))?.[1] ?? [];
}

/** The fields of this kind of object that take effect where they are edited. Other edits to a template need a new one. */
export const fieldsEditedInPlace = (type: ResourceType) => fieldsOf(type, 'editedInPlace');

export const fieldsNeverEdited = (type: ResourceType) => fieldsOf(type, 'immutable');

/** Where machines claim only their own namespace's hosts, a CSV's hosts belong in the namespace that the files are about. */
export function namespaceOfHosts(documents: readonly { object: KubeObject }[]): string | undefined {
  const namespacesOf = (part: 'templateKind' | 'hostKind') => {
    const kinds = INVENTORIES.filter((each) => each.claimsWithinNamespace).map((each) => each[part]);
    return unique(
      documents.flatMap(({ object }) =>
        kinds.some((kind) => isType(object, kind)) ? [object.metadata.namespace] : [],
      ),
    );
  };
  const ofTemplates = namespacesOf('templateKind');
  const namespaces = ofTemplates.length > 0 ? ofTemplates : namespacesOf('hostKind');
  return namespaces.length === 1 ? namespaces[0] : undefined;
}
