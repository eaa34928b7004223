import { conditionOf, type KubeObject, type ResourceType } from '../../../kube/objects.js';
import { type Json, type JsonObject, sameJson } from '../../../support/json.js';
import type { Controller, Pass } from '../../engine/pass.js';
import { generationOf, lowestVersion, versionOf } from '../../upstream.js';
import { type ControlPlane, hasTemplateOf, machinesIn } from '../cluster-api/control-plane-members.js';
import { isRolloutAfterDue } from '../cluster-api/deployment-sets.js';
import { clusterOf, hasHealthyNode, hasNode, isPaused } from '../cluster-api/machines.js';
import { controllerOf } from '../common.js';

export interface Judged extends ControlPlane {
  /** Those built with other settings than the spec has now. */
  misconfigured: KubeObject[];
}

interface StandIn {
  kind: ResourceType;
  hook?: string;
  /** What its Machines' bootstrap configs are made from, and compared with. */
  settingsOf(object: KubeObject): Json | undefined;
  /** What a Machine was built with, where an object records that. */
  recordedFor?(machine: KubeObject, pass: Pass): Json | undefined;
  /** One pass, which a hold or a paused Cluster stops before it has counted anything. */
  reconcile(controlPlane: Judged, pass: Pass): Promise<void>;
}

/** The controller of a control plane that compares version, template and settings whole. */
export function standIn({ kind, hook, settingsOf, recordedFor, reconcile }: StandIn): Controller {
  /** Also notes the settings of each Machine that it sees for the first time. */
  function read(object: KubeObject, cluster: KubeObject, pass: Pass): Judged {
    const machines = machinesIn(object, cluster.metadata.name, pass);
    const [built, settings] = [pass.memory<Json>('settings'), settingsOf(object) ?? {}];
    const fits = (machine: KubeObject) =>
      versionOf(machine) === versionOf(object) && hasTemplateOf(object, machine, pass);
    for (const machine of machines.filter(({ metadata }) => !built.has(metadata.uid))) {
      const { status, message = '' } = conditionOf(machine, 'UpToDate') ?? {};
      const reportsOthers = status === 'False' && (fits(machine) || message.includes('Config'));
      built.set(machine.metadata.uid, recordedFor?.(machine, pass) ?? (reportsOthers ? null : settings));
    }
    const misconfigured = machines.filter(({ metadata }) => !sameJson(built.get(metadata.uid), settings));
    const outdated = machines.filter(
      (machine) =>
        misconfigured.includes(machine) || !fits(machine) || isRolloutAfterDue(machine, object, pass),
    );
    const generation = generationOf(cluster);
    return { object, cluster: cluster.metadata.name, generation, hook, machines, outdated, misconfigured };
  }

  return controllerOf(kind, async (object, pass) => {
    const cluster = clusterOf(object, pass);
    if (!cluster) return;
    const controlPlane = read(object, cluster, pass);
    if (isPaused(object, cluster)) return;
    await reconcile(controlPlane, pass);
    // The settings of a Machine made just now must be noted before the spec can change again.
    read(object, cluster, pass);
  });
}

/** The status that Cluster API's v1beta1 contract asks for, but for the count of up-to-date Machines. */
export function olderStatus({ object, machines }: ControlPlane): JsonObject {
  const ready = machines.filter(hasHealthyNode).length;
  return {
    observedGeneration: object.metadata.generation,
    version: machines.some(hasNode) ? lowestVersion(machines) : undefined,
    replicas: machines.length,
    readyReplicas: ready,
    unavailableReplicas: machines.length - ready,
    initialized: machines.some(hasNode),
    ready: ready > 0,
  };
}
