import { groupsOf } from '../../model/cluster.js';
import type { Fleet } from '../../model/fleet.js';
import { groupLabel } from '../../model/group.js';
import type { Machine } from '../../model/machine.js';
import { describeSelector } from '../../model/selector.js';
import { freeHosts } from '../../model/spares.js';
import { unmet } from '../../plan/checks.js';
import { clusterOf, type Step } from '../../plan/step.js';
import { clustersOf, type DrainingStep, isNodeStep, type NodeStep } from '../../plan/step-traits.js';
import type * as State from '../../rollout/state.js';
import { groupBy, unique, uniqueBy } from '../../support/collections.js';
import { diffFields } from '../../support/fields.js';
import { listOf } from '../../support/words.js';
import type { PacedRun } from '../run.js';
import { compareWithPlan, SILENCE } from './comparison.js';
import { isComplete } from './completion.js';
import { kindOf, listedBy } from './listed.js';
import { sealOf } from './marks.js';
import { type Reading, readCluster, readGroup } from './read.js';
import {
  type ActiveRound,
  type ClusterRound,
  type GroupId,
  idOf,
  liveCluster,
  liveGroup,
  nodeStepsOf,
  roundOf,
  selectorsOf,
  stepsLeftFor,
  targetOf,
} from './rounds.js';
import { drainTime, hostsLeft, hostTime } from './timing.js';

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
      overdueBefore: run.clock.now() - run.hostTimeout,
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
  return { round: state, cluster, isPredicted, owner: isOwnWrite ? owner : { ...owner, classEdit: true } };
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
    kind: kindOf(step),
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
  const claims = pool && mayWipe.length > 0 ? pool : undefined;
  const listed = run.once(`may wipe ${step.id}`, () => new Set(mayWipe));
  return {
    ...task,
    isComplete: isDue && group !== undefined && (await isComplete(step, group, run)),
    completeAfter: mayYetStart ? SILENCE : 0,
    hostsLeft: hostsLeft(step, run),
    claims: claims && {
      pool: describeSelector(claims.selector),
      hosts: step.kind === 'nodes.scale' ? step.to : claims.needed,
    },
    unlistedSpares:
      claims && isDue ? freeHosts(run.fleet, claims.selector).filter((host) => !listed.has(host)) : [],
    unlistedMember: task.isBegun || (isDue && !group?.held) ? unlistedMember(step, run) : undefined,
  };
}

function unlistedMember(step: NodeStep, run: PacedRun): string | undefined {
  const isNew = step.kind === 'nodes.scale' && step.from === 0;
  const { role, group, mayWipe } = step;
  const members = isNew
    ? ({ check: 'members', cluster: clusterOf(step), role, group, within: mayWipe } as const)
    : step.preconditions.find(({ check }) => check === 'members');
  return members && unmet(members, run.fleet, { isDone: () => true, steps: run.plan.steps });
}

function doubleClaimIn(round: ClusterRound, run: PacedRun): string | undefined {
  const cluster = liveCluster(round, run);
  const groups = cluster ? groupsOf(cluster) : [];
  for (const { machines, inventory } of groups) {
    const building = machines.filter(({ host, healthy, deleting }) => host && !healthy && !deleting);
    const rivals = building
      .map(({ host }) => claimsIn(run.fleet).get(host) ?? [])
      .find((all) => all.length > 1);
    if (!rivals) continue;
    const flag = inventory?.serialClaimsFlag;
    return (
      `Machines ${listOf(rivals.map(({ name }) => name))} have all claimed ${rivals[0]?.host}. Delete the ones that its ` +
      `${inventory?.hostKind.kind}'s owner label does not name${flag ? `, and run the provider with ${flag}` : ''}.`
    );
  }
  return undefined;
}

const claimsByFleet = new WeakMap<Fleet, Map<string | undefined, Machine[]>>();

/** For each host that is being built, the Machines that have it. */
function claimsIn(fleet: Fleet) {
  const known = claimsByFleet.get(fleet);
  if (known) return known;
  const groups = [...fleet.clusters.values()].flatMap(groupsOf);
  const where = (holds: (machine: Machine) => unknown) =>
    groups.flatMap(({ machines }) => machines.filter(holds));
  const hosts = new Set(where(({ healthy }) => !healthy).map(({ host }) => host));
  const claims = groupBy(
    where(({ host, deleting }) => !deleting && hosts.has(host)),
    ({ host }) => host,
  );
  claimsByFleet.set(fleet, claims);
  return claims;
}

/** With no spare free, only `mayWipe` shows that two pools overlap. */
export function readPools(rounds: readonly ClusterRound[], run: PacedRun): State.RolloutState['pools'] {
  const selectors = uniqueBy(rounds.flatMap(selectorsOf), describeSelector);
  const free = selectors.map(
    (selector) => [describeSelector(selector), freeHosts(run.fleet, selector)] as const,
  );
  const planned = run.once('overlapping pools', () =>
    overlapsOf(
      nodeStepsOf(run).flatMap(({ pool, mayWipe }) =>
        pool ? [[describeSelector(pool.selector), mayWipe] as const] : [],
      ),
    ),
  );
  const found = overlapsOf(free);
  const entries = free.map(([id, { length }]) => [
    id,
    { free: length, overlaps: unique([id, ...(planned.get(id) ?? []), ...(found.get(id) ?? [])]) },
  ]);
  return Object.fromEntries(entries);
}

function overlapsOf(pools: readonly (readonly [string, readonly string[]])[]): Map<string, Set<string>> {
  const poolsOfHost = new Map<string, Set<string>>();
  for (const [id, hosts] of pools)
    for (const host of hosts) poolsOfHost.set(host, (poolsOfHost.get(host) ?? new Set()).add(id));
  const overlaps = new Map<string, Set<string>>();
  for (const sharing of poolsOfHost.values())
    for (const id of sharing) overlaps.set(id, new Set([...(overlaps.get(id) ?? []), ...sharing]));
  return overlaps;
}
