// Mirrors `controlplane/kubeadm/internal/controllers/` in Cluster API.
import { KubeadmKind } from '../../../kube/kinds.js';
import { Annotation, Label } from '../../../kube/names.js';
import { conditionOf, hasCondition, type KubeObject } from '../../../kube/objects.js';
import { annotationOf } from '../../../model/marks.js';
import { compareText } from '../../../support/collections.js';
import { MINUTE } from '../../../support/duration.js';
import { objectAt, textAt, textMap } from '../../../support/json.js';
import { Index } from '../../engine/cache.js';
import type { Pass } from '../../engine/pass.js';
import { infrastructureOf, machineTemplateOf, strategyAt, versionOf, versionRank } from '../../upstream.js';
import { condition, controllerOf, createdAt } from '../common.js';
import { type Member, nextMove, nextToUnhook } from './control-plane-moves.js';
import { isRolloutAfterDue } from './deployment-sets.js';
import { upgradeInPlace } from './in-place.js';
import { reconcileWorkload } from './kubeadm.js';
import { type KubeadmConfig, matchesControlPlane, settingsOf } from './kubeadm-config.js';
import {
  awaitsRemediation,
  clusterOf,
  createMachine,
  hasDeleteAnnotation,
  hasHealthyNode,
  hasNode,
  isAvailable,
  isDeleting,
  isPaused,
  PRE_TERMINATE_HOOK,
  replicasOf,
} from './machines.js';
import { groupStatus, report, reportPaused, reportUpToDate } from './status.js';

const ETCD_HOOK = `${PRE_TERMINATE_HOOK}/kcp-cleanup`;
const IN_PLACE_MARKER = 'controlplane.clusters.x-k8s.io/in-place-upgrade-needed';
const OTHER_SETTINGS = 'KubeadmConfig is not up-to-date';

interface ControlPlane {
  object: KubeObject;
  cluster: string;
  /** Oldest first. */
  machines: KubeObject[];
  outdated: KubeObject[];
  differences: Map<KubeObject, string[]>;
}

/** By Machine uid. A Machine from a snapshot whose `UpToDate` condition reports other settings has none. */
const configsIn = (pass: Pass) => pass.memory<KubeadmConfig | undefined>('configs');

/** How a Machine differs from the spec, worded as by `UpToDate` in `controlplane/kubeadm/internal/filters.go`. */
function differencesOf(machine: KubeObject, object: KubeObject, hasSettings: boolean, pass: Pass): string[] {
  const infrastructure = infrastructureOf(machine);
  const origin = annotationOf(pass.get(infrastructure), Annotation.clonedFrom);
  const [version, wanted] = [machine, object].map(versionOf);
  const hasTemplate = origin === undefined || origin === machineTemplateOf(object)?.name;
  return [
    isRolloutAfterDue(machine, object, pass) && 'KubeadmControlPlane spec.rolloutAfter expired',
    version !== wanted && `Version ${version}, ${wanted} required`,
    !hasSettings && OTHER_SETTINGS,
    !hasTemplate && `${infrastructure?.kind} is not up-to-date`,
  ].filter((difference) => difference !== false);
}

/** Whether a Machine from a snapshot is outdated by its kubeadm settings. Assumed so if nothing else differs. */
function reportsOtherSettings(machine: KubeObject, object: KubeObject, pass: Pass): boolean {
  if (!hasCondition(machine, 'UpToDate', 'False')) return false;
  const message = conditionOf(machine, 'UpToDate')?.message;
  return message?.includes(OTHER_SETTINGS) || differencesOf(machine, object, true, pass).length === 0;
}

/** A snapshot does not say which Machine ran `kubeadm init`. It is the oldest, if that is as old as its control plane. */
function initMachineOf(object: KubeObject, [oldest]: KubeObject[]): KubeObject | undefined {
  const isFirst = oldest && (!hasNode(oldest) || createdAt(oldest) - createdAt(object) < 10 * MINUTE);
  return isFirst ? oldest : undefined;
}

async function addMachine({ object, cluster }: ControlPlane, pass: Pass): Promise<void> {
  const machineTemplate = objectAt(object, 'spec.machineTemplate');
  await createMachine(object, pass, {
    cluster,
    template: pass.require(machineTemplateOf(object), 'machine template'),
    labels: {
      ...textMap(objectAt(machineTemplate, 'metadata.labels')),
      [Label.controlPlane]: '',
      'cluster.x-k8s.io/control-plane-name': object.metadata.name,
    },
    annotations: { ...textMap(objectAt(machineTemplate, 'metadata.annotations')), [ETCD_HOOK]: '' },
    spec: {
      version: versionOf(object),
      deletion: objectAt(machineTemplate, 'spec.deletion'),
      nodeDrainTimeout: textAt(machineTemplate, 'nodeDrainTimeout'),
    },
  });
}

const NODE_STATES: Record<string, Member['node']> = {
  True: 'healthy',
  False: 'unhealthy',
  Unknown: 'unknown',
};

