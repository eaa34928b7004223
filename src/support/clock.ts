import { setTimeout } from 'node:timers/promises';

/** Time in milliseconds since the epoch. A rehearsal supplies one whose `sleep` runs the simulator. */
export interface Clock {
  now(): number;
  sleep(milliseconds: number): Promise<void>;
}

export const systemClock: Clock = { now: Date.now, sleep: (milliseconds) => setTimeout(milliseconds) };
