import { type KubeObject, qualifiedName } from '../../kube/objects.js';
import { type Cluster, describedBy, groupsOf } from '../../model/cluster.js';
import type { Group } from '../../model/group.js';
import type { Machine } from '../../model/machine.js';
import type { MarkOwner } from '../../model/mark-owner.js';
import { debtsOf } from './debts.js';
import type { Reading } from './read.js';
import { groupKey, idOf } from './rounds.js';

type Found = Reading & { cluster: Cluster; object: KubeObject };

/** The objects that a decision's ids stand for. */
export class Targets {
  readonly #rounds = new Map<string, Found>();
  readonly #groups = new Map<string, Found & { group: Group }>();
  readonly #sets = new Map<string, KubeObject>();
  #machines: Map<string, { owner: MarkOwner; object: KubeObject; machine: Machine }> | undefined;

  constructor(readings: readonly Reading[]) {
    for (const reading of readings) {
      const { round, cluster } = reading;
      if (!cluster) continue;
      this.#rounds.set(round.id, { ...reading, cluster, object: describedBy(cluster) });
      for (const group of groupsOf(cluster)) {
        this.#groups.set(groupKey(round.id, idOf(group)), {
          ...reading,
          cluster,
          object: group.object,
          group,
        });
        for (const { object } of group.machineSets) this.#sets.set(qualifiedName(object), object);
      }
    }
  }

  round = (id: string) => find(this.#rounds, id);
  group = (id: string) => find(this.#groups, id);
  set = (id: string) => find(this.#sets, id);
  machine = (id: string) => find(this.#allMachines(), id);
  /** Nothing for a Node that has no Machine. */
  machineIfAny = (id: string) => this.#allMachines().get(id)?.machine;

  /** Its group may be gone. Nodes that have no Machine can have one name in two clusters. */
  debt(group: string, machine: string) {
    for (const [round, { cluster }] of this.#rounds) {
      const debt = debtsOf(cluster).find((each) => each.machine === machine);
      if (debt && group.startsWith(`${round}/`)) return { cluster, debt };
    }
    throw new Error(`nothing is owed for ${machine}`);
  }

  /** Most turns touch no Machine. */
  #allMachines() {
    if (this.#machines) return this.#machines;
    this.#machines = new Map();
    for (const { owner, group } of this.#groups.values())
      for (const machine of group.machines)
        this.#machines.set(qualifiedName(machine.object), { owner, object: machine.object, machine });
    return this.#machines;
  }
}

function find<Value>(all: ReadonlyMap<string, Value>, id: string): Value {
  const value = all.get(id);
  if (!value) throw new Error(`${id} was not read`);
  return value;
}
