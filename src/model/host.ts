import type { HostInventory } from '../hosts/inventory.js';
import type { Labels } from '../kube/label-selector.js';
import type { KubeObject, ObjectRef } from '../kube/objects.js';
import type { Selectable } from './selector.js';

export interface Bmc {
  object: KubeObject;
  address?: string;
  /** Tells apart the servers behind one address, such as those of a chassis, where the address itself does not. */
  system?: string;
  credentials?: ObjectRef;
  /** `unchecked` until its controller has tried it. `exempt` when it is marked to be left out of the checks. */
  contact: 'reachable' | 'unreachable' | 'unchecked' | 'exempt';
  /** It does not answer, whether or not it is exempt. */
  isDead: boolean;
}

/**
 * Whether a host that nothing has claimed can be. One that is `preparing` becomes available by itself, and a `faulty`
 * one may. A `withheld` one does not until somebody changes it.
 */
export type Availability = 'available' | 'preparing' | 'faulty' | 'withheld';

/** What decides, beside its labels, which machines can claim a host. */
export type Standing = Omit<Selectable, 'labels'> & {
  availability: Availability;
  /** It runs a system that no machine put there, which deleting the host would erase or power off. */
  isInstalledByOthers?: boolean;
};

/** A server. */
export interface Host extends Standing {
  /** Its object's name, prefixed with its namespace if that is not the fleet's hardware namespace. */
  id: string;
  object: KubeObject;
  inventory: HostInventory;
  labels: Labels;
  /** The infrastructure machine that has claimed it. */
  owner?: ObjectRef;
  bmc?: Bmc;
}

/** A machine could claim it now. */
export const isSpare = ({ owner, availability }: Pick<Host, 'owner' | 'availability'>) =>
  !owner && availability === 'available';

/** A machine could claim it now, or as soon as its own controller is done with it. */
export const isClaimable = ({ owner, availability }: Pick<Host, 'owner' | 'availability'>) =>
  !owner && availability !== 'withheld';

export function hostId(hardware: { namespace?: string; name: string }, hardwareNamespace: string): string {
  const { namespace = hardwareNamespace, name } = hardware;
  return namespace === hardwareNamespace ? name : `${namespace}/${name}`;
}

/** `Hardware/n7`, as a finding names it. */
export function hostObjectName({ id, inventory }: Pick<Host, 'id' | 'inventory'>): string {
  return `${inventory.hostKind.kind}/${id}`;
}

export interface Address {
  kind: 'MAC' | 'IP' | 'BMC';
  value: string;
  system?: Bmc['system'];
}

export function addressOf(kind: Address['kind'], value: string | undefined, system?: string): Address[] {
  return value ? [{ kind, value: value.toLowerCase(), system }] : [];
}
