import { isUnrendered } from '../../model/cluster.js';
import { describeSelector, type HostSelector } from '../../model/selector.js';
import { freeHosts, surplusOf } from '../../model/spares.js';
import { hasNoBrakes, type NodeStep } from '../../plan/step-traits.js';
import { groupBy, sum, unique } from '../../support/collections.js';
import { count, listOf } from '../../support/words.js';
import type { Wait } from '../handler.js';
import type { PacedRun } from '../run.js';
import { hostsDown, motionOf } from './motion.js';
import { type ClusterRound, liveCluster, liveGroup, nodeStepsOf, roundOf, roundsOf } from './round.js';

/** Spares that a step or a round needs and has not claimed yet. */
interface Demand {
  by: string;
  selector: HostSelector;
  hosts: number;
}

const isOpen = ({ hosts }: Demand) => hosts > 0;

function demandOf(step: NodeStep, run: PacedRun): Demand[] {
  if (!step.pool || step.mayWipe.length === 0) return [];
  const hosts = Math.max(0, sparesToClaim(step, step.pool.needed, run));
  return [{ by: step.id, selector: step.pool.selector, hosts }];
}

function sparesToClaim(step: NodeStep, needed: number, run: PacedRun): number {
  const group = liveGroup(step, run);
  if (!group) return needed;
  if (step.kind === 'nodes.scale') return step.to - group.replicas - surplusOf(group);
  // Before the write every machine looks current. After it, the need falls as the outdated ones run out.
  const hasBegun = run.journal.step(step.id)?.startedAt !== undefined;
  const outdated = group.machines.filter((machine) => !machine.upToDate).length;
  return (hasBegun ? Math.min(needed, outdated) : needed) - surplusOf(group);
}

/** What a round needs once its specs are written: its control plane's spare, and those that its manager checks for. */
function demandsOfWriting(round: ClusterRound, run: PacedRun): Demand[] {
  const cluster = liveCluster(round, run);
  const isPastGate = round.spec && run.done.has(round.spec.id) && cluster && !isUnrendered(cluster);
  const gate = isPastGate
    ? []
    : round.gate.map(({ selector, needed }) => ({ by: round.cluster.name, selector, hosts: needed }));
  const startsByItself = (step: NodeStep) =>
    step.role === 'control-plane' || (step.kind === 'nodes.scale' && !liveGroup(step, run));
  const unstarted = round.nodeSteps.filter(
    (step) => startsByItself(step) && !run.running.has(step.id) && !run.done.has(step.id),
  );
  // The manager checks for the same spares that are then claimed, so only the largest demand on each pool counts.
  const all = [...gate, ...unstarted.flatMap((step) => demandOf(step, run))];
  const byPool = groupBy(all, ({ selector }) => describeSelector(selector));
  return [...byPool.values()].flatMap((demands) => demands.sort((a, b) => b.hosts - a.hosts).slice(0, 1));
}

function runningNodeSteps(run: PacedRun): NodeStep[] {
  return nodeStepsOf(run).filter((step) => run.running.has(step.id));
}

function othersDemands(round: ClusterRound, run: PacedRun): Demand[] {
  const hasWritten = ({ spec }: ClusterRound) => spec && (run.running.has(spec.id) || run.done.has(spec.id));
  const underWay = [...roundsOf(run).values()].filter(
    (other) => other !== round && hasWritten(other) && other.steps.some((step) => !run.done.has(step.id)),
  );
  return [
    ...runningNodeSteps(run).flatMap((step) => demandOf(step, run)),
    ...underWay.flatMap((other) => demandsOfWriting(other, run)),
  ];
}

function sharesPool(a: HostSelector, b: HostSelector, run: PacedRun): boolean {
  if (describeSelector(a) === describeSelector(b)) return true;
  const free = new Set(freeHosts(run.fleet, a));
  return freeHosts(run.fleet, b).some((host) => free.has(host));
}

