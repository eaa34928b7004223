// Mirrors `controlplane/kubeadm/internal/controllers/` in Cluster API.
import { KubeadmKind } from '../../../kube/kinds.js';
import { conditionOf, hasCondition, type KubeObject } from '../../../kube/objects.js';
import { MINUTE } from '../../../support/duration.js';
import type { Pass } from '../../engine/pass.js';
import { infrastructureOf, lowestVersion, strategyAt, versionOf } from '../../upstream.js';
import { condition, controllerOf, createdAt } from '../common.js';
import {
  type ControlPlane,
  hasTemplateOf,
  machinesIn,
  move,
  reconcileEtcdHooks,
} from './control-plane-members.js';
import { isRolloutAfterDue } from './deployment-sets.js';
import { upgradeInPlace } from './in-place.js';
import { reconcileWorkload } from './kubeadm.js';
import { type KubeadmConfig, matchesControlPlane, settingsOf } from './kubeadm-config.js';
import {
  clusterOf,
  hasHealthyNode,
  hasNode,
  isAvailable,
  isPaused,
  PRE_TERMINATE_HOOK,
  replicasOf,
} from './machines.js';
import { groupStatus, report, reportPaused, reportUpToDate } from './status.js';

const ETCD_HOOK = `${PRE_TERMINATE_HOOK}/kcp-cleanup`;
const IN_PLACE_MARKER = 'controlplane.clusters.x-k8s.io/in-place-upgrade-needed';
const OTHER_SETTINGS = 'KubeadmConfig is not up-to-date';

/** By Machine uid. A Machine from a snapshot whose `UpToDate` condition reports other settings has none. */
const configsIn = (pass: Pass) => pass.memory<KubeadmConfig | undefined>('configs');

/** How a Machine differs from the spec, worded as by `UpToDate` in `controlplane/kubeadm/internal/filters.go`. */
function differencesOf(machine: KubeObject, object: KubeObject, hasSettings: boolean, pass: Pass): string[] {
  const infrastructure = infrastructureOf(machine);
  const [version, wanted] = [machine, object].map(versionOf);
  const hasTemplate = hasTemplateOf(object, machine, pass);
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
  await report(object, pass, groupStatus(object, machines, upToDate), {
    fields: { version: initialized ? lowestVersion(machines) : undefined },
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
function read(object: KubeObject, cluster: string, pass: Pass) {
  const configs = configsIn(pass);
  const machines = machinesIn(object, cluster, pass);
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
  return { object, cluster, machines, outdated, differences, hook: ETCD_HOOK };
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
