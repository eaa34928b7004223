import type { Step } from '../plan/step.js';
import type { Wait } from './handler.js';
import { handlerOf } from './handlers/index.js';
import type { PacedRun } from './run.js';

interface Report {
  message: string;
  done?: number;
  total?: number;
  progress?: string;
}

/** Tells listeners and the journal what has changed, and notices when nothing has. */
export class Progress {
  readonly #run: PacedRun;
  readonly #started = new Set<string>();
  readonly #last = new Map<string, { report: Report; sign: string; since: number; seenAt: number }>();
  #anyProgressAt: number;
  #minutesLeft: number | undefined;
  #outageSince: number | undefined;

  constructor(run: PacedRun) {
    this.#run = run;
    this.#anyProgressAt = run.clock.now();
  }

  start({ id }: Step): void {
    if (this.#started.has(id)) return;
    this.#started.add(id);
    const now = this.#run.clock.now();
    this.#last.set(id, { report: { message: 'starting' }, sign: '', since: now, seenAt: now });
    this.#run.journal.stamp(id, 'startedAt');
    this.#run.emit({ type: 'step-started', step: id });
  }

  finish(step: Step): void {
    this.start(step);
    this.#anyProgressAt = this.#run.clock.now();
    this.#run.journal.stamp(step.id, 'finishedAt');
    this.#run.emit({ type: 'step-done', step: step.id, already: false });
  }

  report({ id }: Step, report: Report): void {
    const { message, done, total } = report;
    const last = this.#last.get(id);
    if (last?.report.message !== message || last.report.done !== done) {
      this.#run.emit({ type: 'step-progress', step: id, message, done, total });
    }
    // What a waiting step is told may change for ever without its getting anywhere.
    const sign = this.#run.running.has(id) ? (report.progress ?? `${message} ${done}`) : 'waiting';
    const since = last?.sign === sign ? last.since : this.#run.clock.now();
    this.#anyProgressAt = Math.max(this.#anyProgressAt, since);
    this.#last.set(id, { report, sign, since, seenAt: this.#run.clock.now() });
  }

  /** Ends each turn that reached the cluster. */
  estimate(minutesLeft: number): void {
    if (this.#outageSince !== undefined) {
      this.#outageSince = undefined;
      this.#run.emit({ type: 'notice', severity: 'info', message: 'The API server answers again.' });
    }
    if (minutesLeft === this.#minutesLeft) return;
    this.#minutesLeft = minutesLeft;
    this.#run.emit({ type: 'estimate', minutesLeft });
  }

  outage(message: string): void {
    if (this.#outageSince !== undefined) return;
    this.#outageSince = this.#run.clock.now();
    this.#run.emit({ type: 'notice', severity: 'warning', message: `${message} Trying again.` });
  }

  /** A step that waits for its turn has stalled only when all the others have. */
  hasStalled(step: Step, activity: string | Wait): boolean {
    const waitsFor = typeof activity === 'string' ? 'cluster' : activity.for;
    const last = this.#last.get(step.id);
    if (!last || activity === 'moved') return false;
    if (waitsFor !== 'cluster') last.since = Math.max(last.since, this.#anyProgressAt);
    const patience = handlerOf(step).patience?.(step, this.#run) ?? this.#run.hostTimeout;
    return (
      waitsFor !== 'window' &&
      this.idleTime(step) > (waitsFor === 'turn' ? 2 * this.#run.hostTimeout : patience)
    );
  }

  /** Up to its last reading: the time that its writes have taken since then was not idle. */
  idleTime({ id }: Step): number {
    const last = this.#last.get(id);
    return last ? last.seenAt - last.since : 0;
  }

  lastMessage({ id }: Step): string {
    return this.#last.get(id)?.report.message ?? '';
  }
}
