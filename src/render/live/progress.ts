import type { ApplyEvent, HostPhase } from '../../applier/events.js';
import { sum } from '../../support/collections.js';
import type { PlanData } from '../view/view.js';

export interface RunningStep {
  id: string;
  message?: string;
  done?: number;
  total?: number;
  /** The hosts that are provisioning, joining or draining, and when each entered that phase. */
  hosts: Map<string, { phase: HostPhase; since: number }>;
}

/** The state of a run, built from its events. Times come from the events, so in a rehearsal they are simulated. */
export class RunProgress {
  readonly running = new Map<string, RunningStep>();
  readonly finished = new Set<string>();
  simulated = false;
  deadline?: number;
  minutesLeft: number;
  startedAt = 0;
  now = 0;
  readonly #minutes: Map<string, number>;

  constructor({ forecast, steps }: PlanData) {
    this.minutesLeft = forecast.minutes;
    const lengths = new Map(forecast.timeline.map(({ step, start, end }) => [step, end - start]));
    this.#minutes = new Map(steps.map(({ id }) => [id, Math.max(1, lengths.get(id) ?? 0)]));
  }

  /** From 0 to 1. Each step is weighted by its forecast duration. */
  get fractionDone(): number {
    const weight = (id: string) => this.#minutes.get(id) ?? 0;
    const partly = [...this.running.values()].map(({ id, done = 0, total }) =>
      total ? (weight(id) * done) / total : 0,
    );
    return Math.min(
      1,
      sum([...[...this.finished].map(weight), ...partly]) / Math.max(1, sum([...this.#minutes.values()])),
    );
  }

  update(event: ApplyEvent): void {
    // The CLI dates its own notices by the real clock, which would disturb a rehearsal's simulated time.
    if (event.type === 'notice') return;
    this.now = Date.parse(event.at);
    this.startedAt ||= this.now;
    switch (event.type) {
      case 'run-started':
        this.simulated = event.simulated;
        this.deadline = event.deadline ? Date.parse(event.deadline) : undefined;
        break;
      case 'step-started':
        this.#step(event.step);
        break;
      case 'step-progress':
        Object.assign(this.#step(event.step), {
          message: event.message,
          done: event.done,
          total: event.total,
        });
        break;
      case 'step-done':
        this.running.delete(event.step);
        this.finished.add(event.step);
        break;
      case 'host':
        this.#move(event.step, event.host, event.phase);
        break;
      case 'estimate':
        this.minutesLeft = event.minutesLeft;
        break;
    }
  }

  /** `released` removes only a draining host, because a new Machine may already have claimed it. */
  #move(step: string, host: string, phase: HostPhase): void {
    const { hosts } = this.#step(step);
    if (phase === 'ready' || (phase === 'released' && hosts.get(host)?.phase === 'draining'))
      hosts.delete(host);
    else if (phase !== 'braked' && phase !== 'released') hosts.set(host, { phase, since: this.now });
  }

  #step(id: string): RunningStep {
    const step = this.running.get(id) ?? { id, hosts: new Map() };
    if (!this.finished.has(id)) this.running.set(id, step);
    return step;
  }
}
