// One state of the search: the clusters as they really are, the journal, and the run if there is one. It is never
// changed in place, so states share what a move leaves alone.

import type { Action, MachineMark, Memory, Question, Request } from '../../../src/rollout/state.js';
import { compareText } from '../../../src/support/collections.js';
import type { GroupPlan, Scenario } from './scenarios.js';

/** A machine template: the one in use, the plan's, a bad one that an earlier plan left, or one written by hand. */
export type Template = 'old' | 'planned' | 'bad' | 'edited';

export interface Machine extends Partial<Record<MachineMark, boolean>> {
  id: string;
  /** For a worker, this also names its MachineSet. */
  template: Template;
  /** Whether its host is in `mayWipe`. */
  host: 'none' | 'listed' | 'unlisted';
  /** A `starting` Node has registered and is not ready yet. */
  node: 'none' | 'starting' | 'healthy' | 'unhealthy' | 'unknown';
  /** A health check has asked for it to be replaced. */
  condemned?: boolean;
  deletedBy?: 'its controller' | 'a health check' | 'refit' | 'somebody';
  /** In a control plane, how many of the deleting Machines were deleted before it. */
  deletedAt?: number;
  /** Its Node is being drained, or upgraded in place. */
  isDown?: boolean;
  /** It has the hook that removes its etcd member. */
  hooked?: boolean;
  /** Its brake is an earlier plan's. */
  isInherited?: boolean;
  /** The check that does not pass for it. */
  refuses?: Question;
  /** The plan takes it out by name. */
  isNamed?: boolean;
  rack?: string;
  /** The after-host command is owed for it. Once it has gone, its group counts that. */
  isOwed?: boolean;
  /** It is marked as a replacement, for a debt that is still recorded or is not. */
  replaces?: 'recorded' | 'settled';
  /** For the invariants: refit has been able to brake it, and has since let it go. */
  wasBraked?: boolean;
  wasLetGo?: boolean;
  /** All of the above but its name, in a few letters. */
  code: string;
}

export interface Group {
  plan: GroupPlan;
  replicas: number;
  template: Template;
  /** Its manager has given it the plan's spec. */
  isRendered?: boolean;
  /** What each MachineSet asks for, oldest first. A control plane has none. */
  sets: Partial<Record<Template, number>>;
  /** The template of the only MachineSet that replaces failed Machines. */
  newest: Template;
  isRemediating?: boolean;
  /** The size that refit has set, with the strategy that replaces nothing. */
  steered?: number;
  /** It was edited before its seal, in a field that the plan does not predict. */
  hasHiddenEdit?: boolean;
  /** Somebody has edited its strategy to let all its Machines go at once. */
  isLoosened?: boolean;
  hold: 'none' | 'own' | 'inherited' | 'foreign';
  /** The template that refit has recorded on it, and whether it has recorded that the step began. */
  seal?: Template;
  isSealedAsBegun?: boolean;
  /** What the journal says of its steps. */
  discard?: 'begun' | 'finished';
  step?: 'begun' | 'finished';
  /** For the invariants: refit has released it for its step, and how far its first replacement has come. */
  wasReleased?: boolean;
  canary?: 'awaited' | 'passed';
  /** For the invariants: somebody else has paused it, so refit could not hold it. */
  wasPaused?: boolean;
  /** For the invariants: the rack of the Machine that was last let go. */
  lastRack?: string;
  /** The recorded debts for Machines that have gone. */
  debts: number;
  refusesAfterHost?: boolean;
  /** For the invariants: the hosts that the plan has taken, and for which the after-host command has not passed. */
  unfollowed: number;
  /** A control plane's come oldest first. */
  machines: Machine[];
  code: string;
}

/** An action that has been decided, with what it will write or requires that was read with it. */
export type Pending =
  | (Exclude<Action, { do: 'ask' | 'report' | 'notice' | 'clear' }> & { read?: string | number })
  | { do: 'unseal'; group: string };

