import { setTimeout } from 'node:timers/promises';

/** Time in milliseconds since the epoch. A rehearsal supplies one whose `sleep` runs the simulator. */
export interface Clock {
  now(): number;
  /**
   * A poller passes `wakeAt` if, until then, only a change to the cluster can give it work. A simulation then sleeps
   * over the polls that would find none.
   */
  sleep(milliseconds: number, wakeAt?: number): Promise<void>;
  /** Repeats an action beside other work, until the function that it returns is called. Virtual time cannot. */
  every?(milliseconds: number, action: () => void): () => void;
}

export const systemClock: Clock = {
  now: Date.now,
  sleep: (milliseconds) => setTimeout(milliseconds),
  every(milliseconds, action) {
    const timer = setInterval(action, milliseconds).unref();
    return () => clearInterval(timer);
  },
};
