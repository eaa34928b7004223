import { CLEANUP_HOOKS } from '../../control-planes/registry.js';
import type { KubeApi } from '../../kube/api.js';
import { type KubeObject, refTo } from '../../kube/objects.js';
import type { Group } from '../../model/group.js';
import { nameInPlan } from '../../model/machine.js';
import { type MarkOwner, ownerOfMark } from '../../model/mark-owner.js';
import { Mark } from '../../model/marks.js';
import { readObjects } from '../../observe/scope.js';
import type { Action } from '../../rollout/state.js';
import { MINUTE } from '../../support/duration.js';
import { recordDebt, settleDebt } from './debts.js';
import { annotate, clear, mark, markedObjects, steer, unmark } from './marks.js';
import { beforeEdit, seal, unpredictedDigestOf } from './seals.js';
import type { Targets } from './targets.js';

/** Makes the write that an action stands for, if it stands for one. */
export async function execute(action: Action, targets: Targets, api: KubeApi, now: number): Promise<unknown> {
  switch (action.do) {
    case 'mark':
    case 'unmark': {
      const { object, owner } = targets.machine(action.machine);
      const marks = action.marks.map((name) => Mark[name]);
      return action.do === 'mark' ? mark(api, object, marks, owner) : unmark(api, object, marks);
    }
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
      return mark(api, object, [Mark.replacement], { ...owner, replaces: action.replaces });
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
      const { group, owner: round, isPredicted, isClassEdit } = targets.group(action.group);
      const owner = isClassEdit ? { ...round, classEdit: true } : round;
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
      return mark(api, object, [Mark.hold], owner);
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
