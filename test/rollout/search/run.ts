// refit's moves: a reading with its decision, and then one write at a time. It stands in for `src/applier/loop.ts`.

import type { Checks } from '../../../src/rollout/checks.js';
import { decide } from '../../../src/rollout/decide.js';
import type { Action, Decision, Memory, Request, RolloutState } from '../../../src/rollout/state.js';
import { judgeAction, judgeDecision, judgeEnding } from './invariants.js';
import { isComplete, isMarked, MARKS, read, stageOf } from './reading.js';
import {
  changedGroup,
  type Group,
  groupOf,
  groupsOf,
  isDeleting,
  type Move,
  machineNamed,
  newRun,
  type Outcome,
  type Pending,
  type Run,
  type World,
  withDeleted,
  withGroup,
  withMachine,
  withRun,
} from './world.js';

const WAY_OUT: Record<Outcome, Request[]> = {
  done: [],
  crashed: [],
  parked: ['rest', 'rest'],
  halted: ['leave'],
  interrupted: ['leave'],
};

export function ending(world: World, outcome: Outcome): World {
  return withRun(world, {
    request: 'leave',
    memory: {},
    idle: undefined,
    ending: { outcome, requests: WAY_OUT[outcome] },
  });
}

/** What a run finds done before it starts. See `src/applier/assess.ts`. */
export function start(world: World, request: Request): World {
  const groups = world.groups.map((group): Group => {
    const { cluster } = group.plan;
    if (world.specs[cluster] !== 'written') return group;
    const isClosed = !groupsOf(world, cluster).some(isMarked) && isComplete(group);
    return changedGroup(group, {
      discard: group.plan.discards && 'finished',
      step: isClosed ? 'finished' : group.step,
    });
  });
  return { ...world, groups, window: 'open', outcome: undefined, run: newRun(request) };
}

/** The run's next move. `seen` is what its reading shows, if that is not the world as it is. */
export function step(world: World, checks: Checks, seen = world): Move {
  const { pending, ending: end, request } = world.run as Run;
  const [action, ...rest] = pending;
  if (action)
    return settle({
      says: `refit: ${describe(action)}`,
      world: perform(withRun(world, { pending: rest }), action),
    });
  if (end) {
    const [next, ...requests] = end.requests;
    return settle(turn(withRun(world, { ending: { ...end, requests } }), next, checks, seen));
  }
  const isDone =
    world.specs.every((_, cluster) => stageOf(world, cluster) === 'over') && !world.groups.some(isMarked);
  return settle(
    isDone
      ? { says: 'refit finds the plan done', world: ending(world, 'done') }
      : turn(world, request, checks, seen),
  );
}

/** Does at once what touches no cluster, since no other move can tell when that happened. */
export function settle(move: Move): Move {
  const { run } = move.world;
  const [action, ...pending] = run?.pending ?? [];
  if (action?.do === 'begin' || action?.do === 'finish' || action?.do === 'halt')
    return settle({ ...move, world: perform(withRun(move.world, { pending }), action) });
  if (action || !run?.ending || run.ending.requests.length > 0) return move;
  const { outcome } = run.ending;
  const world: World = { ...move.world, run: undefined, outcome, window: 'open' };
  return {
    ...move,
    says: `${move.says}; the run ends as ${outcome}`,
    world,
    breaks: move.breaks ?? judgeEnding(world),
  };
}

/** Answers each question from the world as it is. Gives the decision, and the questions that passed. */
function decideOn(state: RolloutState, world: World, checks: Checks): Decision & { passed: string[] } {
  const passed: string[] = [];
  for (;;) {
    const decision = decide(state, checks);
    if (decision.actions[0]?.do !== 'ask') return { ...decision, passed };
    for (const { key, question, machine } of decision.actions as Extract<Action, { do: 'ask' }>[]) {
      const isCommand = question === 'gate' || question === 'afterHost';
      const refuses =
        question === 'afterHost'
          ? groupOf(world, machine).refusesAfterHost
          : machineNamed(world, machine)?.refuses === question;
      state.answers[key] = refuses ? { for: isCommand ? 'gate' : 'cluster', message: 'refused' } : 'pass';
      if (!refuses) passed.push(`${question} ${machine}`);
    }
  }
}

