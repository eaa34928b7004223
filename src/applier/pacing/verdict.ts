import { type Cluster, clusterKey, findGroup } from '../../model/cluster.js';
import { isReconciled } from '../../model/eks-anywhere.js';
import type { Group } from '../../model/group.js';
import { Mark } from '../../model/marks.js';
import { redact } from '../../model/secrets.js';
import type { GroupTarget, TemplateName } from '../../plan/cluster.js';
import type { Step } from '../../plan/step.js';
import { MINUTE, SECOND } from '../../support/duration.js';
import { objectsAt, textAt } from '../../support/json.js';
import { isVersion } from '../../support/version.js';
import type { PacedRun } from '../run.js';
import { isEditedUnderHold, stampOn } from './marks.js';
import { type ClusterRound, liveCluster } from './round.js';

/** How a group's object compares with what the plan said it would become. */
export type Verdict = { is: 'as-planned' } | { is: 'awaited' | 'departed'; message: string };

/** How long a controller's silence must last to mean that it had nothing to do. */
export const SILENCE = 20 * SECOND;

export function verdictOn(target: GroupTarget, round: ClusterRound, run: PacedRun): Verdict {
  const cluster = liveCluster(round, run);
  const group = findGroup(cluster, target);
  const generationAtHold = stampOn(group?.object, Mark.hold)?.generation;
  const edited = group !== undefined && isEditedUnderHold(group.object);
  const isControlPlane = target.role === 'control-plane';

  // A control plane's kubeadm settings are not predicted one by one, so any edit but a planned one counts.
  if (isControlPlane && edited && target.edited === 'no') {
    return { is: 'departed', message: 'its spec was rewritten, and the plan expected no change to it' };
  }
  const hasActed =
    cluster !== undefined && (controllerIsDone(cluster, run) || (edited && !group?.autoscaled));
  const awaited = { is: 'awaited', message: waitingFor(cluster) } as const;
  const differences = differencesFrom(target, group, run);
  if (edited && isRenderedTwice(round, run)) {
    if (differences.length > 0)
      return { is: 'awaited', message: `${awaited.message}: ${differences.join('; ')}` };
    const key = `generation ${group.object.metadata.generation} ${round.key} ${target.group}`;
    return run.readings.steady(key, hasReadTopology(cluster) !== false, SILENCE)
      ? { is: 'as-planned' }
      : awaited;
  }
  if (differences.length > 0) return hasActed ? { is: 'departed', message: differences.join('; ') } : awaited;
  if (hasActed) return { is: 'as-planned' };

  // EKS Anywhere says when it has written the workers. Of an untouched control plane, and of a topology, nothing does.
  if (cluster?.eksaCluster && !isControlPlane) return awaited;
  if (generationAtHold === undefined) return { is: 'as-planned' };
  const isSilent =
    target.edited !== 'yes' && failureOf(cluster) === undefined && hasReadTopology(cluster) !== false;
  const isInferred = cluster?.manager === 'cluster-class' && (!round.spec || !hasReadTopology(cluster));
  const key = `silence ${round.key} ${target.group}`;
  return run.readings.steady(key, isSilent, isInferred ? longSilence(run) : SILENCE)
    ? { is: 'as-planned' }
    : awaited;
}

/** Nothing says when an edit to a class has been rendered, and each cluster that it reaches waits its turn. */
export function longSilence(run: PacedRun): number {
  return MINUTE + run.plan.clusters.length * SECOND;
}

/** Whether the topology controller has been through the Cluster as it stands. Releases before 1.9 do not say. */
function hasReadTopology(cluster: Cluster | undefined): boolean | undefined {
  const conditions = ['status.v1beta2.conditions', 'status.conditions'].flatMap((path) =>
    objectsAt(cluster?.object, path),
  );
  const { observedGeneration, reason } = conditions.find(({ type }) => type === 'TopologyReconciled') ?? {};
  if (observedGeneration === undefined) return undefined;
  const isStuck = reason === 'ReconcileFailed' || reason === 'ClusterClassNotReconciled';
  return observedGeneration === cluster?.object.metadata.generation && !isStuck;
}

/** A topology is rendered once for an edit to its class and again for its own, so one edit proves nothing. */
function isRenderedTwice({ spec, stamp, cluster }: ClusterRound, run: PacedRun): boolean {
  const reaches = (step: Step) =>
    step.kind === 'class.apply' && step.reaches.some((id) => clusterKey(id) === clusterKey(cluster));
  return (
    spec !== undefined &&
    stamp.round === 1 &&
    cluster.manager === 'cluster-class' &&
    run.plan.steps.some(reaches)
  );
}

function controllerIsDone({ manager, eksaCluster }: Cluster, run: PacedRun): boolean {
  return eksaCluster ? isReconciled(eksaCluster, run.fleet.objects) : manager === 'cluster-api';
}

export function failureOf(cluster: Cluster | undefined): string | undefined {
  return cluster?.eksaCluster && textAt(redact(cluster.eksaCluster), 'status.failureMessage');
}

export function waitingFor(cluster: Cluster | undefined): string {
  const failure = failureOf(cluster);
  return `waiting for the controller${failure ? `, which reports: ${failure}` : ' to render the new spec'}`;
}

function differencesFrom(target: GroupTarget, group: Group | undefined, run: PacedRun): string[] {
  if (target.edited === 'removed') {
    return !group || group.object.metadata.deletionTimestamp
      ? []
      : ['expected it to be removed, found it kept'];
  }
  if (!group) return ['expected it to exist, found none'];
  const { version, replicas, image } = target;
  const template = run.fleet.objects.get(group.infrastructureTemplate);
  const workflow = textAt(template && redact(template), 'spec.template.spec.templateOverride');
  return [
    version !== undefined &&
      !isVersion(group.version, version) &&
      `expected version ${version}, found ${group.version}`,
    replicas !== undefined &&
      group.replicas !== replicas &&
      `expected ${replicas} replicas, found ${group.replicas}`,
    nameDifference('machine template', target.infrastructureTemplate, group.infrastructureTemplate?.name),
    nameDifference('bootstrap template', target.bootstrapTemplate, group.bootstrapTemplate?.name),
    image !== undefined &&
      !workflow?.includes(image) &&
      `expected its machine template to install ${image}, and it does not`,
  ].filter((difference) => typeof difference === 'string');
}

function nameDifference(
  what: string,
  expected: TemplateName | undefined,
  found = 'none',
): string | undefined {
  if (!expected) return undefined;
  if ('oneOf' in expected) {
    return expected.oneOf.includes(found)
      ? undefined
      : `expected ${what} ${expected.oneOf.join(' or ')}, found ${found}`;
  }
  return expected.otherThan.includes(found) ? `expected a new ${what}, found ${found} still` : undefined;
}
