// What can go wrong, and what the runbook lets an operator do about it.

import type { Checks } from '../../../src/rollout/checks.js';
import type { Question, Request } from '../../../src/rollout/state.js';
import { controllerMoves } from './controllers.js';
import { needsRepair } from './invariants.js';
import { isComplete } from './reading.js';
import { ending, settle, start, step } from './run.js';
import {
  changedGroup,
  type Group,
  hasFailed,
  hasNode,
  isControlPlane,
  isDeleting,
  type Machine,
  type Move,
  type World,
  withDeleted,
  withGroup,
  withMachine,
  withRun,
} from './world.js';

type Context = { checks: Checks; controllers: Move[]; own?: Move };
type Fault = (world: World, context: Context) => Move[];

const isPacing = ({ run }: World) => run !== undefined && run.ending === undefined;
const hasWorkLeft = ({ plan, step }: Group) => plan.kind !== undefined && step !== 'finished';

/** A signal overtakes the first pending action that would start something, and all after it. */
function signalled(world: World, request: Request): World {
  const pending = world.run?.pending ?? [];
  const first = pending.findIndex((action) => ['begin', 'let-go', 'delete'].includes(action.do));
  return withRun(world, { request, pending: first < 0 ? pending : pending.slice(0, first) });
}

/** These befall refit, and leave the clusters sound. */
const MISHAPS = {
  crash: (world) =>
    world.run
      ? [{ says: 'refit is killed', world: { ...world, run: undefined, outcome: 'crashed', window: 'open' } }]
      : [],

  ctrlC: (world) =>
    isPacing(world) && world.run?.request !== 'stop'
      ? [settle({ says: 'the operator presses Ctrl-C', world: signalled(world, 'stop') })]
      : [],

  sigterm: (world) =>
    isPacing(world)
      ? [settle({ says: 'refit gets SIGTERM', world: ending(signalled(world, 'leave'), 'interrupted') })]
      : [],

  window: (world) =>
    (isPacing(world) && world.window === 'open' ? (['closing', 'closed'] as const) : []).map((window) => ({
      says: `the window is ${window}`,
      world: { ...world, window },
    })),

  /** Groups and Machines are listed apart, so one list can be two of the controllers' moves behind the other. */
  staleRead(world, { checks, controllers }) {
    if (!world.run || world.run.pending.length > 0) return [];
    const isPlain = (move: Move) => !move.breaks && move.world.specs === world.specs;
    const mixed = (groups: World, machines: World) =>
      groups.groups.map((group, index) => ({ ...group, machines: machines.groups[index].machines }));
    return controllers.filter(isPlain).flatMap((first) =>
      controllerMoves(first.world)
        .filter(isPlain)
        .flatMap(({ says, world: after }) =>
          Object.entries({ groups: mixed(world, after), Machines: mixed(after, world) }).map(
            ([stale, groups]) => {
              const move = step(after, checks, { ...after, groups });
              return {
                ...move,
                says: `${first.says}; ${says}; with its list of ${stale} from before that, ${move.says}`,
              };
            },
          ),
        ),
    );
  },
} satisfies Record<string, Fault>;

function toMachines(
  applies: (machine: Machine, group: Group) => unknown,
  move: (world: World, machine: Machine) => Move,
): Fault {
  return (world) =>
    world.groups.flatMap((group) =>
      group.machines.filter((machine) => applies(machine, group)).map((machine) => move(world, machine)),
    );
}

/** To the worker groups that have yet to roll. */
function toGroups(
  applies: (group: Group) => unknown,
  words: string,
  change: (group: Group) => Partial<Group>,
): Fault {
  return (world) =>
    world.groups
      .filter((group) => group.plan.rolls && !isControlPlane(group) && hasWorkLeft(group) && applies(group))
      .map((group) => ({
        says: `${words} ${group.plan.name}`,
        world: withGroup(world, group, change(group)),
      }));
}

const isUp = ({ node, isDown }: Machine) => node === 'healthy' && !isDown;

const nodeBecomes = (node: Machine['node'], words: string) =>
  toMachines(isUp, (world, { id }) => ({
    says: `the Node of ${id} ${words}`,
    world: withMachine(world, id, { node }),
  }));

/** A refusal shows only when refit asks, or when a host is to be powered off. So it need start no sooner. */
function refusal(refuses: Question, words: string): Fault {
  return (world, context) =>
    toMachines(
      ({ id, isDown, deletedBy }) =>
        context.own?.asked?.includes(`${refuses} ${id}`) || (refuses === 'server' && isDown && deletedBy),
      (_, { id }) => ({ says: `${words} ${id}`, world: withMachine(world, id, { refuses }) }),
    )(world, context);
}