function turn(world: World, request: Request, checks: Checks, seen: World): Move {
  const run = world.run as Run;
  const { actions, memory, passed } = decideOn(read(seen, request), world, checks);
  const pending = actions.flatMap((action) => pendingFor(action, seen));
  const allPassed = [...new Set([...(run.passed ?? []), ...passed])];

  // Each action is judged on the world that was read, as the actions before it will have left it.
  let [after, breaks] = [world, run.ending ? undefined : judgeDecision(world, actions)];
  for (const action of pending) {
    breaks ??= judgeAction(after, action, {
      request,
      isHalting: actions.at(-1)?.do === 'halt',
      passed,
      passedInRun: allPassed,
    });
    if (action.do !== 'halt') after = perform(after, action);
  }
  const words = actions.flatMap((action) => (action.do === 'halt' ? `halt ("${action.message}")` : []));
  const decided = pending.flatMap((action) => (action.do === 'halt' ? words : describe(action)));
  const says = `refit reads, and for "${request}" decides ${decided.length > 0 ? `to ${decided.join(', ')}` : 'on nothing'}`;
  if (run.ending) return { says, breaks, world: withRun(world, { pending }) };

  const awaitsRelease = (id: string) => {
    const { plan, wasReleased } = groupOf(after, id);
    return (plan.kind === 'InPlace' || plan.kind === 'Unbraked') && !wasReleased;
  };
  const kept = allPassed
    .filter((each) => !each.startsWith('afterHost') && awaitsRelease(each.split(' ')[1]))
    .sort();
  const idle = isIdle(actions) ? (run.idle ?? 0) + 1 : undefined;
  const next = withRun(world, {
    pending,
    memory: aged(memory),
    idle,
    passed: kept.length > 0 ? kept : undefined,
  });
  return {
    says,
    breaks,
    asked: passed,
    world: idle === world.scenario.readings ? ending(next, 'parked') : next,
  };
}

/** Every step waits for a later window, or for another step that does. */
function isIdle(actions: readonly Action[]): boolean {
  if (actions.some((action) => ['write', 'finish', 'halt', 'clear'].includes(action.do))) return false;
  const waits = actions.flatMap((action) => (action.do === 'report' ? (action.wait?.for ?? 'nothing') : []));
  return waits.includes('window') && waits.every((wait) => wait === 'window' || wait === 'turn');
}

/** Any time may pass before the next reading. What is only there to be printed is dropped. */
function aged(memory: Memory): Memory {
  const entries = Object.entries(memory).map(([id, { timers, awaited: _, ...notes }]) => {
    const old = Object.entries(timers ?? {}).map(([name, timer]) => [name, { ...timer, since: 0 }]);
    const kept = Object.entries(notes).filter(
      ([, value]) => value === true || Object.keys(value || {}).length > 0,
    );
    return [
      id,
      Object.fromEntries([...kept, ...(timers ? [['timers', Object.fromEntries(old)]] : [])].sort()),
    ];
  });
  return Object.fromEntries(entries.sort());
}

function pendingFor(action: Action, seen: World): Pending[] {
  switch (action.do) {
    case 'ask':
    case 'report':
    case 'notice':
      return [];
    case 'halt':
      return [{ do: 'halt', message: '' }];
    case 'seal':
      return [{ ...action, read: groupOf(seen, action.group).template }];
    case 'scale':
      return [{ ...action, read: groupOf(seen, action.set).sets[action.set.split('/')[1]] }];
    case 'steer':
      return [{ ...action, read: `${groupOf(seen, action.group).machines.map(({ id }) => id)}` }];
    case 'write':
      return seen.specs[Number(action.step.at(-1))] === 'unwritten' ? [action] : [];
    case 'clear': {
      const groups = action.groups.map((name) => groupOf(seen, name));
      const held = groups.filter(({ hold }) => hold === 'own' || hold === 'inherited');
      const sealed = groups.filter(({ seal }) => seal !== undefined);
      const marked = groups
        .flatMap(({ machines }) => machines)
        .filter((machine) => MARKS.some((mark) => machine[mark]));
      return [
        ...groups
          .filter(({ steered }) => steered)
          .map(({ plan }) => ({ do: 'unsteer', group: plan.name }) as const),
        ...held.map(({ plan }) => ({ do: 'release', group: plan.name }) as const),
        ...marked.map(
          (machine): Pending => ({
            do: 'unmark',
            machine: machine.id,
            marks: MARKS.filter((mark) => machine[mark]),
          }),
        ),
        ...sealed.map(({ plan }) => ({ do: 'unseal', group: plan.name }) as const),
      ];
    }
    default:
      return [action];
  }
}

/** Whether `refit abandon` leaves any mark. */
export function survivesAbandon(world: World, checks: Checks): boolean {
  const { actions } = decide(read(world, 'abandon'), checks);
  return actions
    .flatMap((action) => pendingFor(action, world))
    .reduce(perform, world)
    .groups.some(isMarked);
}

