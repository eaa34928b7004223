import { CLEANUP_HOOKS } from '../../control-planes/registry.js';
import type { KubeApi } from '../../kube/api.js';
import { type KubeObject, qualifiedName, refTo } from '../../kube/objects.js';
import { type Cluster, groupsOf } from '../../model/cluster.js';
import type { Group } from '../../model/group.js';
import { type Machine, nameInPlan } from '../../model/machine.js';
import { type MarkOwner, ownerOfMark } from '../../model/mark-owner.js';
import { Mark } from '../../model/marks.js';
import { readObjects } from '../../observe/scope.js';
import type { Action } from '../../rollout/state.js';
import { MINUTE } from '../../support/duration.js';
import { debtsOf, recordDebt, settleDebt } from './debts.js';
import {
  annotate,
  beforeEdit,
  clear,
  mark,
  markedObjects,
  seal,
  steer,
  unmark,
  unpredictedDigestOf,
} from './marks.js';
import type { Reading } from './read.js';
import { groupKey, idOf } from './rounds.js';

type Found<Part> = { cluster: Cluster; owner: MarkOwner; object: KubeObject } & Part;

/** The objects that a decision's ids stand for. */
export class Targets {
  readonly #rounds = new Map<string, Found<unknown>>();
  readonly #groups = new Map<string, Found<{ group: Group; isPredicted?: boolean }>>();
  readonly #sets = new Map<string, KubeObject>();
  #machines: Map<string, Found<{ machine: Machine }>> | undefined;

  constructor(readings: readonly Reading[]) {
    for (const { round, cluster, owner, isPredicted } of readings) {
      if (!cluster) continue;
      this.#rounds.set(round.id, { cluster, owner, object: cluster.source?.object ?? cluster.object });
      for (const group of groupsOf(cluster)) {
        this.#groups.set(groupKey(round.id, idOf(group)), {
          cluster,
          owner,
          object: group.object,
          group,
          isPredicted,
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
    for (const { cluster, owner, group } of this.#groups.values())
      for (const machine of group.machines)
        this.#machines.set(qualifiedName(machine.object), {
          cluster,
          owner,
          object: machine.object,
          machine,
        });
    return this.#machines;
  }
}

function find<Value>(all: ReadonlyMap<string, Value>, id: string): Value {
  const value = all.get(id);
  if (!value) throw new Error(`${id} was not read`);
  return value;
}

/** Makes the write that an action stands for, if it stands for one. */
export async function execute(action: Action, targets: Targets, api: KubeApi, now: number): Promise<unknown> {
  switch (action.do) {
    case 'mark': {
      const { object, owner } = targets.machine(action.machine);
      return mark(
        api,
        object,
        action.marks.map((name) => Mark[name]),
        { plan: owner.plan, round: owner.round },
      );
    }
    case 'unmark':
      return unmark(
        api,
        targets.machine(action.machine).object,
        action.marks.map((name) => Mark[name]),
      );
    case 'let-go':
      return unmark(api, targets.machine(action.machine).object, [Mark.brake]);
    case 'delete': {
      const { object } = targets.machine(action.machine);
      return api.write({ verb: 'delete', ref: refTo(object), preconditions: { uid: object.metadata.uid } });
    }
    case 'owe': {
      const { cluster, group } = targets.group(action.group);
      const { machine, isReplaced } = action;
      const old = targets.machineIfAny(machine) ?? { name: machine, node: machine };
      return recordDebt(api, cluster, {
        machine,
        group: group.name,
        host: nameInPlan(old),
        node: old.node,
        isReplaced,
      });
    }
    case 'pair': {
      const { object, owner } = targets.machine(action.machine);
      return mark(api, object, [Mark.replacement], {
        plan: owner.plan,
        round: owner.round,
        replaces: action.replaces,
      });
    }
    case 'settle':
      return settleDebt(api, targets.round(action.round).cluster, action.machine);
    case 'skip-cleanup': {
      // It must not have gained a Node since it was read.
      const { object } = targets.machine(action.machine);
      const metadata = {
        resourceVersion: object.metadata.resourceVersion,
        annotations: Object.fromEntries(CLEANUP_HOOKS.map((hook) => [hook, null])),
      };
      return api.write({ verb: 'patch', ref: refTo(object), patch: { metadata } });
    }
    case 'scale': {
      const object = targets.set(action.set);
      const patch = {
        metadata: { resourceVersion: object.metadata.resourceVersion },
        spec: { replicas: action.replicas },
      };
      return api.write({ verb: 'patch', ref: refTo(object), patch });
    }
    case 'steer': {
      const { group, owner } = targets.group(action.group);
      return steer(api, group, action.size, owner);
    }
    case 'unsteer':
      return unmark(api, targets.group(action.group).object, [Mark.steered]);
    case 'hold':
    case 'hold-for-edit':
    case 'adopt': {
      const { group, owner, isPredicted } = targets.group(action.group);
      const object = action.do === 'hold-for-edit' ? await readyForEdit(group, owner, api) : group.object;
      for (const provider of await providersOf([group], api)) await mark(api, provider, [Mark.hold], owner);
      const isUnverified =
        action.do === 'adopt'
          ? ownerOfMark(object, Mark.hold)?.generation !== undefined
          : action.do === 'hold-for-edit';
      return mark(api, object, [Mark.hold], {
        ...owner,
        ...(isUnverified && beforeEdit(object)),
        unpredicted: isPredicted && action.do === 'hold-for-edit' ? unpredictedDigestOf(group) : undefined,
      });
    }
    case 'seal': {
      const { group, owner } = targets.group(action.group);
      return seal(api, group, owner, action.step);
    }
    case 'release': {
      const { object, group } = targets.group(action.group);
      for (const provider of await providersOf([group], api)) await unmark(api, provider, [Mark.hold]);
      return unmark(api, object, [Mark.hold]);
    }
    case 'pause': {
      const { object, owner } = targets.round(action.round);
      return mark(api, object, [Mark.hold], { plan: owner.plan, round: owner.round });
    }
    case 'unpause':
      return unmark(api, targets.round(action.round).object, [Mark.hold]);
    case 'wake': {
      const { object, owner } = targets.round(action.round);
      return annotate(api, object, {
        [Mark.wake]: JSON.stringify({ ...owner, minute: Math.floor(now / MINUTE) }),
      });
    }
    case 'clear': {
      const { cluster } = targets.round(action.round);
      const groups = action.groups.map((id) => targets.group(id).group);
      return clear(api, [...(await providersOf(groups, api)), ...markedObjects(cluster, undefined, groups)]);
    }
  }
  return undefined;
}

/** A steered control plane gets its own spec back, once it is held, so that the edit is made to that. */
async function readyForEdit(
  { object, steeredSize }: Group,
  owner: MarkOwner,
  api: KubeApi,
): Promise<KubeObject> {
  if (steeredSize === undefined) return object;
  await mark(api, object, [Mark.hold], owner);
  await unmark(api, object, [Mark.steered]);
  return (await api.get(refTo(object))) ?? object;
}

/**
 * A MachinePool's provider reads the pool's spec directly, and heeds only a pause on its own object. See `Reconcile` in
 * `test/infrastructure/docker/internal/controllers/dockermachinepool_controller.go`.
 */
function providersOf(groups: readonly Group[], api: KubeApi): Promise<KubeObject[]> {
  const pools = groups.filter(({ strategy }) => strategy.type === 'Provider');
  return readObjects(
    api,
    pools.flatMap(({ infrastructureTemplate }) => infrastructureTemplate ?? []),
  );
}