/** These befall the clusters. */
const TROUBLES = {
  failedNode: nodeBecomes('unhealthy', 'fails'),
  silentNode: nodeBecomes('unknown', 'stops reporting'),
  deadBmc: refusal('server', 'the BMC dies on'),
  refusingGate: refusal('gate', 'the gate starts to refuse'),

  refusingAfterHost: (world, { own }) =>
    world.groups
      .filter(({ plan }) => own?.asked?.some((each) => each.startsWith(`afterHost ${plan.name}`)))
      .map((group) => ({
        says: `the after-host command starts to refuse in ${group.plan.name}`,
        world: withGroup(world, group, { refusesAfterHost: true }),
      })),

  outsideDeletion: toMachines(
    (machine) => !isDeleting(machine) && !machine.isDown,
    (world, { id, node, shield }) => {
      const lost = node === 'none' && shield ? (world.run?.lost ?? 0) + 1 : world.run?.lost;
      return { says: `somebody deletes ${id}`, world: withRun(withDeleted(world, id, 'somebody'), { lost }) };
    },
  ),

  handEdit: (world) =>
    world.groups
      .filter(
        (group) =>
          group.isRendered &&
          !isComplete(group) &&
          hasWorkLeft(group) &&
          group.template !== 'edited' &&
          group.plan.rolls,
      )
      .map((group) => ({
        says: `somebody edits the template of ${group.plan.name}`,
        world: withGroup(world, group, { template: 'edited' }),
      })),

  hiddenEdit: toGroups(
    ({ hold, seal, wasReleased }) => hold === 'own' && !seal && !wasReleased,
    'somebody edits the failure domain of',
    () => ({ template: 'edited', hasHiddenEdit: true }),
  ),

  /** The worst case: it comes before the seal, which would otherwise show it. */
  strategyEdit: toGroups(
    ({ seal }) => !seal,
    'somebody raises the maxUnavailable of',
    () => ({ isLoosened: true }),
  ),

  autoscaler: toGroups(
    (group) => group.plan.autoscaled && group.isRendered && !isComplete(group),
    'the autoscaler takes one node from',
    ({ replicas }) => ({ replicas: replicas - 1 }),
  ),

  foreignPause: (world) =>
    world.groups
      .filter((group) => hasWorkLeft(group) && group.hold === 'none' && !isControlPlane(group))
      .filter(
        ({ plan }) => !world.run?.pending.some((action) => 'group' in action && action.group === plan.name),
      )
      .map((group) => ({
        says: `somebody pauses ${group.plan.name}`,
        world: withGroup(world, group, { hold: 'foreign', wasPaused: true }),
      })),

  newSpare: (world) =>
    world.hasNewSpare
      ? []
      : [
          {
            says: 'somebody registers a server with a matching label',
            world: { ...world, hasNewSpare: true, unlistedSpares: world.unlistedSpares + 1 },
          },
        ],
} satisfies Record<string, Fault>;

const FAULTS: Record<FaultName, Fault> = { ...MISHAPS, ...TROUBLES };

export type FaultName = keyof typeof MISHAPS | keyof typeof TROUBLES;

export function faultMoves(world: World, context: Context): Move[] {
  if (world.faultsLeft === 0) return lostJournal(world);
  const moves = world.scenario.faults.flatMap((name) =>
    FAULTS[name](world, context).map((move) => {
      const isTroubled = world.isTroubled || name in TROUBLES;
      return {
        ...move,
        isFault: true,
        world: { ...move.world, faultsLeft: world.faultsLeft - 1, isTroubled },
      };
    }),
  );
  return [...moves, ...lostJournal(world)];
}

/** It can go whenever no run is there to save it again, and does not count towards the limit on faults. */
function lostJournal(world: World): Move[] {
  if (world.run || !world.groups.some(({ step, discard }) => step ?? discard)) return [];
  const groups = world.groups.map((group) => changedGroup(group, { step: undefined, discard: undefined }));
  return [{ says: 'the journal is lost', isFault: true, world: { ...world, groups } }];
}

/** The commands and the runbook's steps. */
export function operatorMoves(world: World): Move[] {
  const moves: Move[] = [];
  const machines = world.groups.flatMap((group) => group.machines);
  for (const { id, refuses } of machines)
    if (refuses)
      moves.push({
        says: `the ${refuses} check would pass again for ${id}`,
        world: withMachine(world, id, { refuses: undefined }),
      });
  for (const group of world.groups.filter(({ refusesAfterHost }) => refusesAfterHost))
    moves.push({
      says: `the after-host command would pass again in ${group.plan.name}`,
      world: withGroup(world, group, { refusesAfterHost: false }),
    });
  if (world.run) return moves;

  moves.push({ says: 'the operator runs apply', world: start(world, 'run') });
  if (world.outcome !== 'parked') moves.push({ says: 'the operator runs park', world: start(world, 'park') });
  if (world.outcome !== 'halted') return moves;
  for (const machine of machines) {
    const { id, node } = machine;
    if (hasFailed(machine) && node !== 'starting' && !isDeleting(machine))
      moves.push({
        says: `the operator deletes the failed ${id}`,
        world: withDeleted(world, id, 'somebody'),
      });
  }
  for (const group of world.groups) {
    // No deletion helps a control plane that would lose its quorum by it.
    for (const { id } of needsRepair(group) ? group.machines.filter(hasFailed).filter(hasNode) : [])
      moves.push({
        says: `the operator repairs the Node of ${id}`,
        world: withMachine(world, id, { node: 'healthy', condemned: false }),
      });
    if (group.hold === 'foreign')
      moves.push({
        says: `the pause of ${group.plan.name} is lifted`,
        world: withGroup(world, group, { hold: 'none' }),
      });
  }
  if (world.hasNewSpare && world.unlistedSpares > 0)
    moves.push({
      says: 'the operator takes the label off the new server',
      world: { ...world, hasNewSpare: false, unlistedSpares: world.unlistedSpares - 1 },
    });
  return moves;
}
