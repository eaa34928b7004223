import { KubeadmKind } from '../../../kube/kinds.js';
import { Annotation, Label } from '../../../kube/names.js';
import { conditionOf, hasCondition, type KubeObject } from '../../../kube/objects.js';
import { annotationOf } from '../../../model/marks.js';
import { compareText } from '../../../support/collections.js';
import { MINUTE } from '../../../support/duration.js';
import { objectAt, textAt, valueAt } from '../../../support/json.js';
import { Index } from '../../engine/cache.js';
import type { Controller, Pass } from '../../engine/pass.js';
import { pathsOf, referenceAt } from '../../upstream.js';
import { condition, controllerOf, createdAt, textMap } from '../common.js';
import { isForcedOut } from './deployment-sets.js';
import { upgradeInPlace } from './in-place.js';
import { initializeKubeadm, pruneClusterStatus, updateKubeadmConfig, updateKubeProxy } from './kubeadm.js';
import { type KubeadmConfig, matchesControlPlane, settingsOf } from './kubeadm-config.js';
import {
  awaitsRemediation,
  clusterOf,
  createMachine,
  hasHealthyNode,
  hasNode,
  isChosenToLeave,
  isDeleting,
  isPaused,
  machineTemplateOf,
  PRE_TERMINATE_HOOK,
  replicasOf,
} from './machines.js';
import { versionRank } from './preflight.js';
import { census, report, reportPaused, reportUpToDate } from './status.js';

const ETCD_HOOK = `${PRE_TERMINATE_HOOK}/kcp-cleanup`;
const IN_PLACE_MARKER = 'controlplane.clusters.x-k8s.io/in-place-upgrade-needed';
const OTHER_SETTINGS = 'KubeadmConfig is not up-to-date';

interface ControlPlane {
  object: KubeObject;
  cluster: string;
  /** Oldest first. */
  machines: KubeObject[];
  outdated: KubeObject[];
  differences(machine: KubeObject): string[];
}

const strategyAt = (object: KubeObject, path: string) =>
  valueAt(object, `${pathsOf(object).controlPlaneStrategy}.${path}`);

/** How a Machine differs from the spec, as its `UpToDate` condition words it. */
function differencesOf(machine: KubeObject, object: KubeObject, hasSettings: boolean, pass: Pass): string[] {
  const infrastructure = referenceAt(machine, 'spec.infrastructureRef');
  const origin = annotationOf(pass.get(infrastructure), Annotation.clonedFrom);
  const [version, wanted] = [machine, object].map((each) => textAt(each, 'spec.version'));
  const hasTemplate = origin === undefined || origin === machineTemplateOf(object)?.name;
  return [
    isForcedOut(machine, object, pass) && 'KubeadmControlPlane spec.rolloutAfter expired',
    version !== wanted && `Version ${version}, ${wanted} required`,
    !hasSettings && OTHER_SETTINGS,
    !hasTemplate && `${infrastructure?.kind} is not up-to-date`,
  ].filter((difference) => difference !== false);
}

/** For a Machine from a snapshot. A verdict that gives no reason is put down to its settings if nothing else differs. */
function reportsOtherSettings(machine: KubeObject, object: KubeObject, pass: Pass): boolean {
  if (!hasCondition(machine, 'UpToDate', 'False')) return false;
  const message = conditionOf(machine, 'UpToDate')?.message;
  return message?.includes(OTHER_SETTINGS) || differencesOf(machine, object, true, pass).length === 0;
}

/** A snapshot does not say which Machine ran `kubeadm init`. It is the oldest, if that is as old as its control plane. */
function founderOf(object: KubeObject, [oldest]: KubeObject[]): KubeObject | undefined {
  const isFirst = oldest && (!hasNode(oldest) || createdAt(oldest) - createdAt(object) < 10 * MINUTE);
  return isFirst ? oldest : undefined;
}

function nextToLeave({ machines, outdated }: ControlPlane): KubeObject | undefined {
  const preferences = [
    outdated.filter(isChosenToLeave),
    machines.filter(isChosenToLeave),
    outdated.filter((machine) => !hasHealthyNode(machine)),
    outdated,
    machines,
  ];
  return preferences.flat()[0];
}

async function addMachine({ object, cluster }: ControlPlane, pass: Pass): Promise<void> {
  const machineTemplate = objectAt(object, 'spec.machineTemplate');
  await createMachine(
    {
      owner: object,
      cluster,
      template: pass.require(machineTemplateOf(object), 'machine template'),
      labels: {
        ...textMap(objectAt(machineTemplate, 'metadata.labels')),
        [Label.controlPlane]: '',
        'cluster.x-k8s.io/control-plane-name': object.metadata.name,
      },
      annotations: { ...textMap(objectAt(machineTemplate, 'metadata.annotations')), [ETCD_HOOK]: '' },
      spec: {
        version: textAt(object, 'spec.version'),
        deletion: objectAt(machineTemplate, 'spec.deletion'),
        nodeDrainTimeout: textAt(machineTemplate, 'nodeDrainTimeout'),
      },
    },
    pass,
  );
}

/** A failed Machine goes only if none is still joining and the other etcd members make a quorum. */
async function remediate(failed: KubeObject, machines: KubeObject[], pass: Pass): Promise<void> {
  const others = machines.filter((machine) => machine !== failed);
  const joining = others.some((machine) => !hasNode(machine) && !awaitsRemediation(machine));
  if (!joining && others.filter(hasHealthyNode).length > others.length / 2) await pass.delete(failed);
}

