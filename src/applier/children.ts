import { setTimeout } from 'node:timers/promises';
import type { Run } from './handler.js';

/** Work that goes on beside the loop, such as helm and the gate. It must end before another run can have the lock. */
class Children {
  readonly #ending = new AbortController();
  /** With how long to wait for each. A function that the library was given may ignore its signal. */
  readonly #running = new Map<Promise<unknown>, number>();

  /** `grace`: the milliseconds that the work may take to end once its signal is aborted. */
  async start<Result>(grace: number, work: (signal: AbortSignal) => Promise<Result>): Promise<Result> {
    const running = work(this.#ending.signal);
    this.#running.set(running, grace);
    try {
      return await running;
    } finally {
      this.#running.delete(running);
    }
  }

  async end(): Promise<void> {
    this.#ending.abort();
    if (this.#running.size === 0) return;
    const waiting = new AbortController();
    const overdue = setTimeout(2 * Math.max(...this.#running.values()), undefined, waiting);
    await Promise.race([Promise.allSettled(this.#running.keys()), overdue]);
    waiting.abort();
    this.#running.clear();
  }
}

export function childrenOf(run: Run): Children {
  return run.once('children', () => new Children());
}
