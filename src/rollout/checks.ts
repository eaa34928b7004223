import { formatDuration } from '../support/duration.js';
import { count } from '../support/words.js';
import { checkAfterHost } from './after-host.js';
import { DEVIATIONS, type Deviation, type Watched } from './deviations.js';
import {
  dueToGo,
  hasLostNone,
  hasNoBrakes,
  isRollout,
  type LiveGroup,
  namesOf,
  paceOf,
  stayingIn,
  timeToWriteRound,
} from './groups.js';
import { checkHostsDown, checkRack } from './limits.js';
import { isCanaryHealthy, isParking, timeToLetGo } from './next-move.js';
import { checkClaims, checkQueue, checkSpares, demandsOfWriting } from './spares.js';
import type { Answer, Machine, Round, Task, Wait } from './state.js';
import { type Turn, until } from './turn.js';
import { runsToItsEnd, timeToStart } from './window.js';

/** A Machine that is about to be drained. A routine deletion has no task. */
export type Drain = { turn: Turn; group: LiveGroup; task?: Task; machine: Machine };
/** A group that is about to be released. */
export type Release = { turn: Turn; group: LiveGroup; task: Task };
/** A round whose specs are about to be written. */
export type Write = { turn: Turn; round: Round };

/** Before a brake is lifted. The Machine's cause says which of them apply. */
const BEFORE_DRAIN = {
  /** A marked Machine cannot be unmarked. While its group parks, it goes only to finish a swap that fits the window. */
  parking({ turn, group, task }) {
    if (!task || !isParking(group, task, turn)) return 'pass';
    const endsSwap = turn.state.request !== 'stop' && isRollout(task) && isCanaryHealthy(group, turn);
    return endsSwap && turn.fits(timeToLetGo(group, task)) ? 'pass' : { for: 'window', message: 'parked' };
  },

  canary({ turn, group, machine }) {
    // An up-to-date Machine may be the only one, and is replaced only once it has gone.
    if (isCanaryHealthy(group, turn) || machine.upToDate || blocksHealing(machine, group)) return 'pass';
    // With no surge there is no replacement until a host has gone, so the first goes alone.
    // The same holds while an earlier rollout's machine takes up the surge.
    const needsRoom = group.maxUnavailable > 0 || dueToGo(group).length > group.replicas;
    return needsRoom && hasLostNone(group)
      ? 'pass'
      : until('waiting for the first new machine to prove healthy');
  },

  /** A host that is down, or that keeps a control plane from healing, may be what the last one's replacement waits for. */
  afterHost: (drain) =>
    isDown(drain) || blocksHealing(drain.machine, drain.group)
      ? 'pass'
      : checkAfterHost(drain.group, drain.turn),

  oneAtATime: ({ group: { draining } }) =>
    draining.length > 0 ? until(`draining ${namesOf(draining)}`) : 'pass',

  /** A host that is down already would otherwise count against the limit for ever. */
  maxHostsDown: (drain) => (isDown(drain) ? 'pass' : checkHostsDown(drain.group, drain.turn)),

  oneRack: (drain) => (isDown(drain) ? 'pass' : checkRack(drain.group, drain.turn, drain.machine)),

  quorum({ group, machine }) {
    if (group.role !== 'control-plane') return 'pass';
    const members = group.machines.filter((other) => other !== machine && other.hasNode).length;
    const serving = servingWithout(machine, group);
    if (serving > members / 2) return 'pass';
    return until(
      `without ${machine.name}, etcd would have ${serving} of ${count(members, 'member')} healthy`,
    );
  },

  /** Its controller checked this when it marked the Machine, which may have been in an earlier window. */
  minAvailable(drain) {
    const { group, task, machine } = drain;
    // A Machine that refit deletes is replaced only after it has gone, whatever the strategy.
    const isDeletedByRefit = machine.upToDate && isRollout(task);
    const least = group.replicas - Math.max(group.maxUnavailable, isDeletedByRefit ? 1 : 0);
    const serving = servingWithout(machine, group);
    if (serving >= least || isDown(drain) || blocksHealing(machine, group)) return 'pass';
    return until(shortfall([machine], serving, least));
  },

  server: ({ turn, group, task, machine }) => turn.ask('server', machine.id, group, task),

  /** A routine deletion is asked about only in a group whose disks the round has yet to give up. */
  data({
    turn,
    group,
    machine,
    task = group.tasks.find(({ kind }) => kind !== 'grow' && kind !== 'InPlace'),
  }) {
    return task ? turn.ask('data', machine.id, group, task) : 'pass';
  },

  budgets: ({ turn, group, task, machine }) => turn.ask('budgets', machine.id, group, task),

  gate: ({ turn, group, task, machine }) => turn.ask('gate', machine.id, group, task),
} satisfies Record<string, (drain: Drain) => Answer>;

