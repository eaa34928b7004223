import { unique } from '../support/collections.js';
import type { Checks } from './checks.js';
import { type LiveGroup, withMotion } from './groups.js';
import type {
  Action,
  Answer,
  Decision,
  Machine,
  MachineMark,
  Memory,
  Notes,
  Question,
  RolloutState,
  Round,
  Task,
  TimerName,
  Wait,
} from './state.js';

type Ask = Extract<Action, { do: 'ask' }>;

/** One call of `decide`: the actions so far, and what they will have changed. The state itself is left as it is. */
export class Turn {
  readonly state: RolloutState;
  readonly checks: Checks;
  /** Those of all rounds, in the policy's order. */
  readonly groups: LiveGroup[];
  /** The rounds whose write has begun in this turn. */
  readonly opened = new Set<Round>();
  /** The groups that wait for spares, in order. */
  readonly queue: LiveGroup[] = [];
  readonly #groups: Map<Round, LiveGroup[]>;
  readonly #memory: Memory = {};
  readonly #actions: Action[] = [];
  readonly #asks: Ask[] = [];
  #wakeAt: number | undefined;

  constructor(state: RolloutState, checks: Checks) {
    this.state = state;
    this.checks = checks;
    this.#groups = new Map(
      state.rounds.map((round) => [round, round.groups.map((group) => withMotion(group, round))]),
    );
    this.groups = [...this.#groups.values()]
      .flat()
      .sort((a, b) => rankOf(a) - rankOf(b) || (a.task?.order ?? 0) - (b.task?.order ?? 0));
    // A timer runs only for as long as every turn renews it.
    for (const [id, { timers: _, ...notes }] of Object.entries(state.memory)) this.#memory[id] = notes;
  }

  get decision(): Decision {
    if (this.#asks.length > 0 && !this.hasHalted) return { actions: this.#asks, memory: this.state.memory };
    return { actions: this.#actions, memory: this.#memory, wakeAt: this.#wakeAt };
  }

  get hasHalted(): boolean {
    return this.#actions.at(-1)?.do === 'halt';
  }

  /** Nothing new is to be started: the operator has said so, or the window has closed. */
  get isStopping(): boolean {
    return this.state.request !== 'run' || !this.fits(0);
  }

  groupsOf(round: Round): LiveGroup[] {
    return this.#groups.get(round) ?? [];
  }

  /** Nothing follows a halt. */
  act(action: Action): void {
    if (!this.hasHalted) this.#actions.push(action);
  }

  mark(machine: Machine, wanted: readonly MachineMark[]): void {
    const marks = wanted.filter((mark) => machine.isInherited || !machine.marks.includes(mark));
    if (marks.length === 0) return;
    this.act({ do: 'mark', machine: machine.id, marks });
    Object.assign(machine, { marks: unique([...machine.marks, ...marks]), isInherited: false });
  }

  unmark(machine: Machine, unwanted: readonly MachineMark[]): void {
    const marks = unwanted.filter((mark) => machine.marks.includes(mark));
    if (marks.length === 0) return;
    this.act({ do: 'unmark', machine: machine.id, marks });
    machine.marks = machine.marks.filter((mark) => !marks.includes(mark));
  }

  /** Later checks in this turn count the Machine as draining. */
  letGo(machine: Machine, group: LiveGroup, task?: Task): void {
    this.act({ do: 'let-go', machine: machine.id, step: task?.step });
    group.braked = group.braked.filter((other) => other !== machine);
    group.draining.push(machine);
    group.serving.delete(machine);
  }

  ask(question: Question, machine: string, group: LiveGroup, task?: Task, replacement?: string): Answer {
    const key = `${question} ${group.id} ${machine}`;
    const answer = this.state.answers[key];
    if (answer) return answer;
    this.#asks.push({ do: 'ask', key, question, group: group.id, machine, step: task?.step, replacement });
    return { for: 'cluster', message: `checking ${key}`, undecided: true };
  }

  notes({ id }: { id: string }): Notes {
    this.#memory[id] ??= {};
    return this.#memory[id];
  }

  /**
   * Whether the condition has held for several readings in a row, and for `atLeast`. One reading can mislead, since
   * controllers write status in several steps, and two lists are never read at the same instant.
   */
  stableFor(
    of: { id: string },
    name: TimerName,
    holds: boolean,
    atLeast = 0,
    subject?: string | number,
  ): boolean {
    if (!holds) return false;
    const { now, readings: needed, memory } = this.state;
    const last = memory[of.id]?.timers?.[name];
    const { since, readings } = last && last.subject === subject ? last : { since: now, readings: 0 };
    const notes = this.notes(of);
    notes.timers = { ...notes.timers, [name]: { since, readings: Math.min(readings + 1, needed), subject } };
    const isStable = readings + 1 >= needed && now >= since + atLeast;
    if (!isStable) this.#wakeBy(readings + 1 < needed ? now : since + atLeast);
    return isStable;
  }

  fits(duration: number): boolean {
    const { now, deadline } = this.state;
    if (deadline === undefined) return true;
    if (now + duration <= deadline) this.#wakeBy(deadline - duration + 1);
    return now + duration <= deadline;
  }

  /** Something that no reading shows may have changed by the next turn. */
  wakeAtOnce(): void {
    this.#wakeBy(this.state.now);
  }

  #wakeBy(time: number): void {
    this.#wakeAt = Math.min(this.#wakeAt ?? time, time);
  }
}

/** Groups that the policy does not name come last. */
export const rankOf = ({ task }: LiveGroup) => task?.rank ?? Number.MAX_SAFE_INTEGER;

export const until = (message: string): Wait => ({ for: 'cluster', message });
export const NEXT_RUN: Wait = { for: 'window', message: 'left for the next run' };
