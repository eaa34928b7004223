import { setTimeout } from 'node:timers/promises';
import type { ApplyEvent } from '../applier/events.js';
import { formatDuration, SECOND } from '../support/duration.js';
import { messageOf } from '../support/errors.js';
import { count } from '../support/words.js';
import type { Notifier, RunOptions } from './options.js';

const TIME_FOR_ONE = 30 * SECOND;
/** After the run: for the events that are still waiting, and then again for the last one alone. */
const TIME_AT_THE_END = 5 * SECOND;
const MOST_WAITING = 1000;

/** Hands events to a notifier one at a time and in order, without ever making the sender wait. */
class Outbox {
  readonly #notify: Notifier;
  readonly #warn: (message: string) => void;
  readonly #waiting: ApplyEvent[] = [];
  #sending: Promise<void> | undefined;
  #current: AbortController | undefined;
  #lost = 0;
  #hasWarned = false;

  constructor(notify: Notifier, warn: (message: string) => void) {
    this.#notify = notify;
    this.#warn = warn;
  }

  add(event: ApplyEvent): void {
    if (this.#waiting.push(event) > MOST_WAITING) this.#drop(1);
    this.#sending ??= this.#sendAll();
  }

  /** The last event says how the run ended, so it is sent even if those before it cannot be. */
  async close(): Promise<void> {
    for (const kept of [1, 0]) {
      if (await this.#isEmptyInTime()) break;
      const isLastUnderWay = this.#waiting.length === 0;
      this.#drop(this.#waiting.length - kept);
      if (kept === 0 || !isLastUnderWay) this.#current?.abort(new Error('it was still busy after the run'));
    }
    await this.#sending;
    if (this.#lost > 0) this.#warn(`The notifier missed ${count(this.#lost, 'event')}.`);
  }

  async #isEmptyInTime(): Promise<boolean> {
    const waiting = new AbortController();
    await Promise.race([this.#sending, setTimeout(TIME_AT_THE_END, undefined, waiting)]);
    waiting.abort();
    return this.#sending === undefined;
  }

  #drop(oldest: number): void {
    this.#lost += this.#waiting.splice(0, oldest).length;
  }

  async #sendAll(): Promise<void> {
    for (let event = this.#waiting.shift(); event; event = this.#waiting.shift()) await this.#send(event);
    this.#sending = undefined;
  }

  async #send(event: ApplyEvent): Promise<void> {
    const current = new AbortController();
    this.#current = current;
    // A function that the library was given may ignore its signal, so the wait ends either way.
    const overdue = setTimeout(TIME_FOR_ONE, undefined, current).then(
      () => Promise.reject(new Error(`it took more than ${formatDuration(TIME_FOR_ONE)}`)),
      () => Promise.reject(current.signal.reason),
    );
    try {
      await Promise.race([overdue, (async () => this.#notify(event, current.signal))()]);
    } catch (error) {
      this.#lost++;
      if (!this.#hasWarned) this.#warn(`The notifier failed on ${event.type}: ${messageOf(error)}`);
      this.#hasWarned = true;
    } finally {
      current.abort();
    }
  }
}

type Listeners = Pick<RunOptions, 'onEvent' | 'notify'> & { onWarning?: (message: string) => void };

/** Runs with the events going to the notifier too. It is waited for only afterwards, when the lock is free. */
export async function notifying<Result>(
  { onEvent, notify, onWarning = () => {} }: Listeners,
  run: (onEvent: RunOptions['onEvent']) => Promise<Result>,
): Promise<Result> {
  if (!notify) return run(onEvent);
  const outbox = new Outbox(notify, onWarning);
  try {
    return await run((event) => {
      onEvent?.(event);
      outbox.add(event);
    });
  } finally {
    await outbox.close();
  }
}