function membersOf({ machines, outdated }: ControlPlane): (Member & { machine: KubeObject })[] {
  return machines.map((machine) => {
    const { deletionTimestamp } = machine.metadata;
    const health = NODE_STATES[conditionOf(machine, 'NodeHealthy')?.status ?? 'True'] ?? 'unknown';
    return {
      machine,
      outdated: outdated.includes(machine),
      node: hasNode(machine) ? health : 'none',
      failed: awaitsRemediation(machine),
      chosen: hasDeleteAnnotation(machine),
      deletedAt: deletionTimestamp === undefined ? undefined : Date.parse(deletionTimestamp),
      hooked: annotationOf(machine, ETCD_HOOK) !== undefined,
    };
  });
}

/** Adds or deletes at most one Machine. */
async function move(controlPlane: ControlPlane, pass: Pass): Promise<void> {
  const { object } = controlPlane;
  const surge = Number(strategyAt(object, 'rollingUpdate.maxSurge') ?? 1) === 1 ? 1 : 0;
  const next = nextMove(membersOf(controlPlane), {
    replicas: replicasOf(object),
    maxSurge: strategyAt(object, 'type') === 'InPlace' ? undefined : surge,
    remediating: pass.notes.has('remediating'),
  });
  if (!next) return;
  await (next.type === 'add' ? addMachine(controlPlane, pass) : pass.delete(next.member.machine));
  if (next.type === 'add') pass.notes.delete('remediating');
  if (next.type === 'remediate') pass.notes.set('remediating', true);
}

/** The hook is removed with the etcd member, after the drain. */
async function reconcileEtcdHooks(controlPlane: ControlPlane, pass: Pass): Promise<void> {
  for (const machine of controlPlane.machines) {
    if (!isDeleting(machine)) await pass.annotate(machine, { [ETCD_HOOK]: '' });
  }
  const next = nextToUnhook(membersOf(controlPlane))?.machine;
  if (next && conditionOf(next, 'Deleting')?.reason === 'WaitingForPreTerminateHook') {
    await pass.annotate(next, { [ETCD_HOOK]: null });
  }
}

/** See `status.go`. */
async function reportOn({ object, machines, outdated }: ControlPlane, pass: Pass): Promise<void> {
  const replicas = replicasOf(object);
  const upToDate = machines.length - outdated.length;
  const healthy = machines.filter(hasHealthyNode).length;
  const available = machines.filter(isAvailable).length;
  const members = machines.filter(hasNode).length;
  const initialized = members > 0;
  const availability = condition('Available', healthy > members / 2);
  const isReady = [machines.length, upToDate, available].every((count) => count === replicas);
  const [lowest] = machines.map(versionOf).sort((a, b) => versionRank(a) - versionRank(b));
  await report(object, pass, groupStatus(object, machines, upToDate), {
    fields: { version: initialized ? lowest : undefined },
    conditions: [availability, condition('RollingOut', outdated.length > 0)],
    v1beta1: {
      fields: {
        updatedReplicas: upToDate,
        unavailableReplicas: machines.length - healthy,
        initialized,
        ready: available > 0,
      },
      conditions: [
        availability,
        condition('Ready', isReady),
        condition('MachinesSpecUpToDate', outdated.length === 0),
        condition('Resized', machines.length === replicas),
      ],
    },
    v1beta2: { initialization: { controlPlaneInitialized: initialized } },
  });
}

/** Also notes the kubeadm settings of each Machine that it sees for the first time. */
function read(object: KubeObject, cluster: string, pass: Pass): ControlPlane {
  const configs = configsIn(pass);
  const machines = pass
    .find(Index.controlPlaneOf({ namespace: object.metadata.namespace, name: cluster }))
    .sort((a, b) => createdAt(a) - createdAt(b) || compareText(a.metadata.name, b.metadata.name));
  const differences = new Map<KubeObject, string[]>();
  for (const machine of machines) {
    const { uid } = machine.metadata;
    if (!configs.has(uid)) {
      const config = { settings: settingsOf(object), ranInit: machine === initMachineOf(object, machines) };
      configs.set(uid, reportsOtherSettings(machine, object, pass) ? undefined : config);
    }
    differences.set(
      machine,
      differencesOf(machine, object, matchesControlPlane(configs.get(uid), object), pass),
    );
  }
  const outdated = machines.filter((machine) => differences.get(machine)?.length);
  return { object, cluster, machines, outdated, differences };
}

export const controlPlaneController = controllerOf(KubeadmKind.controlPlane, async (object, pass) => {
  const cluster = clusterOf(object, pass);
  if (!cluster) return;
  const controlPlane = read(object, cluster.metadata.name, pass);
  if (isPaused(object, cluster)) return reportPaused(object, pass);

  const { machines, outdated } = controlPlane;
  await reportOn(controlPlane, pass);
  for (const [machine, differences] of controlPlane.differences) {
    await reportUpToDate([machine], differences.length === 0, pass, differences);
  }
  await reconcileEtcdHooks(controlPlane, pass);
  if (machines.some(hasNode)) await reconcileWorkload(object, machines, outdated.length, pass);
  if (strategyAt(object, 'type') === 'InPlace') {
    const done = await upgradeInPlace(object, IN_PLACE_MARKER, outdated, pass);
    if (done) configsIn(pass).set(done.metadata.uid, { settings: settingsOf(object), ranInit: false });
  }
  await move(controlPlane, pass);
  // The settings of a Machine made just now must be noted before the spec can change again.
  read(object, controlPlane.cluster, pass);
});
