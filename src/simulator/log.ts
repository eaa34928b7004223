import { Kind } from '../kube/kinds.js';
import { Label } from '../kube/names.js';
import { isType, type KubeObject } from '../kube/objects.js';
import { textAt } from '../support/json.js';
import { hasHealthyNode, hostOf, isDeleting } from './controllers/cluster-api/machines.js';

export interface MachineEvent {
  at: number;
  type: 'created' | 'wiped' | 'ready' | 'marked' | 'drained' | 'gone';
  /** `namespace/name` of the KubeadmControlPlane, MachineDeployment or MachinePool. */
  group: string;
  machine: string;
  /** The Hardware's name, or the Machine's where it has none. */
  host: string;
}

export interface GroupRecord {
  machines: number;
  /** Nodes that are ready and not being drained. One that waits on a pre-drain hook still serves. */
  available: number;
  peakMachines: number;
  fewestAvailable: number;
}

const isDraining = (machine: KubeObject) =>
  textAt(machine, 'status.deletion.nodeDrainStartTime') !== undefined;
const serves = (machine: KubeObject | undefined) =>
  machine !== undefined && hasHealthyNode(machine) && !isDraining(machine);

const MILESTONES = [
  ['created', () => true],
  ['ready', hasHealthyNode],
  ['marked', isDeleting],
  ['drained', isDraining],
] as const;

function groupOf({ metadata }: KubeObject): string {
  const name = metadata.labels?.[Label.deployment] ?? metadata.ownerReferences?.[0]?.name;
  return `${metadata.namespace}/${name}`;
}

/** What happened to hosts and groups. It is recorded from the Machines, since a group's status can mislead. */
export class Log {
  readonly events: MachineEvent[] = [];
  /** By `MachineEvent.group`. */
  readonly groups = new Map<string, GroupRecord>();
  /** By object, why its controller's last pass failed. Real controllers say this only in their own logs. */
  readonly errors = new Map<string, string>();

  /** Hosts in the order in which they were wiped. One that was wiped twice is there twice. */
  get wiped(): string[] {
    return this.#hosts('wiped');
  }

  get drained(): string[] {
    return this.#hosts('drained');
  }

  /** Forgets the past, and measures peaks and lows from here. */
  reset(): void {
    this.events.length = 0;
    for (const group of this.groups.values()) {
      group.peakMachines = group.machines;
      group.fewestAvailable = group.available;
    }
  }

  record(at: number, type: MachineEvent['type'], machine: KubeObject, host = hostOf(machine)): void {
    this.events.push({ at, type, group: groupOf(machine), machine: machine.metadata.name, host });
  }

  observe(at: number, before: KubeObject | undefined, after: KubeObject | undefined): void {
    const machine = after ?? before;
    if (!machine || !isType(machine, Kind.machine)) return;
    for (const [type, reached] of MILESTONES) {
      if (after && reached(after) && !(before && reached(before))) this.record(at, type, after);
    }
    if (!after) this.record(at, 'gone', machine);

    const key = groupOf(machine);
    const group = this.groups.get(key) ?? { machines: 0, available: 0, peakMachines: 0, fewestAvailable: 0 };
    group.machines += Number(after !== undefined) - Number(before !== undefined);
    group.available += Number(serves(after)) - Number(serves(before));
    group.peakMachines = Math.max(group.peakMachines, group.machines);
    group.fewestAvailable = Math.min(group.fewestAvailable, group.available);
    this.groups.set(key, group);
  }

  #hosts(type: MachineEvent['type']): string[] {
    return this.events.filter((event) => event.type === type).map(({ host }) => host);
  }
}
