import type { Step } from '../plan/step.js';
import type { PacedRun } from './run.js';

interface Report {
  message: string;
  done?: number;
  total?: number;
}

/** Tells listeners and the journal what has changed since the turn before. */
export class Reporter {
  readonly #run: PacedRun;
  readonly #started = new Set<string>();
  readonly #reports = new Map<string, Report>();
  #minutesLeft: number | undefined;
  #isOutage = false;

  constructor(run: PacedRun) {
    this.#run = run;
  }

  start({ id }: Step): void {
    if (this.#started.has(id)) return;
    this.#started.add(id);
    this.#reports.delete(id);
    this.#run.journal.stamp(id, 'startedAt');
    this.#run.emit({ type: 'step-started', step: id });
  }

  finish(step: Step): void {
    this.start(step);
    this.#run.journal.stamp(step.id, 'finishedAt');
    this.#run.emit({ type: 'step-done', step: step.id, already: false });
  }

  report({ id }: Step, { message, done, total }: Report): void {
    const last = this.#reports.get(id);
    if (last?.message === message && last.done === done) return;
    this.#reports.set(id, { message, done });
    this.#run.emit({ type: 'step-progress', step: id, message, done, total });
  }

  estimate(minutesLeft: number): void {
    if (minutesLeft === this.#minutesLeft) return;
    this.#minutesLeft = minutesLeft;
    this.#run.emit({ type: 'estimate', minutesLeft });
  }

  outage(message: string): void {
    if (this.#isOutage) return;
    this.#isOutage = true;
    this.#run.emit({ type: 'notice', severity: 'warning', message: `${message} Trying again.` });
  }

  contact(): void {
    if (!this.#isOutage) return;
    this.#isOutage = false;
    this.#run.emit({ type: 'notice', severity: 'info', message: 'The API server answers again.' });
  }
}
