import { objectName, refTo } from '../kube/objects.js';
import { type Cluster, clusterKey, describedBy, groupsOf, isUnrendered } from '../model/cluster.js';
import type { Fleet } from '../model/fleet.js';
import { type Group, groupLabel } from '../model/group.js';
import { type Member, membersNamed, namesHost } from '../model/host-names.js';
import { isDueToGo, type Machine, nameInPlan } from '../model/machine.js';
import { FEWEST_TO_LOSE_ONE, ONE_AT_A_TIME } from '../model/strategy.js';
import { blocker, type Finding, note, warning } from '../plan/finding.js';
import { groupBy, unique } from '../support/collections.js';
import { RefitError } from '../support/errors.js';
import { listOf } from '../support/words.js';
import { type ClusterChange, type GroupChange, roundAfter, unchangedGroup } from './change.js';
import { withKnownKinds } from './known-kinds.js';

/** A Machine, and the name by which it was asked for. */
type Named = Member & { name: string };

type Outcome = { change: ClusterChange; findings: Finding[] };

const RUNS_SHORT =
  'Each node is drained before its replacement is built, so its group runs one node short meanwhile. ' +
  'The provider builds on any free host of the pool.';
const STAYS_FREE = 'If it takes a spare, the drained host stays free, and is not wiped.';
const IS_CLEANED = 'Unless cleaning is off, the drained host is erased even if it takes a spare.';

/**
 * Gives each cluster that has a named node one more round, which rebuilds those nodes. It comes last, so that they are
 * built from the plan's specs, and so that a node which an edit replaces anyway does not go twice.
 */
export function withReplacements(
  changes: ClusterChange[],
  names: readonly string[],
  fleet: Fleet,
): { changes: ClusterChange[]; findings: Finding[] } {
  const named = unique(names).flatMap((name) => resolve(name, fleet));
  const described = new Map(changes.map((change) => [clusterKey(change), change]));
  const outcomes = [...groupBy(named, ({ cluster }) => cluster)].map(([live, ofCluster]) => {
    const change = described.get(clusterKey(live));
    return change ? planCluster(change, live, ofCluster) : planUndescribed(live, ofCluster);
  });
  for (const { change } of outcomes) described.set(clusterKey(change), change);
  const rebuilt = outcomes
    .flatMap(({ change }) => change.rounds.at(-1)?.groups ?? [])
    .filter(({ replace }) => replace);
  const fate = rebuilt.some(({ live }) => live?.inventory?.cleansOnRelease) ? IS_CLEANED : STAYS_FREE;
  return {
    changes: named.length > 0 ? [...described.values()] : changes,
    findings: [
      ...outcomes.flatMap(({ findings }) => findings),
      ...(rebuilt.length > 0 ? [note('replace-runs-short', `${RUNS_SHORT} ${fate}`)] : []),
    ],
  };
}

function resolve(name: string, fleet: Fleet): Named[] {
  const members = membersNamed(name, fleet);
  const refuse = (why: string) => new RefitError('usage', `--replace ${name}: ${why}.`);
  if (members.length > 1 && !name.includes('=')) {
    const meant = members.map(({ cluster, machine }) => `${nameInPlan(machine)} of ${cluster.name}`);
    throw refuse(`that could be ${listOf(meant)}. Name the host, or the Machine`);
  }
  if (members.length > 0) return members.map((member) => ({ ...member, name }));
  const idle = [...fleet.hosts.values()].filter((host) => namesHost(name, host)).map(({ id }) => id);
  if (idle.length > 0) throw refuse(`no node runs on ${listOf(idle)}, so there is nothing to rebuild`);
  const hint = /[,\s]/.test(name) ? 'Give --replace once for each host or label' : 'Check the spelling';
  throw refuse(
    `${name.includes('=') ? 'no host has that label' : 'no host, Machine or Node has that name'}. ${hint}`,
  );
}

/** Without its files, no planner has looked at what else the cluster is about to do. */
function planUndescribed(live: Cluster, named: Named[]): Outcome {
  const { namespace, name, manager } = live;
  const object = refTo(describedBy(live));
  const change = { namespace, name, manager, object, gitOps: false, live, rounds: [], needs: [] };
  const isBusy = isUnrendered(live) || groupsOf(live).some((group) => unchangedGroup(group).roll);
  if (!isBusy) return planCluster(change, live, named);
  const message = `${name} has a rollout or an edit that is not finished. Give its files with -f, so that the plan finishes that first.`;
  return {
    change,
    findings: [blocker('replace-unsafe', message, { cluster: name, object: objectName(object) })],
  };
}