/** Waits only for spares that other steps are using. The preconditions report any other shortage. */
function waitForSpares(demands: readonly Demand[], round: ClusterRound, run: PacedRun): Wait | undefined {
  const others = othersDemands(round, run);
  for (const { by, selector, hosts } of demands.filter(isOpen)) {
    const rivals = others.filter((other) => sharesPool(selector, other.selector, run));
    const available = freeHosts(run.fleet, selector).length - sum(rivals.map((rival) => rival.hosts));
    if (available >= hosts) continue;
    const users = [
      ...rivals.map((rival) => rival.by),
      ...borrowersOf(selector, run).filter((id) => id !== by),
    ];
    if (users.length === 0) continue;
    const message = `waiting for ${count(hosts, 'spare')} of ${describeSelector(selector)}, in use by ${listOf(unique(users), 3)}`;
    return { for: 'turn', message };
  }
  return undefined;
}

/** Steps that are using a host of this pool for a surge. With no spare free, only `mayWipe` shows that pools overlap. */
function borrowersOf(selector: HostSelector, run: PacedRun): string[] {
  const pool = describeSelector(selector);
  const nodeSteps = nodeStepsOf(run);
  const hosts = run.once(`hosts of ${pool}`, () => {
    const drawing = nodeSteps.filter((step) => step.pool && describeSelector(step.pool.selector) === pool);
    return new Set(drawing.flatMap((step) => step.mayWipe));
  });
  // A group can be parked with its surge machine built, and gives a host back only once it has resumed.
  const isParkedWithOne = (step: NodeStep) => {
    const group = run.journal.step(step.id)?.startedAt && !run.done.has(step.id) && liveGroup(step, run);
    return group && surplusOf(group) > 0;
  };
  return nodeSteps
    .filter((step) => run.running.has(step.id) || isParkedWithOne(step))
    .filter((step) => step.mayWipe.some((host) => hosts.has(host)))
    .map((step) => step.id);
}

export function admitWriting(round: ClusterRound, run: PacedRun): Wait | undefined {
  return waitForSpares(demandsOfWriting(round, run), round, run);
}

export function admitMoving(step: NodeStep, run: PacedRun): Wait | undefined {
  const demands = demandOf(step, run);
  return (
    waitForSpares(demands, roundOf(step, run), run) ??
    waitForClaims(demands, run) ??
    (hasNoBrakes(step) ? waitForCap(run) : undefined)
  );
}

/**
 * Groups on one pool start one after another, since the provider can give one host to two Machines that ask at once.
 * That includes groups that need no spare, which would otherwise free and claim hosts at the same moments.
 */
function waitForClaims(demands: readonly Demand[], run: PacedRun): Wait | undefined {
  const claiming = runningNodeSteps(run).find((other) => {
    const isRival = demandOf(other, run).some((theirs) =>
      demands.some((ours) => sharesPool(ours.selector, theirs.selector, run)),
    );
    const group = liveGroup(other, run);
    const hasUnclaimed = group && motionOf(group).building.some((machine) => !machine.host);
    // A step that has just been released has not had time to ask.
    return isRival && !run.readings.stableFor(`claims of ${other.id}`, !hasUnclaimed);
  });
  return claiming && { for: 'turn', message: `waiting for ${claiming.id} to claim its host` };
}

export function waitForCap(run: PacedRun): Wait | undefined {
  const { maxHostsDown } = run.plan.policy;
  if (maxHostsDown === undefined) return undefined;
  const down = runningNodeSteps(run).map((step) => {
    const group = liveGroup(step, run);
    if (hasNoBrakes(step)) return 1;
    if (!group) return 0;
    return step.kind === 'nodes.scale' ? motionOf(group).draining.length : hostsDown(group);
  });
  if (sum(down) + run.letGoThisTurn < maxHostsDown) return undefined;
  return { for: 'turn', message: `waiting: the policy allows ${count(maxHostsDown, 'host')} down at once` };
}
