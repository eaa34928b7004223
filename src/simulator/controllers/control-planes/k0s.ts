// Mirrors `internal/controller/controlplane/` in k0sproject/k0smotron: 1.10 under v1beta1, and 2.0 or 2.1 under v1beta2.
import { K0sKind } from '../../../kube/control-plane-kinds.js';
import { Kind } from '../../../kube/kinds.js';
import { hasCondition, type KubeObject } from '../../../kube/objects.js';
import { nested, objectAt, textAt, textsAt, valueAt } from '../../../support/json.js';
import { Index } from '../../engine/cache.js';
import type { Pass } from '../../engine/pass.js';
import { generationOf, lowestVersion, versionOf } from '../../upstream.js';
import { addMachine, hasTemplateOf, membersOf } from '../cluster-api/control-plane-members.js';
import {
  clusterOf,
  hasHealthyNode,
  hasNode,
  isDeleting,
  PRE_TERMINATE_HOOK,
  replicasOf,
} from '../cluster-api/machines.js';
import { report, reportUpToDate } from '../cluster-api/status.js';
import { condition } from '../common.js';
import { k0sMove } from './moves.js';
import { type Judged, standIn } from './stand-in.js';

const HOOK = `${PRE_TERMINATE_HOOK}/kcp-cleanup`;

/** A snapshot hides the arguments, so there its status and its Machines say. */
function runsNoKubelet({ object, machines }: Judged): boolean {
  if (valueAt(object, 'status.externalManagedControlPlane') === true) return true;
  const isWorker = textsAt(object, 'spec.k0sConfigSpec.args').some((each) =>
    /^--(enable-worker|single)/.test(each),
  );
  return !isWorker && !machines.some(hasNode);
}

/** Without an entry in clusterctl's inventory, it is the newest release that serves the API version. */
function countsDeleting(object: KubeObject, pass: Pass): boolean {
  const entry = pass
    .find(Index.all(Kind.provider))
    .find(({ metadata }) => /^control-plane-.*k0smotron/.test(metadata.name));
  return generationOf(object) === 'v1beta2' && !textAt(entry, 'version')?.startsWith('v2.0.');
}

/** See `reconcileConfig`, which saves the endpoint in the control plane's own spec. */
async function addEndpoint(object: KubeObject, pass: Pass): Promise<void> {
  const config = objectAt(object, 'spec.k0sConfigSpec.k0s');
  const host = textAt(clusterOf(object, pass), 'spec.controlPlaneEndpoint.host');
  if (!config || !host) return;
  const api = valueAt(config, 'spec.network.nodeLocalLoadBalancing.enabled')
    ? { sans: [...new Set([...textsAt(config, 'spec.api.sans'), host])].sort() }
    : { externalAddress: host };
  await pass.patch(object, nested('spec.k0sConfigSpec.k0s.spec.api', api));
}

/** Stands in for autopilot, which upgrades one controller after another. */
async function upgradeInPlace(machine: KubeObject, version: string | undefined, pass: Pass): Promise<void> {
  if (!pass.waited('in place', pass.timing.inPlace)) return;
  pass.notes.delete('in place');
  await pass.patch(machine, { spec: { version } });
}

export const k0sController = standIn({
  kind: K0sKind.controlPlane,
  hook: HOOK,
  settingsOf(object) {
    const { k0s: _pushed, ...compared } = objectAt(object, 'spec.k0sConfigSpec') ?? {};
    return compared;
  },

  async reconcile(controlPlane, pass) {
    const { object, machines, outdated, misconfigured } = controlPlane;
    const [isNodeless, isNew] = [runsNoKubelet(controlPlane), generationOf(object) === 'v1beta2'];
    const isUp = (machine: KubeObject) =>
      isNodeless ? hasCondition(machine, 'InfrastructureReady', 'True') : hasHealthyNode(machine);
    const active = machines.filter((machine) => !isDeleting(machine));
    const [ready, upToDate] = [
      active.filter(isUp).length,
      active.filter((each) => !outdated.includes(each)).length,
    ];
    const fields = {
      replicas: active.length,
      readyReplicas: ready,
      version: ready > 0 ? lowestVersion(active) : undefined,
      externalManagedControlPlane: isNodeless || undefined,
      initialization: { controlPlaneInitialized: ready > 0 },
    };
    await report(object, pass, {
      fields,
      conditions: isNew ? [condition('Available', ready > active.length / 2)] : [],
      v1beta1: { fields: { updatedReplicas: upToDate, initialized: ready > 0, ready: ready > 0 } },
      v1beta2: { upToDateReplicas: upToDate },
    });
    for (const machine of isNew ? active : [])
      await reportUpToDate([machine], !outdated.includes(machine), pass);
    // The member leaves as soon as its Machine is seen deleting.
    for (const machine of machines.filter(isDeleting)) await pass.annotate(machine, { [HOOK]: null });

    await addEndpoint(object, pass);

    const strategy = textAt(object, 'spec.updateStrategy') ?? 'InPlace';
    const behind = outdated.find(
      (machine) =>
        !isDeleting(machine) && !misconfigured.includes(machine) && hasTemplateOf(object, machine, pass),
    );
    if (behind && strategy === 'InPlace') return upgradeInPlace(behind, versionOf(object), pass);

    const replicas = replicasOf(object);
    const members = membersOf(controlPlane).map((member) =>
      isNodeless && isUp(member.machine) ? { ...member, node: 'healthy' as const } : member,
    );
    const maxSurge = strategy === 'RecreateDeleteFirst' && replicas >= 3 ? 0 : 1;
    const next = k0sMove(members, { replicas, maxSurge }, countsDeleting(object, pass));
    if (next) await (next.type === 'add' ? addMachine(controlPlane, pass) : pass.delete(next.member.machine));
  },
});
