import { failedWith } from '../../../kube/api.js';
import { Kind } from '../../../kube/kinds.js';
import { conditionOf, type KubeObject, refTo } from '../../../kube/objects.js';
import { annotationOf } from '../../../model/marks.js';
import { objectAt, textAt } from '../../../support/json.js';
import { Index } from '../../engine/cache.js';
import { type Controller, type Pass, Stall } from '../../engine/pass.js';
import { classOf, templatesOf, WORKER_LISTS } from '../../upstream.js';
import { isPaused, machinesOf, referenceTo, versionOf } from '../cluster-api/machines.js';
import { isStatusCurrent, report } from '../cluster-api/status.js';
import { type Condition, condition, controllerOf } from '../common.js';
import type { Baselines } from '../generated.js';
import {
  type Blueprint,
  generatedWorkers,
  type Member,
  readBlueprint,
  renderInfrastructure,
  renderMember,
  templateInUse,
  WORKER_SORTS,
} from './blueprint.js';
import { Generator } from './generate.js';
import type { Proven } from './patches.js';
import { variableProblems, withDefaultVariables } from './variables.js';

const TOPOLOGY = 'topology.cluster.x-k8s.io';

const verdict = (reason?: string, message?: string) =>
  condition('TopologyReconciled', !reason, reason, message);
const asks = ({ entry }: Member, name: string) =>
  `${TOPOLOGY}/${name}` in (objectAt(entry, 'metadata.annotations') ?? {});

/** A class is ready once all its templates exist. */
export const clusterClassController = controllerOf(Kind.clusterClass, async (clusterClass, pass) => {
  for (const { template } of templatesOf(clusterClass).values())
    if (template) pass.require(template, template.kind);
  const status = {
    fields: { observedGeneration: clusterClass.metadata.generation },
    conditions: [condition('VariablesReady', true)],
    v1beta1: { conditions: [condition('VariablesReconciled', true)] },
  };
  await report(clusterClass, status, pass);
});

/** Each member's templates, at the version that it has. */
function renderAll(blueprint: Blueprint, pass: Pass) {
  const wanted = textAt(blueprint.cluster, 'spec.topology.version') ?? '';
  renderInfrastructure(blueprint, pass);
  return [blueprint.controlPlane, ...blueprint.workers].flatMap((member) =>
    (['machine', 'kubeadm'] as const).map((use) => ({
      inUse: pass.get(templateInUse(member, use)),
      rendered: renderMember(blueprint, member, use, versionOf(member.live) ?? wanted, pass),
    })),
  );
}

/** Takes what is in use for the rendering of the class and variables as they stand, unless that had been failing. */
function adopt(blueprint: Blueprint, baselines: Baselines, pass: Pass): void {
  const { reason } = conditionOf(blueprint.cluster, 'TopologyReconciled') ?? {};
  if (!blueprint.controlPlane.live || String(reason).endsWith('ReconcileFailed')) return;
  const proven = { ...blueprint.proven, isLearning: true };
  for (const { inUse, rendered } of renderAll({ ...blueprint, proven }, pass))
    if (inUse && rendered) baselines.set(inUse.metadata.uid, rendered.content);
}

/** It goes by Machines, so a group that has been given a version and is paused keeps its turn. */
function isUpgrading({ live }: Member, pass: Pass): boolean {
  if (!live) return false;
  const owners = [live, ...pass.find(Index.ownedBy(Kind.machineSet, refTo(live)))];
  return owners
    .flatMap((owner) => machinesOf(owner, pass))
    .some((machine) => versionOf(machine) !== versionOf(live));
}

const runsItsVersion = (controlPlane: KubeObject) =>
  textAt(controlPlane, 'status.version') === versionOf(controlPlane);

