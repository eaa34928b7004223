// Mirrors `internal/controllers/topology/cluster/cluster_controller.go` in Cluster API.
import { failedWith } from '../../../kube/api.js';
import { Kind } from '../../../kube/kinds.js';
import { conditionOf, type KubeObject, refTo } from '../../../kube/objects.js';
import { annotationOf } from '../../../model/marks.js';
import { objectAt, textAt } from '../../../support/json.js';
import { Index } from '../../engine/cache.js';
import { type Controller, type Pass, ReconcileError } from '../../engine/pass.js';
import { classOf, templatesOf, versionOf, WORKER_LISTS } from '../../upstream.js';
import { isPaused, machinesOf, referenceTo } from '../cluster-api/machines.js';
import { isStatusCurrent, report } from '../cluster-api/status.js';
import { type Condition, condition, controllerOf } from '../common.js';
import { deleteUnusedTemplates, instantiate, writeControlPlane, writeWorker } from './generate.js';
import type { Proven } from './patches.js';
import {
  generatedWorkers,
  type Member,
  readScope,
  renderInfrastructure,
  renderMember,
  type Scope,
  templateInUse,
  WORKER_KINDS,
} from './scope.js';
import { nextVersions } from './upgrade-plan.js';
import { variableProblems, withDefaultVariables } from './variables.js';

const TOPOLOGY = 'topology.cluster.x-k8s.io';

const reconciled = (reason?: string, message?: string) =>
  condition('TopologyReconciled', !reason, reason, message);
const hasAnnotation = ({ entry }: Member, name: string) =>
  `${TOPOLOGY}/${name}` in (objectAt(entry, 'metadata.annotations') ?? {});

/** A class is ready once all its templates exist. See `internal/controllers/clusterclass/clusterclass_controller.go`. */
export const clusterClassController = controllerOf(Kind.clusterClass, async (clusterClass, pass) => {
  for (const { template } of templatesOf(clusterClass).values())
    if (template) pass.require(template, template.kind);
  await report(clusterClass, pass, {
    fields: { observedGeneration: clusterClass.metadata.generation },
    conditions: [condition('VariablesReady', true)],
    v1beta1: { conditions: [condition('VariablesReconciled', true)] },
  });
});

/** Each member's templates, at the version that it has. */
function renderAll(scope: Scope) {
  const wanted = textAt(scope.cluster, 'spec.topology.version') ?? '';
  renderInfrastructure(scope);
  return [scope.controlPlane, ...scope.workers].flatMap((member) =>
    (['machine', 'kubeadm'] as const).map((use) => ({
      inUse: scope.pass.get(templateInUse(member, use)),
      rendered: renderMember(scope, member, use, versionOf(member.live) ?? wanted),
    })),
  );
}

/**
 * For a topology from a snapshot: assumes that the templates in use are the rendering of its class and variables,
 * unless its controller was failing.
 */
function adopt(scope: Scope): void {
  const { reason } = conditionOf(scope.cluster, 'TopologyReconciled') ?? {};
  if (!scope.controlPlane.live || String(reason).endsWith('ReconcileFailed')) return;
  const proven = { ...scope.proven, isLearning: true };
  for (const { inUse, rendered } of renderAll({ ...scope, proven }))
    if (inUse && rendered) scope.pass.baselines.set(inUse.metadata.uid, rendered.content);
}

/** Decided from the Machines, so a paused group with a new version counts. See `internal/topology/check/upgrade.go`. */
function isUpgrading({ live }: Member, pass: Pass): boolean {
  if (!live) return false;
  const owners = [live, ...pass.find(Index.ownedBy(Kind.machineSet, refTo(live)))];
  return owners
    .flatMap((owner) => machinesOf(owner, pass))
    .some((machine) => versionOf(machine) !== versionOf(live));
}

const runsItsVersion = (controlPlane: KubeObject) =>
  textAt(controlPlane, 'status.version') === versionOf(controlPlane);

/**
 * Groups get a new version in list order, a few at a time. One that waits for it gets no other change either. See
 * `computeMachineDeploymentVersion` in `exp/topology/desiredstate/desired_state.go`.
 */
