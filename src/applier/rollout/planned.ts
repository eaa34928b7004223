import { groupsOf } from '../../model/cluster.js';
import { groupLabel } from '../../model/group.js';
import { Mark } from '../../model/marks.js';
import { describeSelector } from '../../model/selector.js';
import { claimableHosts } from '../../model/spares.js';
import { unmet } from '../../plan/checks.js';
import { clusterOf, type Step } from '../../plan/step.js';
import {
  clustersOf,
  type DrainingStep,
  isNodeStep,
  type NodeStep,
  taskKindOf,
  traitsOf,
} from '../../plan/step-traits.js';
import type * as State from '../../rollout/state.js';
import { uniqueBy } from '../../support/collections.js';
import { SECOND } from '../../support/duration.js';
import { diffFields } from '../../support/fields.js';
import type { PacedRun } from '../run.js';
import { compareWithPlan } from './comparison.js';
import { isComplete } from './completion.js';
import { listedBy } from './listed.js';
import { isMarkedBy } from './marks.js';
import { doubleClaimIn } from './pools.js';
import { type Reading, readCluster, readGroup } from './read.js';
import {
  type ActiveRound,
  type GroupId,
  idOf,
  liveCluster,
  liveGroup,
  roundOf,
  stepsLeftFor,
  targetOf,
} from './rounds.js';
import { sealOf } from './seals.js';
import { drainTime, hostsLeft, hostTime } from './timing.js';

/** How long a control plane's controller may take to find its Machines outdated. */
const TIME_TO_NOTICE = 20 * SECOND;

/** A round of the plan: its cluster's objects, with what the plan means for each. */
export async function readRound({ round, stage, writer }: ActiveRound, run: PacedRun): Promise<Reading> {
  const cluster = liveCluster(round, run);
  const { key, owner } = round;
  const ids = uniqueBy(
    [...(cluster ? groupsOf(cluster) : []).map(idOf), ...round.groups, ...round.nodeSteps],
    groupLabel,
  );
  const read = async (id: GroupId) => {
    const steps = stepsLeftFor(round, id, run);
    return readGroup(key, id, cluster, owner, {
      verdict: compareWithPlan(id, round, run),
      tasks: await Promise.all(steps.map((step) => readTask(step, run))),
      maxUnavailable: steps.find((step) => step.kind === 'nodes.rollout')?.maxUnavailable,
      listed: listedBy(steps, run),
      overdueBefore: run.clock.now() - run.hostTimeoutOf(steps[0]),
    });
  };
  const isOwnWrite = writer === round.spec;
  const state: State.Round = {
    ...readCluster(cluster, owner),
    id: key,
    cluster: round.cluster.name,
    stage,
    writer: writer?.id,
    isMerged: round.cluster.gitOps,
    wouldChain: round.chained && !isMarkedBy(cluster?.object, Mark.hold, owner),
    doubleClaim: doubleClaimIn(round, run),
    reserves: (isOwnWrite ? round.gate : []).map(({ selector, needed }) => ({
      pool: describeSelector(selector),
      hosts: needed,
    })),
    groups: await Promise.all(ids.map(read)),
  };
  const isPredicted =
    writer !== undefined &&
    !run.once('changes unpredicted fields', () => run.plan.steps.some(changesUnpredicted));
  return { round: state, cluster, owner, isPredicted, isClassEdit: !isOwnWrite };
}

/** Whether a step may change a group's failure domain, bootstrap Secret or time of rollout, even through its class. */
function changesUnpredicted(step: Step): boolean {
  const changes =
    clustersOf(step).length > 0 ? step.writes.flatMap(({ before, after }) => diffFields(before, after)) : [];
  return changes.some(
    (change) =>
      /\.class(Ref)?\b/.test(change.path) ||
      /failureDomain|dataSecretName|rollout\W*after/i.test(JSON.stringify(change)),
  );
}

/** The journal can only spare a step its wait for a window or for spares. Every drain is still checked. */
export function isBegun(step: DrainingStep, run: PacedRun): boolean {
  const [round, group] = [roundOf(step, run), liveGroup(step, run)];
  // A new group cannot be held before it exists.
  if (targetOf(round, step)?.edited === 'created' || run.journal.step(step.id)?.startedAt) return true;
  return group !== undefined && sealOf(group, round.owner).step === step.id;
}

async function readTask(step: DrainingStep, run: PacedRun): Promise<State.Task> {
  const isDue = run.canStart(step);
  const group = liveGroup(step, run);
  const rank = step.group === undefined ? -1 : run.plan.policy.groupOrder.indexOf(step.group);
  const task = {
    step: step.id,
    kind: taskKindOf(step),
    mayBeInPlace: traitsOf(step).mayBeInPlace,
    isDue,
    isBegun: isDue && isBegun(step, run),
    rank: rank < 0 ? undefined : rank,
    order: run.once(`order of ${step.id}`, () => run.plan.steps.indexOf(step)),
    hostTime: hostTime(step, run),
    drainTime: drainTime(step, run),
  };
  // A discard is done as soon as one reading says so, which its handler has seen to.
  if (!isNodeStep(step))
    return { ...task, isComplete: false, hostsLeft: step.hosts.length, unlistedSpares: [] };
  const { pool, mayWipe } = step;
  const { hosts = [], wiped = [] } = run.journal.step(step.id) ?? {};
  // A control plane that has moved no host may only have yet to notice a change of its kubeadm settings.
  const mayYetStart =
    step.role === 'control-plane' && step.kind === 'nodes.rollout' && hosts.length + wiped.length === 0;
  const claims = pool && mayWipe.length > 0 && !step.disks?.claimsNone ? pool : undefined;
  const listed = run.once(`may wipe ${step.id}`, () => new Set(mayWipe));
  return {
    ...task,
    isComplete: isDue && group !== undefined && (await isComplete(step, group, run)),
    completeAfter: mayYetStart ? TIME_TO_NOTICE : 0,
    hostsLeft: hostsLeft(step, run),
    shrinksTo: step.kind === 'nodes.scale' && step.to < step.from ? step.to : undefined,
    claims: claims && {
      pool: describeSelector(claims.selector),
      hosts: step.kind === 'nodes.scale' ? step.to : claims.needed,
    },
    unlistedSpares:
      claims && isDue ? claimableHosts(run.fleet, claims.selector).filter((host) => !listed.has(host)) : [],
    unlistedMember: task.isBegun || (isDue && !group?.held) ? unlistedMember(step, run) : undefined,
  };
}

function unlistedMember(step: NodeStep, run: PacedRun): string | undefined {
  const isNew = step.kind === 'nodes.scale' && step.from === 0 && step.pool !== undefined;
  const { role, group, mayWipe } = step;
  const members = isNew
    ? ({ check: 'members', cluster: clusterOf(step), role, group, within: mayWipe } as const)
    : step.preconditions.find(({ check }) => check === 'members');
  return members && unmet(members, run.fleet, { isDone: () => true, steps: run.plan.steps });
}