export type Outcome = 'done' | 'parked' | 'halted' | 'interrupted' | 'crashed';

export interface Run {
  request: Request;
  memory: Memory;
  pending: Pending[];
  /** For how many readings every step has been waiting for another window. */
  idle?: number;
  /** Once it is ending: how, and what it has yet to decide on the way out. */
  ending?: { outcome: Outcome; requests: Request[] };
  /** For the invariants: the checks that hosts without brakes have passed, and how many new Machines it saw go. */
  passed?: string[];
  lost?: number;
}

export interface World {
  scenario: Scenario;
  groups: Group[];
  /** By cluster. A write is `awaited` while a merge may land. */
  specs: ('unwritten' | 'awaited' | 'written')[];
  listedSpares: number;
  unlistedSpares: number;
  /** Somebody has registered a server since the plan was made. */
  hasNewSpare?: boolean;
  /** A closing window has time for a drain, and not for a whole host. */
  window: 'open' | 'closing' | 'closed';
  run?: Run;
  /** How the last run ended, while there is none. */
  outcome?: Outcome;
  faultsLeft: number;
  /** Something has happened to the clusters, and not only to refit. */
  isTroubled?: boolean;
}

export interface Move {
  /** What happens, in words. */
  says: string;
  world: World;
  /** The invariant that it breaks. */
  breaks?: string;
  /** The questions that a reading asked and saw pass, as `gate web-1`. */
  asked?: string[];
  /** The end must be reachable without these. */
  isFault?: boolean;
}

export const isControlPlane = ({ plan }: Group) => plan.role === 'control-plane';
export const isDeleting = (machine: Machine) => machine.deletedBy !== undefined;
export const hasNode = ({ node }: Machine) => node !== 'none';
export const hasFailed = (machine: Machine) =>
  machine.condemned === true || (hasNode(machine) && machine.node !== 'healthy');
export const serves = (machine: Machine) =>
  machine.node === 'healthy' && !machine.isDown && !machine.wasLetGo;
export const isAtBrake = (machine: Machine) =>
  isDeleting(machine) && hasNode(machine) && machine.brake === true;
/** An `InPlace` group keeps its one MachineSet. */
export const setOf = ({ template }: Machine, { plan, newest }: Group) =>
  plan.kind === 'InPlace' ? newest : template;
export const countOf = <Each>(all: readonly Each[], holds: (each: Each) => unknown) =>
  all.filter(holds).length;

export const groupsOf = ({ groups }: World, cluster: number) =>
  groups.filter(({ plan }) => plan.cluster === cluster);

/** The group `web`, given its own id, a Machine's (`web-3`), a MachineSet's (`web/old`) or a step's (`web/step`). */
export function groupOf({ groups }: World, id: string): Group {
  const group = groups.find(({ plan }) => id.startsWith(plan.name));
  if (!group) throw new Error(`${id} is in no group.`);
  return group;
}

export function machineNamed(world: World, id: string): Machine | undefined {
  return groupOf(world, id).machines.find((machine) => machine.id === id);
}

export function withGroup(world: World, { plan }: Group, change: Partial<Group>): World {
  return {
    ...world,
    groups: world.groups.map((group) => (group.plan === plan ? changedGroup(group, change) : group)),
  };
}

export function withMachine(world: World, id: string, change: Partial<Machine>): World {
  const group = groupOf(world, id);
  const machines = group.machines.map((machine) => (machine.id === id ? changed(machine, change) : machine));
  return withGroup(world, group, { machines });
}

export function withDeleted(world: World, id: string, deletedBy: Machine['deletedBy']): World {
  const group = groupOf(world, id);
  const deletedAt = isControlPlane(group) ? countOf(group.machines, isDeleting) : undefined;
  return withMachine(world, id, { deletedBy, deletedAt });
}

