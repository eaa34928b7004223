import type { Clock } from '../support/clock.js';

interface Streak {
  since: number;
  firstTurn: number;
  lastTurn: number;
}

const SEVERAL = 3;

/**
 * Tracks how long conditions have held. One reading can mislead, since controllers write status in several steps and
 * two lists are never read at the same instant.
 */
export class Readings {
  readonly #clock: Clock;
  readonly #streaks = new Map<string, Streak>();
  #turn = 0;

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  get turn(): number {
    return this.#turn;
  }

  nextTurn(): void {
    for (const [key, { lastTurn }] of this.#streaks) if (lastTurn < this.#turn) this.#streaks.delete(key);
    this.#turn += 1;
  }

  /** Whether this has held for several turns in a row, and for at least that many milliseconds. */
  stableFor(key: string, holds: boolean, atLeast = 0): boolean {
    if (!holds) {
      this.#streaks.delete(key);
      return false;
    }
    const streak = this.#streaks.get(key) ?? { since: this.#clock.now(), firstTurn: this.#turn, lastTurn: 0 };
    streak.lastTurn = this.#turn;
    this.#streaks.set(key, streak);
    return this.#turn - streak.firstTurn + 1 >= SEVERAL && this.#clock.now() - streak.since >= atLeast;
  }
}