/** Before a hold is lifted, all in this order. */
const BEFORE_RELEASE = {
  /** A control plane's time is checked before its spec is written. From then on it is held, so it must go ahead. */
  window({ turn, group, task }) {
    if (group.role === 'control-plane' && turn.notes(group.round).isCommitted) return 'pass';
    const pace = paceOf(group, task);
    return checkWindow(runsToItsEnd(pace) ? 'the whole group' : 'the next host', timeToStart(pace), turn);
  },

  asPlanned: ({ turn, group }) =>
    turn.notes(group).isVerified ? 'pass' : until(group.verdict.message ?? 'waiting for the controller'),

  notPaused: ({ group }) =>
    group.hold === 'foreign'
      ? until('somebody else has paused the group, and refit lifts only its own pauses')
      : 'pass',

  /** Once it is released, nothing checks its quorum before each member goes. */
  membersHealthy({ group: { isUnbrakable, machines }, task }) {
    const isFree = isUnbrakable && task.kind !== 'Stepwise' && task.kind !== 'grow';
    const unwell = isFree ? machines.filter(({ healthy }) => !healthy) : [];
    return unwell.length > 0
      ? until(`waiting for every member to be healthy: not so on ${namesOf(unwell)}`)
      : 'pass';
  },

  stayersServe: ({ group, task }) => checkStayers(group, task),

  spares: ({ turn, group, task }) => checkQueue(group, task, turn),

  claims: ({ turn, task }) => checkClaims(task, turn),

  unbrakedHostsDown: ({ turn, group, task }) => (hasNoBrakes(task) ? checkHostsDown(group, turn) : 'pass'),

  unbrakedRack: ({ turn, group, task }) => (hasNoBrakes(task) ? checkRack(group, turn) : 'pass'),
} satisfies Record<string, (release: Release) => Answer>;

/** Before a round's specs are written, all in this order. */
const BEFORE_WRITE = {
  writeWindow: ({ turn, round }) => checkWindow('writing this spec', timeToWriteRound(round), turn),

  /** A held control plane does not remove the etcd member of a deleting Machine, which would then never go. */
  controlPlaneAtRest({ turn, round }) {
    const [leaving] =
      turn.groupsOf(round).find(({ role, hold }) => role === 'control-plane' && hold === 'none')?.draining ??
      [];
    return leaving ? until(`waiting for control-plane Machine ${leaving.name} to finish deleting`) : 'pass';
  },

  /** Such a group would start, with no checks, whenever its pause was lifted. */
  nonePaused({ round }) {
    const paused = round.groups.find(({ hold, tasks }) => hold === 'foreign' && tasks.length > 0);
    return paused
      ? until(`somebody else has paused ${paused.label}, and refit lifts only its own pauses`)
      : 'pass';
  },

  writeStayersServe: ({ turn, round }) =>
    firstWait(turn.groupsOf(round), (group) => firstWait(group.tasks, (task) => checkStayers(group, task))) ??
    'pass',

  writeSpares: ({ turn, round }) => checkSpares(demandsOfWriting(round, turn), round, turn),
} satisfies Record<string, (write: Write) => Answer>;