export function newRun(request: Request): Run {
  return {
    request,
    memory: {},
    pending: [],
    idle: undefined,
    ending: undefined,
    passed: undefined,
    lost: undefined,
  };
}

export function withRun(world: World, change: Partial<Run>): World {
  return { ...world, run: world.run && { ...world.run, ...change } };
}

/** Every Machine and group starts from a blank, so that each field has its place in the code. */
export const BLANK_MACHINE: Machine = {
  id: '',
  template: 'old',
  host: 'none',
  node: 'none',
  condemned: false,
  deletedBy: undefined,
  deletedAt: undefined,
  isDown: false,
  hooked: false,
  brake: false,
  shield: false,
  leaving: false,
  original: false,
  isInherited: false,
  refuses: undefined,
  isNamed: false,
  rack: undefined,
  isOwed: false,
  replaces: undefined,
  wasBraked: false,
  wasLetGo: false,
  code: '',
};

export const BLANK_GROUP: Omit<Group, 'plan'> = {
  replicas: 0,
  template: 'old',
  isRendered: false,
  sets: {},
  newest: 'old',
  isRemediating: false,
  steered: undefined,
  hasHiddenEdit: false,
  isLoosened: false,
  hold: 'none',
  seal: undefined,
  isSealedAsBegun: false,
  discard: undefined,
  step: undefined,
  wasReleased: false,
  canary: undefined,
  wasPaused: false,
  lastRack: undefined,
  debts: 0,
  refusesAfterHost: false,
  unfollowed: 0,
  machines: [],
  code: '',
};

const letters = new Map<unknown, number>([
  [undefined, 0],
  [false, 0],
]);

/** A letter for each distinct value, which keeps the keys of states short. */
function letterOf(value: unknown): number {
  const known = letters.get(value);
  if (known !== undefined) return known;
  letters.set(value, letters.size);
  return letters.size - 1;
}

const spell = (values: unknown[]) => String.fromCharCode(...values.map(letterOf));

/** A copy with its code brought up to date. */
export function changed(machine: Machine, change: Partial<Machine>): Machine {
  const next = { ...machine, ...change };
  next.code = spell(Object.values(next).slice(1, -1));
  return next;
}

export function changedGroup(group: Group, change: Partial<Group>): Group {
  const next = { ...group, ...change };
  if (change.machines)
    next.debts += countOf(
      group.machines,
      ({ id, isOwed }) => isOwed && !next.machines.some((each) => each.id === id),
    );
  if (change.machines && !isControlPlane(group))
    next.machines = change.machines.toSorted((a, b) => compareText(a.code, b.code));
  const { plan: _, sets, machines, code, ...fields } = next;
  next.code = `${spell(Object.values(fields))}${Object.entries(sets)}${machines.map((machine) => machine.code)};`;
  return next;
}

const numbers = new Map<string, number>();

function numberOf(text: string): number {
  const known = numbers.get(text);
  if (known !== undefined) return known;
  numbers.set(text, numbers.size);
  return numbers.size - 1;
}

/** Machines are told apart by their state and not by name, so two worlds that differ only in names are one. */
export function keyOf(world: World): string {
  const {
    groups,
    run,
    specs,
    listedSpares,
    unlistedSpares,
    hasNewSpare,
    window,
    outcome,
    faultsLeft,
    isTroubled,
  } = world;
  const placeOf = (id: string) => {
    const { plan, machines } = groupOf(world, id);
    return plan.name + machines.findIndex((machine) => machine.id === id);
  };
  let key = spell([
    ...specs,
    listedSpares,
    unlistedSpares,
    hasNewSpare,
    window,
    outcome,
    faultsLeft,
    isTroubled,
  ]);
  for (const { code } of groups) key += ` ${numberOf(code)}`;
  return run ? `${key} ${numberOf(JSON.stringify(run).replace(/[a-z]+-\d+/g, placeOf))}` : key;
}
