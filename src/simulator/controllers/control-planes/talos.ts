// Mirrors `controllers/` in siderolabs/cluster-api-control-plane-provider-talos.
import { TalosKind } from '../../../kube/control-plane-kinds.js';
import { Kind } from '../../../kube/kinds.js';
import { type KubeObject, refOf } from '../../../kube/objects.js';
import { objectAt, textAt } from '../../../support/json.js';
import type { Pass } from '../../engine/pass.js';
import { strategyAt } from '../../upstream.js';
import { addMachine, membersOf } from '../cluster-api/control-plane-members.js';
import { nodeOf, referenceTo, replicasOf } from '../cluster-api/machines.js';
import { controlledBy } from '../common.js';
import { talosMove } from './moves.js';
import { olderStatus, standIn } from './stand-in.js';

const settingsOf = (object: KubeObject) => objectAt(object, 'spec.controlPlaneConfig.controlplane');

function configOf(machine: KubeObject, pass: Pass): KubeObject | undefined {
  const name = textAt(machine, 'spec.bootstrap.configRef.name');
  return name ? pass.get(refOf(TalosKind.config, machine.metadata.namespace, name)) : undefined;
}

async function addConfig(machine: KubeObject, object: KubeObject, pass: Pass): Promise<void> {
  const { name, namespace } = machine.metadata;
  const config = await pass.create({
    apiVersion: `${TalosKind.config.group}/v1alpha3`,
    kind: TalosKind.config.kind,
    metadata: { name, namespace, ownerReferences: controlledBy(machine) },
    spec: settingsOf(object) ?? {},
  });
  await pass.patch(machine, { spec: { bootstrap: { configRef: referenceTo(config, machine) } } });
}

export const talosController = standIn({
  kind: TalosKind.controlPlane,
  settingsOf,
  recordedFor: (machine, pass) => configOf(machine, pass)?.spec,

  async reconcile(controlPlane, pass) {
    const { object, machines } = controlPlane;
    // The CRD's default, which an object that was assumed from files lacks.
    if (!objectAt(object, 'spec.rolloutStrategy'))
      await pass.patch(object, {
        spec: { rolloutStrategy: { type: 'RollingUpdate', rollingUpdate: { maxSurge: 1 } } },
      });
    await pass.patch(object, { status: olderStatus(controlPlane) }, 'status');
    // Machines that were assumed from files have none.
    for (const machine of machines) if (!configOf(machine, pass)) await addConfig(machine, object, pass);

    const outdated = strategyAt(object, 'type') === 'OnDelete' ? [] : controlPlane.outdated;
    const maxSurge = Number(strategyAt(object, 'rollingUpdate.maxSurge') ?? 1);
    const next = talosMove(membersOf({ ...controlPlane, outdated }), {
      replicas: replicasOf(object),
      maxSurge,
    });
    if (next?.type === 'add') await addConfig(await addMachine(controlPlane, pass), object, pass);
    else if (next) {
      const { machine } = next.member;
      const name = nodeOf(machine);
      await pass.delete(machine);
      if (name)
        await (await pass.workloadOf(machine))?.write({ verb: 'delete', ref: { ...Kind.node, name } });
    }
  },
});