/** At most one move, and none while a Machine is on its way out or any that is to stay is unwell. */
async function move(controlPlane: ControlPlane, pass: Pass): Promise<void> {
  const { object, machines, outdated } = controlPlane;
  if (machines.some(isDeleting)) return;
  const failed = machines.find(awaitsRemediation);
  if (failed) return remediate(failed, machines, pass);

  const replicas = replicasOf(object);
  const replacing = outdated.length > 0 && strategyAt(object, 'type') !== 'InPlace';
  const surge = replacing && Number(strategyAt(object, 'rollingUpdate.maxSurge') ?? 1) === 1 ? 1 : 0;
  const growing = machines.length < replicas + surge && machines.length - outdated.length < replicas;
  const leaving =
    !growing && (replacing || machines.length > replicas) ? nextToLeave(controlPlane) : undefined;
  if (!machines.every((machine) => machine === leaving || hasHealthyNode(machine))) return;
  if (leaving) await pass.delete(leaving);
  else if (growing) await addMachine(controlPlane, pass);
}

/** The hook comes off when the etcd member has been removed, which is after the drain. */
async function tendEtcdHook(machine: KubeObject, pass: Pass): Promise<void> {
  if (!isDeleting(machine)) await pass.annotate(machine, { [ETCD_HOOK]: '' });
  else if (conditionOf(machine, 'Deleting')?.reason === 'WaitingForPreTerminateHook') {
    await pass.annotate(machine, { [ETCD_HOOK]: null });
  }
}

async function reportOn({ object, machines, outdated }: ControlPlane, pass: Pass): Promise<void> {
  const replicas = replicasOf(object);
  const upToDate = machines.length - outdated.length;
  const { fields, legacyFields, v1beta2, conditions, available } = census(
    object,
    replicas,
    machines,
    upToDate,
  );
  const members = machines.filter(hasNode);
  const initialized = members.length > 0;
  const availability = condition('Available', members.filter(hasHealthyNode).length > members.length / 2);
  const versions = machines.map((machine) => textAt(machine, 'spec.version'));
  const lowest = versions.sort((a, b) => versionRank(a) - versionRank(b))[0];
  await report(
    object,
    {
      fields: { ...fields, version: initialized ? lowest : undefined },
      conditions: [...conditions, availability, condition('RollingOut', outdated.length > 0)],
      v1beta1: {
        fields: {
          ...legacyFields,
          updatedReplicas: upToDate,
          unavailableReplicas: machines.length - legacyFields.readyReplicas,
          initialized,
          ready: available > 0,
        },
        conditions: [
          availability,
          condition(
            'Ready',
            [machines.length, upToDate, available].every((count) => count === replicas),
          ),
          condition('MachinesSpecUpToDate', outdated.length === 0),
          condition('Resized', machines.length === replicas),
        ],
      },
      v1beta2: { ...v1beta2, initialization: { controlPlaneInitialized: initialized } },
    },
    pass,
  );
}

async function tendWorkload({ object, machines, outdated }: ControlPlane, pass: Pass): Promise<void> {
  if (!machines.some(hasNode)) return;
  const occasion = `${object.metadata.generation} ${machines.length} ${outdated.length}`;
  await pass.once('kubeadm init', 'done', () => initializeKubeadm(object, pass));
  await pass.once('workload', occasion, async () => {
    await pruneClusterStatus(object, machines, pass);
    if (outdated.length > 0) await updateKubeadmConfig(object, pass);
    else if (machines.length === replicasOf(object)) await updateKubeProxy(object, pass);
  });
}

export function controlPlaneController(): Controller {
  /** By Machine uid. For a Machine from a snapshot, its `UpToDate` condition decides, and without a config it differs. */
  const configs = new Map<string | undefined, KubeadmConfig | undefined>();

  function read(object: KubeObject, cluster: string, pass: Pass): ControlPlane {
    const machines = pass
      .find(Index.controlPlaneOf({ namespace: object.metadata.namespace, name: cluster }))
      .sort((a, b) => createdAt(a) - createdAt(b) || compareText(a.metadata.name, b.metadata.name));
    for (const machine of machines.filter(({ metadata }) => !configs.has(metadata.uid))) {
      const config = { settings: settingsOf(object), isFounder: machine === founderOf(object, machines) };
      configs.set(machine.metadata.uid, reportsOtherSettings(machine, object, pass) ? undefined : config);
    }
    const differences = (machine: KubeObject) => {
      const config = configs.get(machine.metadata.uid);
      return differencesOf(
        machine,
        object,
        config !== undefined && matchesControlPlane(config, object),
        pass,
      );
    };
    const outdated = machines.filter((machine) => differences(machine).length > 0);
    return { object, cluster, machines, outdated, differences };
  }

  return controllerOf(KubeadmKind.controlPlane, async (object, pass) => {
    const cluster = clusterOf(object, pass);
    if (!cluster) return;
    const before = read(object, cluster.metadata.name, pass);
    if (isPaused(object, cluster)) return reportPaused(object, pass);

    await reportOn(before, pass);
    for (const machine of before.machines) {
      const differences = before.differences(machine);
      await reportUpToDate(machine, differences.length === 0, pass, differences);
      await tendEtcdHook(machine, pass);
    }
    await tendWorkload(before, pass);
    if (strategyAt(object, 'type') === 'InPlace') {
      const target = { version: textAt(object, 'spec.version'), template: machineTemplateOf(object)?.name };
      const done = await upgradeInPlace(
        { group: object, marker: IN_PLACE_MARKER, outdated: before.outdated, ...target },
        pass,
      );
      if (done) configs.set(done.metadata.uid, { settings: settingsOf(object), isFounder: false });
    }
    await move(before, pass);
    // A Machine made just now has to be noted before the spec can change again.
    read(object, before.cluster, pass);
  });
}