export const CHECKS = { ...BEFORE_DRAIN, ...BEFORE_RELEASE, ...BEFORE_WRITE, ...DEVIATIONS };

export type DrainCheck = keyof typeof BEFORE_DRAIN;
type Table<Names, Subject, Result = Wait> = { [Name in keyof Names]: (subject: Subject) => Result | 'pass' };
export type Checks = Table<typeof BEFORE_DRAIN, Drain> &
  Table<typeof BEFORE_RELEASE, Release> &
  Table<typeof BEFORE_WRITE, Write> &
  Table<typeof DEVIATIONS, Watched, Deviation>;

export const RELEASE_CHECKS = Object.keys(BEFORE_RELEASE) as (keyof typeof BEFORE_RELEASE)[];
export const DEVIATION_CHECKS = Object.keys(DEVIATIONS) as (keyof typeof DEVIATIONS)[];
export const WRITE_CHECKS = Object.keys(BEFORE_WRITE) as (keyof typeof BEFORE_WRITE)[];

export function checkDrain(names: readonly DrainCheck[], drain: Drain): Wait | undefined {
  return firstWait(names, (name) => drain.turn.checks[name](drain));
}

/** Runs the checks up to the first that does not pass, and gives its reason. */
export function firstWait<Each>(
  all: readonly Each[],
  check: (each: Each) => Answer | undefined,
): Wait | undefined {
  for (const each of all) {
    const answer = check(each);
    if (answer && answer !== 'pass') return answer;
  }
  return undefined;
}

function checkWindow(what: string, needed: number, turn: Turn): Answer {
  if (!turn.isStopping && turn.fits(needed)) return 'pass';
  return { for: 'window', message: `${what} needs about ${formatDuration(needed)} of a window` };
}

/**
 * A scale-down is checked before it starts, since waiting at a brake would not help: a MachineSet counts the Machines
 * that are marked for deletion, so it replaces no failed one until they have gone. A control plane has its quorum.
 */
function checkStayers(group: LiveGroup, { shrinksTo }: Task): Answer {
  if (shrinksTo === undefined || group.role !== 'worker') return 'pass';
  const leavers = group.machines.filter(({ healthy, listedAs }) => healthy && listedAs === 'scale-down');
  const stayers = stayingIn(group).filter(({ listedAs }) => listedAs !== 'scale-down');
  const unwell = stayers.filter(({ healthy }) => !healthy);
  const [serving, least] = [stayers.length - unwell.length, shrinksTo - group.maxUnavailable];
  if (leavers.length === 0 || serving >= least) return 'pass';
  const cause = unwell.length > 0 ? `: repair or remove ${namesOf(unwell)}` : '';
  return until(`${shortfall(leavers, serving, least)}${cause}`);
}

const shortfall = (leavers: readonly Machine[], serving: number, least: number) =>
  `without ${namesOf(leavers)}, ${count(serving, 'node')} would serve, and the strategy requires ${least}`;

/** A rollout takes any failed Machine for down, as its controller does. A discard spares one whose Node takes work. */
function isDown({ machine, task }: Drain): boolean {
  return machine.failed === true && !(task?.kind === 'discard' && machine.isReady);
}

function servingWithout(machine: Machine, { serving }: LiveGroup): number {
  return serving.size - (serving.has(machine) ? 1 : 0);
}

/**
 * A control plane builds and remediates nothing while a Machine is deleting, and finishes deletions oldest first. So if
 * it is short of a Machine, only letting this one go can heal it. See `remediation.go` and `reconcilePreTerminateHook` in
 * `controlplane/kubeadm/internal/controllers`.
 */
function blocksHealing(machine: Machine, group: LiveGroup): boolean {
  const { role, machines, replicas, maxUnavailable } = group;
  if (role !== 'control-plane' || !machine.deleting) return false;
  const isBlocked = (other: Machine) =>
    other !== machine && (other.needsRemediation || (other.failed && other.deleting));
  return machines.some(isBlocked) || stayingIn(group).length < replicas - maxUnavailable;
}