async function generateWorkers(scope: Scope, version: string, stable: boolean): Promise<Condition> {
  const { cluster, workers, pass } = scope;
  const concurrency = Number(annotationOf(cluster, `${TOPOLOGY}/upgrade-concurrency`) ?? 1);
  let outcome = reconciled();
  for (const list of WORKER_LISTS) {
    const members = workers.filter((member) => member.list === list);
    let upgrading = members.filter((member) => isUpgrading(member, pass)).length;
    let sequenceHeld = false;
    for (const member of members) {
      sequenceHeld ||= hasAnnotation(member, 'hold-upgrade-sequence');
      const behind = member.live !== undefined && versionOf(member.live) !== version;
      if (behind && (sequenceHeld || hasAnnotation(member, 'defer-upgrade')))
        outcome = reconciled('MachineDeploymentsUpgradeDeferred');
      else if (behind && (!stable || upgrading >= concurrency))
        outcome = reconciled('MachineDeploymentsUpgradePending');
      else if (!member.live && !stable) outcome = reconciled('MachineDeploymentsCreatePending');
      else {
        await writeWorker(scope, member, version);
        if (behind) upgrading++;
      }
    }
    for (const group of generatedWorkers(cluster, list, pass)) {
      const name = group.metadata.labels?.[WORKER_KINDS[list].label];
      if (!members.some((member) => member.name === name)) await pass.delete(group);
    }
  }
  return outcome;
}

async function generate(scope: Scope): Promise<Condition> {
  const { cluster, controlPlane, workers, pass } = scope;
  const version = textAt(cluster, 'spec.topology.version') ?? '';
  // Upstream patches every template before it writes anything, so one bad patch stops the whole topology.
  renderAll(scope);
  const infrastructure = objectAt(cluster, 'spec.infrastructureRef')
    ? undefined
    : renderInfrastructure(scope);
  if (infrastructure) {
    const { name, namespace } = cluster.metadata;
    const generatedName = pass.generateName(refTo(infrastructure.template), namespace, name);
    const created = await instantiate(scope, infrastructure, generatedName);
    await pass.patch(cluster, { spec: { infrastructureRef: referenceTo(created, cluster) } });
  }

  const { live } = controlPlane;
  const next = nextVersions(scope);
  const isWorkersTurn = live !== undefined && next.workers !== version && next.workers === versionOf(live);
  const waits =
    live &&
    versionOf(live) !== version &&
    (!runsItsVersion(live) || isWorkersTurn || workers.some((member) => isUpgrading(member, pass)));
  const written = waits ? live : await writeControlPlane(scope, next.controlPlane);
  if (!live) await pass.patch(cluster, { spec: { controlPlaneRef: referenceTo(written, cluster) } });
  const outcome = await generateWorkers(
    scope,
    next.workers,
    versionOf(written) === next.workers && runsItsVersion(written),
  );
  await deleteUnusedTemplates(scope);
  return waits ? reconciled('ControlPlaneUpgradePending') : outcome;
}

export function topologyController(): Controller {
  const proven: Proven = { operations: new Set() };

  return controllerOf(Kind.cluster, async (cluster, pass) => {
    const classRef = classOf(cluster);
    if (!classRef) return;
    const conclude = (outcome: Condition) =>
      report(cluster, pass, { conditions: [outcome], v1beta1: { conditions: [outcome] } });
    try {
      const clusterClass = pass.require(classRef, 'ClusterClass');
      const scope = readScope(withDefaultVariables(cluster, clusterClass), clusterClass, proven, pass);
      await pass.once('adoption', 'done', async () => adopt(scope));
      if (isPaused(cluster, cluster)) return;
      if (!isStatusCurrent(clusterClass)) return await conclude(reconciled('ClusterClassNotReconciled'));
      const [problem] = variableProblems(scope.cluster, clusterClass);
      if (problem) throw new ReconcileError(problem);
      const fault = pass.latentFaults.failingTopology;
      if (fault && JSON.stringify(objectAt(cluster, 'spec.topology')).includes(fault.text))
        throw new ReconcileError(fault.message);
      await pass.patch(cluster, { spec: { topology: objectAt(scope.cluster, 'spec.topology') } });
      await conclude(await generate(scope));
    } catch (error) {
      if (error instanceof ReconcileError || failedWith(error, 'invalid'))
        await conclude(reconciled('ReconcileFailed', error.message));
      throw error;
    }
  });
}
