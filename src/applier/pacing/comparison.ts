import { type Cluster, findGroup } from '../../model/cluster.js';
import type { Group } from '../../model/group.js';
import { Mark } from '../../model/marks.js';
import type { GroupTarget, TemplateName } from '../../plan/cluster.js';
import { MINUTE, SECOND } from '../../support/duration.js';
import { isVersion } from '../../support/version.js';
import type { PacedRun } from '../run.js';
import { isEditedUnderHold, isHeldForClassEdit, ownerOfMark } from './marks.js';
import { type ClusterRound, type GroupId, liveCluster, targetOf } from './round.js';

/** How a group's object compares with what the plan said it would become. */
type Verdict = { is: 'as-planned' } | { is: 'awaited' | 'deviates'; message: string };

/** How long a controller must leave a group unedited before refit assumes that it needs no change. */
export const SILENCE = 20 * SECOND;

const AS_PLANNED: Verdict = { is: 'as-planned' };

export function compareWithPlan(target: GroupTarget, round: ClusterRound, run: PacedRun): Verdict {
  const cluster = liveCluster(round, run);
  const group = findGroup(cluster, target);
  const isEdited = group !== undefined && isEditedUnderHold(group.object);
  const differences = differencesFrom(target, group, run).join('; ');
  const awaited: Verdict = { is: 'awaited', message: waitingFor(cluster) };

  // A control plane's kubeadm settings are not predicted one by one, so any edit but a planned one counts.
  if (target.role === 'control-plane' && isEdited && target.edited === 'no') {
    return { is: 'deviates', message: 'its spec was rewritten, and the plan expected no change to it' };
  }

  const onceSteady = () => {
    const key = `generation ${group?.object.metadata.generation} ${round.key} ${target.group}`;
    return run.readings.stableFor(key, cluster?.rendering.hasRead !== false, SILENCE) ? AS_PLANNED : awaited;
  };

  // A topology is rendered once for an edit to its class and again for its own, so the first edit may not be the last.
  if (isEdited && round.spec && isHeldForClassEdit(group.object))
    return differences ? { is: 'awaited', message: `${awaited.message}: ${differences}` } : onceSteady();

  // An autoscaler edits its group too.
  const isRendered = (isEdited && !group.autoscaled) || cluster?.rendering.isDone;
  if (isRendered && differences) return { is: 'deviates', message: differences };
  if (isRendered)
    return cluster?.rendering.isDone === undefined && mayBeRenderedTwice(target) ? onceSteady() : AS_PLANNED;
  return cluster && !differences && isLeftAlone(target, cluster, round, run) ? AS_PLANNED : awaited;
}

/** A class's patch may read a template's generated name, and sees the new one only on the controller's next pass. */
function mayBeRenderedTwice({ infrastructureTemplate, bootstrapTemplate }: GroupTarget): boolean {
  const isRenamed = (name: TemplateName | undefined) => name !== undefined && 'otherThan' in name;
  return isRenamed(infrastructureTemplate) && (!bootstrapTemplate || isRenamed(bootstrapTemplate));
}

/** Undefined once the group's object is what the plan predicted. */
export function whyUnverified(id: GroupId, round: ClusterRound, run: PacedRun): string | undefined {
  const target = targetOf(round, id);
  const verdict = target ? compareWithPlan(target, round, run) : AS_PLANNED;
  return verdict.is === 'as-planned' ? undefined : verdict.message;
}

/**
 * Controllers do not report that a group needs no change. Assume so once the controller has observed the new generation
 * and left the group unedited for long enough.
 */
function isLeftAlone(target: GroupTarget, cluster: Cluster, round: ClusterRound, run: PacedRun): boolean {
  const { isDone, hasRead } = cluster.rendering;
  // A controller that says when it has written the workers does not say so until the control plane is released.
  if (isDone !== undefined && target.role === 'worker') return false;
  const isVerified = ownerOfMark(findGroup(cluster, target)?.object, Mark.hold)?.generation === undefined;
  if (isVerified) return true;

  // An edit to a class alone does not show on the Cluster, so nothing says that it has been read.
  const isUnconfirmed = isDone === undefined && (!round.spec || !hasRead);
  return run.readings.stableFor(
    `silence ${round.key} ${target.group}`,
    target.edited !== 'yes' && hasRead !== false,
    isUnconfirmed ? longSilence(run) : SILENCE,
  );
}

/**
 * The wait after an edit to a class. No status shows when it has been rendered, and its clusters are rendered in turn.
 */
export function longSilence(run: PacedRun): number {
  return MINUTE + run.plan.clusters.length * SECOND;
}

export function waitingFor(cluster: Cluster | undefined): string {
  const failure = cluster?.rendering.failure;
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
      !(template && group.inventory?.installsImage(template, image)) &&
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