function perform(world: World, action: Pending): World {
  switch (action.do) {
    case 'halt':
      return ending(withRun(world, { pending: [] }), 'halted');
    case 'begin':
    case 'finish': {
      const [, step] = action.step.split('/');
      const state = action.do === 'begin' ? 'begun' : 'finished';
      return step ? withGroup(world, groupOf(world, action.step), { [step]: state }) : world;
    }
    case 'write': {
      const specs = world.specs.with(
        Number(action.step.at(-1)),
        world.scenario.isMerged ? 'awaited' : 'written',
      );
      return { ...world, specs };
    }
    case 'mark': {
      const marks = Object.fromEntries(action.marks.map((mark) => [mark, true]));
      const machine = machineNamed(world, action.machine);
      // A brake that is set after the deletion may have come too late.
      const wasBraked = machine?.wasBraked || (marks.brake && machine && !isDeleting(machine));
      return withMachine(world, action.machine, { ...marks, isInherited: false, wasBraked });
    }
    case 'unmark':
      return withMachine(world, action.machine, {
        ...Object.fromEntries(action.marks.map((mark) => [mark, false])),
        isInherited: false,
      });
    case 'let-go': {
      const group = groupOf(world, action.machine);
      const isTaken = Boolean(
        world.scenario.hasAfterHost && action.step && !machineNamed(world, action.machine)?.wasLetGo,
      );
      const canary =
        group.canary ?? (action.step?.endsWith('/step') && group.plan.rolls ? 'awaited' : undefined);
      return withGroup(
        withMachine(world, action.machine, { brake: false, isInherited: false, wasLetGo: true }),
        group,
        {
          canary,
          unfollowed: group.unfollowed + Number(isTaken),
          lastRack: machineNamed(world, action.machine)?.rack,
        },
      );
    }
    case 'delete': {
      const machine = machineNamed(world, action.machine);
      return machine && !isDeleting(machine) ? withDeleted(world, machine.id, 'refit') : world;
    }
    case 'owe':
      return withMachine(world, action.machine, { isOwed: true });
    case 'pair':
      return withMachine(world, action.machine, { replaces: 'recorded' });
    case 'settle': {
      const group = groupOf(world, action.machine);
      const isPresent = machineNamed(world, action.machine) !== undefined;
      const paired = group.machines.find(({ replaces }) => replaces === 'recorded');
      const change = {
        debts: Math.max(0, group.debts - Number(!isPresent)),
        unfollowed: Math.max(0, group.unfollowed - 1),
      };
      const marked = isPresent
        ? withMachine(world, action.machine, { isOwed: false })
        : withMachine(world, paired?.id ?? action.machine, { replaces: 'settled' });
      return withGroup(marked, group, change);
    }
    case 'skip-cleanup':
      return withMachine(world, action.machine, { hooked: false });
    case 'scale': {
      const group = groupOf(world, action.set);
      const [, template] = action.set.split('/');
      // The write names the version that was read, so a conflict ends the turn.
      if (group.sets[template] !== action.read) return withRun(world, { pending: [] });
      return withGroup(world, group, { sets: { ...group.sets, [template]: action.replicas } });
    }
    case 'steer': {
      const group = groupOf(world, action.group);
      const shrinks = action.size < (group.steered ?? 0);
      // That write names the version that was read, which changes as Machines come and go.
      if (shrinks && `${group.machines.map(({ id }) => id)}` !== action.read)
        return withRun(world, { pending: [] });
      const chosen = shrinks && group.machines.find(({ leaving }) => leaving);
      const steered = withGroup(world, group, { steered: action.size, hold: 'none', wasReleased: true });
      return chosen ? withMachine(steered, chosen.id, { wasLetGo: true }) : steered;
    }
    case 'unsteer':
      return withGroup(world, groupOf(world, action.group), { steered: undefined });
    case 'hold':
    case 'hold-for-edit':
    case 'adopt':
      return withGroup(world, groupOf(world, action.group), { hold: 'own' });
    case 'seal': {
      const group = groupOf(world, action.group);
      const isBegun = action.step !== undefined;
      return withGroup(world, group, {
        seal: action.read as Group['seal'],
        isSealedAsBegun: isBegun,
        // The seal now says all that the journal does, so states that differ only in that are one.
        step: isBegun && group.step === 'begun' ? undefined : group.step,
        wasReleased: group.wasReleased || (isBegun && group.hold === 'none'),
      });
    }
    case 'unseal':
      return withGroup(world, groupOf(world, action.group), { seal: undefined, isSealedAsBegun: false });
    case 'release': {
      const group = groupOf(world, action.group);
      const isUnbraked = world.scenario.hasAfterHost && group.plan.kind === 'InPlace';
      return withGroup(world, group, {
        hold: group.hold === 'foreign' ? 'foreign' : 'none',
        wasReleased: group.wasReleased || group.isRendered,
        unfollowed:
          isUnbraked && group.isRendered && !group.wasReleased ? group.machines.length : group.unfollowed,
      });
    }
    case 'unpause':
    case 'wake':
      return world;
  }
}

function describe(action: Pending): string {
  if (action.do === 'mark' || action.do === 'unmark')
    return `${action.do} ${action.machine} (${action.marks.join(', ')})`;
  if (action.do === 'steer') return `steer ${action.group} to ${action.size}`;
  if (action.do === 'scale') return `scale ${action.set} to ${action.replicas}`;
  const { machine, group, step, round } = action as Record<string, string>;
  return `${action.do} ${machine ?? group ?? step ?? round}`;
}
