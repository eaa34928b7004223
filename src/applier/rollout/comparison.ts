import { type Cluster, findGroup } from '../../model/cluster.js';
import type { Group } from '../../model/group.js';
import { ownerOfMark } from '../../model/mark-owner.js';
import { Mark } from '../../model/marks.js';
import type { GroupTarget, TemplateName } from '../../plan/cluster.js';
import type { ClusterStep } from '../../plan/step.js';
import type { Verdict } from '../../rollout/state.js';
import { MINUTE, SECOND } from '../../support/duration.js';
import { isVersion } from '../../support/version.js';
import type { PacedRun } from '../run.js';
import { type ClusterRound, type GroupId, groupKey, liveCluster, roundOf, targetOf } from './rounds.js';
import { isEditedUnderHold, isHeldForClassEdit } from './seals.js';

/** How long a controller must leave a group unedited before refit assumes that it needs no change. */
const SILENCE = 20 * SECOND;

/** How a group's object compares with what the plan said it would become. */
export function compareWithPlan(id: GroupId, round: ClusterRound, run: PacedRun): Verdict {
  const cluster = liveCluster(round, run);
  const group = findGroup(cluster, id);
  const target = targetOf(round, id);
  const isEdited = group !== undefined && isEditedUnderHold(group.object);
  const { isDone, hasRead } = cluster?.rendering ?? {};
  const message = waitingFor(cluster);
  const awaited: Verdict = { is: 'awaited', message };
  const onceQuiet = (after: number): Verdict =>
    hasRead === false
      ? awaited
      : { is: 'as-planned', after, generation: group?.object.metadata.generation, message };

  // A control plane's kubeadm settings are not predicted one by one, so any edit but a planned one counts.
  const isUnplanned = round.steps.length === 0;
  if (id.role === 'control-plane' && isEdited && (target ? target.edited === 'no' : isUnplanned))
    return { is: 'deviates', message: 'its spec was rewritten, and the plan expected no change to it' };
  if (isUnplanned) return onceQuiet(longSilence(run));
  if (!target) return { is: 'as-planned' };
  const differences = differencesFrom(target, group, run).join('; ');

  // A topology is rendered once for an edit to its class and again for its own, so the first edit may not be the last.
  if (isEdited && round.spec && isHeldForClassEdit(group.object))
    return differences ? { is: 'awaited', message: `${message}: ${differences}` } : onceQuiet(SILENCE);

  // An autoscaler edits its group too.
  const isRendered = (isEdited && !group.autoscaled) || isDone;
  if (isRendered && differences) return { is: 'deviates', message: differences };
  // A manager that says when it has finished does not say so until the control plane is released.
  if (!cluster || differences || (isDone === false && id.role === 'worker')) return awaited;
  if (isRendered && isDone === undefined && mayBeRenderedTwice(target)) return onceQuiet(SILENCE);
  if (isRendered) return { is: 'as-planned', isRendered: true };
  if (ownerOfMark(group?.object, Mark.hold)?.generation === undefined) return { is: 'as-planned' };
  if (target.edited === 'yes') return awaited;
  // Controllers do not report that a group needs no change. Assume so once the controller has observed the new
  // generation and left the group unedited for long enough. An edit to a class alone does not show on the Cluster.
  return onceQuiet(isDone === undefined && (!round.spec || !hasRead) ? longSilence(run) : SILENCE);
}

/** A class's patch may read a template's generated name, and sees the new one only on the controller's next pass. */
function mayBeRenderedTwice({ infrastructureTemplate, bootstrapTemplate }: GroupTarget): boolean {
  const isRenamed = (name: TemplateName | undefined) => name !== undefined && 'otherThan' in name;
  return isRenamed(infrastructureTemplate) && (!bootstrapTemplate || isRenamed(bootstrapTemplate));
}

/** Undefined once the step's group is what the plan predicted. `decide` times any silence that this takes. */
export function whyUnverified(step: ClusterStep & GroupId, run: PacedRun): string | undefined {
  const round = roundOf(step, run);
  const verdict = compareWithPlan(step, round, run);
  const isVerified =
    verdict.is === 'as-planned' && (!verdict.after || run.memory[groupKey(round.key, step)]?.isVerified);
  return isVerified ? undefined : verdict.message;
}

/**
 * The wait after an edit to a class. No status shows when it has been rendered, and its clusters are rendered in turn.
 */
export function longSilence(run: PacedRun): number {
  return MINUTE + run.plan.clusters.length * SECOND;
}

export function waitingFor(cluster: Cluster | undefined): string {
  const controller = `the ${cluster?.manager.title ?? "cluster's"} controller`;
  const failure = cluster?.rendering.failure;
  return `waiting for ${controller}${failure ? `, which reports: ${failure}` : ' to render the new spec'}`;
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