/** A version goes to the groups in list order, a few at a time. One that waits for it gets no other change either. */
async function generateWorkers(
  blueprint: Blueprint,
  generator: Generator,
  stable: boolean,
  pass: Pass,
): Promise<Condition> {
  const { cluster, workers } = blueprint;
  const version = textAt(cluster, 'spec.topology.version') ?? '';
  const concurrency = Number(annotationOf(cluster, `${TOPOLOGY}/upgrade-concurrency`) ?? 1);
  let outcome = verdict();
  for (const list of WORKER_LISTS) {
    const members = workers.filter((member) => member.list === list);
    let upgrading = members.filter((member) => isUpgrading(member, pass)).length;
    let sequenceHeld = false;
    for (const member of members) {
      sequenceHeld ||= asks(member, 'hold-upgrade-sequence');
      const behind = member.live !== undefined && versionOf(member.live) !== version;
      if (behind && (sequenceHeld || asks(member, 'defer-upgrade')))
        outcome = verdict('MachineDeploymentsUpgradeDeferred');
      else if (behind && (!stable || upgrading >= concurrency))
        outcome = verdict('MachineDeploymentsUpgradePending');
      else if (!member.live && !stable) outcome = verdict('MachineDeploymentsCreatePending');
      else {
        await generator.worker(member, version);
        if (behind) upgrading++;
      }
    }
    for (const group of generatedWorkers(cluster, list, pass)) {
      const name = group.metadata.labels?.[WORKER_SORTS[list].label];
      if (!members.some((member) => member.name === name)) await pass.delete(group);
    }
  }
  return outcome;
}

async function generate(blueprint: Blueprint, baselines: Baselines, pass: Pass): Promise<Condition> {
  const { cluster, controlPlane, workers } = blueprint;
  const generator = new Generator(blueprint, baselines, pass);
  const version = textAt(cluster, 'spec.topology.version') ?? '';
  // Upstream patches every template before it writes anything, so one bad patch stops the whole topology.
  renderAll(blueprint, pass);
  const infrastructure = objectAt(cluster, 'spec.infrastructureRef')
    ? undefined
    : renderInfrastructure(blueprint, pass);
  if (infrastructure) {
    const { name, namespace } = cluster.metadata;
    const generatedName = pass.generateName(refTo(infrastructure.template), namespace, name);
    const created = await generator.instantiate(infrastructure, generatedName);
    await pass.patch(cluster, { spec: { infrastructureRef: referenceTo(created, cluster) } });
  }

  const { live } = controlPlane;
  const waits =
    live &&
    versionOf(live) !== version &&
    (!runsItsVersion(live) || workers.some((member) => isUpgrading(member, pass)));
  const written = waits ? live : await generator.controlPlane(version);
  if (!live) await pass.patch(cluster, { spec: { controlPlaneRef: referenceTo(written, cluster) } });
  const outcome = await generateWorkers(blueprint, generator, !waits && runsItsVersion(written), pass);
  await generator.sweep();
  return waits ? verdict('ControlPlaneUpgradePending') : outcome;
}

export function topologyController(): Controller {
  const baselines: Baselines = new Map();
  const proven: Proven = { operations: new Set() };

  return controllerOf(Kind.cluster, async (cluster, pass) => {
    const classRef = classOf(cluster);
    if (!classRef) return;
    const conclude = (outcome: Condition) =>
      report(cluster, { conditions: [outcome], v1beta1: { conditions: [outcome] } }, pass);
    try {
      const clusterClass = pass.require(classRef, 'ClusterClass');
      const blueprint = readBlueprint(
        withDefaultVariables(cluster, clusterClass),
        clusterClass,
        proven,
        pass,
      );
      await pass.once('adoption', 'done', async () => adopt(blueprint, baselines, pass));
      if (isPaused(cluster, cluster)) return;
      if (!isStatusCurrent(clusterClass)) {
        await conclude(verdict('ClusterClassNotReconciled'));
        return;
      }
      const [problem] = variableProblems(blueprint.cluster, clusterClass);
      if (problem) throw new Stall(problem);
      await pass.patch(cluster, { spec: { topology: objectAt(blueprint.cluster, 'spec.topology') } });
      await conclude(await generate(blueprint, baselines, pass));
    } catch (error) {
      if (error instanceof Stall || failedWith(error, 'invalid'))
        await conclude(verdict('ReconcileFailed', error.message));
      throw error;
    }
  });
}
