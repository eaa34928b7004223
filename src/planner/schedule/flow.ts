import { runsToItsEnd, timeToCarryOn, timeToStart } from '../../rollout/window.js';
import type { Pace } from './pace.js';

/** Whether work of this length, begun now, ends within the window. */
export type Fits = (seconds: number) => boolean;

/**
 * The machines of one step, as counts: what its controller builds and marks for deletion, and what apply lets go. It
 * follows `move` and `park` in `rollout/moves.ts`. `decide` itself needs every Machine, which is too slow for a plan.
 */
export class Flow {
  /** When each one ends, earliest first. */
  readonly #builds: number[] = [];
  readonly #drains: number[] = [];
  #built = 0;
  #marked = 0;
  #gone = 0;
  #isParking = false;
  #isHeld = false;

  constructor(private readonly pace: Pace) {}

  get isDone(): boolean {
    return this.#built === this.pace.arriving && this.hostsLeft === 0;
  }

  get nextEvent(): number {
    return Math.min(this.#builds[0] ?? Number.POSITIVE_INFINITY, this.#drains[0] ?? Number.POSITIVE_INFINITY);
  }

  /** Old hosts that are not yet released. */
  get hostsLeft(): number {
    return this.pace.leaving - this.#gone;
  }

  /** Hosts claimed, less hosts released. */
  get surplus(): number {
    return this.#started - this.#gone;
  }

  /** Hosts let go and not yet replaced. */
  get down(): number {
    return Math.max(this.#drains.length, this.#letGo - this.#ready);
  }

  /** The part of `maxHostsDown` that it keeps from the groups after it in `groupOrder`, even between two hosts. */
  get slotsKept(): number {
    const { window, arriving } = this.pace;
    if (!window || arriving === 0 || this.#isParking) return 0;
    return Math.min(this.hostsLeft, Math.max(1, window.maxUnavailable));
  }

  /** It starts, or resumes, only in a window that has this much left, since it could not be parked any sooner. */
  get commitment(): number {
    const { window } = this.pace;
    if (!window || window.kind === 'discard') return 0;
    return timeToStart({ ...window, hostsLeft: window.hostsLeft - this.#gone });
  }

  get #started(): number {
    return this.#built + this.#builds.length;
  }

  get #letGo(): number {
    return this.#gone + this.#drains.length;
  }

  /** The old hosts that have a healthy replacement, or need none. */
  get #ready(): number {
    return this.#built + Math.max(0, this.pace.leaving - this.pace.arriving);
  }

  /** A new window has begun. */
  resume(): void {
    this.#isParking = false;
    this.#isHeld = false;
  }

  settle(now: number): void {
    this.#built += takeEnded(this.#builds, now);
    this.#gone += takeEnded(this.#drains, now);
  }

  /** Starts what it may, with at most `room` more hosts down. */
  advance(now: number, room: number, fits: Fits): void {
    const { leaving, unavailable, surge, drain } = this.pace;
    if (!this.#isHeld) {
      this.#buildUpTo(this.#gone + surge, now);
      this.#marked = Math.min(leaving, this.#built + unavailable);
    }
    this.#isParking ||= this.#isOutOfTime(fits);
    if (this.#isParking && this.#hasMoreToMark && !this.#isHeld) {
      if (this.#isMidSwap && fits(drain)) return;
      this.#isHeld = true;
    }
    const most = this.down + room;
    while (this.#mayLetGo(fits) && this.down < most) this.#drains.push(now + drain);
    // A held group does not replace the machines that were let go, so apply does.
    if (this.#isHeld) this.#buildUpTo(this.#letGo, now);
  }

  #buildUpTo(total: number, now: number): void {
    const { arriving, oneBuild, build } = this.pace;
    const most = Math.min(total, arriving, oneBuild ? this.#built + 1 : arriving);
    while (this.#started < most) this.#builds.push(now + build);
  }

  get #hasMoreToMark(): boolean {
    return this.pace.window?.kind === 'RollingUpdate' && this.#marked < this.pace.leaving;
  }

  get #isMidSwap(): boolean {
    return this.#builds.length > 0 && this.#started > this.#marked && this.#drains.length === 0;
  }

  get #timeToLetGo(): number {
    return this.pace.drain + (this.#ready >= this.#marked ? 0 : this.pace.build);
  }

  #isOutOfTime(fits: Fits): boolean {
    const { window } = this.pace;
    if (!window || runsToItsEnd(window) || this.#marked === this.#letGo) return false;
    return !fits(this.#hasMoreToMark ? timeToCarryOn(window) : this.#timeToLetGo);
  }

  #mayLetGo(fits: Fits): boolean {
    if (this.#letGo === this.#marked || (this.pace.oneDrain && this.#drains.length > 0)) return false;
    if (this.#isParking) return this.#built > 0 && fits(this.#timeToLetGo);
    // The first host is a canary: no second one goes until a new machine is healthy.
    return this.#letGo === 0 || this.#ready > 0;
  }
}

function takeEnded(ends: number[], now: number): number {
  const ended = ends.findLastIndex((end) => end <= now) + 1;
  ends.splice(0, ended);
  return ended;
}

/** With no window and no `maxHostsDown`: when a step ends, and when it releases each of its hosts. */
export function runAlone(pace: Pace): { seconds: number; releases: number[] } {
  const flow = new Flow(pace);
  const releases: number[] = [];
  let now = 0;
  while (!flow.isDone) {
    flow.advance(now, Number.POSITIVE_INFINITY, () => true);
    now = flow.nextEvent;
    flow.settle(now);
    while (releases.length + flow.hostsLeft < pace.leaving) releases.push(now);
  }
  return { seconds: now, releases };
}