function planCluster(change: ClusterChange, live: Cluster, named: Named[]): Outcome {
  const findings: Finding[] = [];
  const last = roundAfter(change, live, 'Rebuild nodes');
  const groups = last.groups.map((after): GroupChange => {
    const ofGroup = named.filter(({ group }) => isChangeOf(after, group));
    const [first] = ofGroup;
    const rolls = first ? rollsOf(first.group, change) : [];
    const left = ofGroup.filter(({ machine }) => !goesAnyway(machine, rolls));
    const machines = unique(left.map(({ machine }) => machine));
    // A group that only stands by may be scaled or edited before the window, as long as it does not roll.
    const { role, group, edited } = after.target;
    if (machines.length === 0) return { ...after, target: { role, group, edited } };
    findings.push(...checkGroup(after, machines, rolls, live.name));
    const reasons = unique(left.map(({ name }) => name)).map((name) => ({ message: `--replace ${name}` }));
    return {
      ...after,
      strategy: ONE_AT_A_TIME,
      replace: { machines: machines.map(({ name }) => name), reasons },
    };
  });

  const rebuilt = new Set(groups.flatMap(({ replace }) => replace?.machines ?? []));
  const included = unique(
    named.filter(({ machine }) => !rebuilt.has(machine.name)).map(({ machine }) => nameInPlan(machine)),
  );
  if (included.length > 0) {
    const message = `No further step is needed for ${listOf(included.sort())}, which will be drained anyway.`;
    findings.push(note('replace-included', message, { cluster: live.name }));
  }
  if (rebuilt.size === 0) return { change, findings };
  const known = withKnownKinds({ ...change, rounds: [{ ...last, groups }] });
  return {
    change: { ...change, rounds: [...change.rounds, ...known.change.rounds] },
    findings: [...findings, ...known.findings],
  };
}

const isChangeOf = ({ target }: GroupChange, { role, name }: Group) =>
  target.role === role && target.group === name;

type Roll = NonNullable<GroupChange['roll']>;

/** The rollouts of the plan's edits that build the group new machines. One that may be made in place only possibly does. */
function rollsOf(group: Group, { rounds }: ClusterChange): Roll[] {
  return rounds
    .flatMap(({ groups }) => groups)
    .filter((each) => isChangeOf(each, group) && each.strategy.type !== 'InPlace')
    .flatMap(({ roll, mayBeInPlace }): Roll[] =>
      roll ? [mayBeInPlace ? { ...roll, certainty: 'possible', pending: undefined } : roll] : [],
    );
}

function goesAnyway(machine: Machine, rolls: Roll[]): boolean {
  return (
    machine.deleting ||
    rolls.some(({ certainty, pending }) => (pending ? isDueToGo(machine) : certainty === 'certain'))
  );
}

function checkGroup(group: GroupChange, machines: Machine[], rolls: Roll[], cluster: string): Finding[] {
  const subject = `${listOf(machines.map(nameInPlan).sort())} in ${cluster} ${groupLabel(group.target)}`;
  const obstacle = whyIrreplaceable(group, machines, rolls);
  if (obstacle)
    return [blocker('replace-unsafe', `refit cannot rebuild ${subject}: ${obstacle}.`, { cluster })];
  if (group.target.role === 'control-plane' && group.replicas.to === FEWEST_TO_LOSE_ONE) {
    const message = `The control plane of ${cluster} has two members while a node is rebuilt, and stops if either fails. A rollout that surges keeps all three.`;
    return [note('replace-runs-short', message, { cluster })];
  }
  if (group.replicas.to > 1) return [];
  const message = `${subject} is the group's only node, so the group has none until it is rebuilt. Raise its count first if it must keep serving.`;
  return [warning('replace-only-node', message, { cluster })];
}

function whyIrreplaceable(
  { target, strategy, replicas, live }: GroupChange,
  machines: Machine[],
  rolls: Roll[],
) {
  if (live?.isUnbrakable)
    return 'no brake stops that kind of control plane, so nothing would check a node before it goes. Delete its Machine with kubectl';
  if (strategy.type === 'Provider')
    return "no brake stops a MachinePool's provider, so nothing would check a node before its drain. Use that provider's own tools";
  if (target.role === 'control-plane' && replicas.to < FEWEST_TO_LOSE_ONE)
    return `a node goes before its replacement is built, which a control plane of fewer than ${FEWEST_TO_LOSE_ONE} does not survive. Grow it first, or make an edit that rolls it`;
  if (rolls.some(({ certainty }) => certainty === 'possible'))
    return 'the files may or may not replace the nodes of that group, so a host could go twice. Apply them first, and plan --replace afterwards';
  const unjoined = machines.filter(({ node }) => node === undefined).map(({ name }) => name);
  return unjoined.length > 0
    ? `Machine ${listOf(unjoined)} has no Node yet. Wait until it has joined, or delete it`
    : undefined;
}
