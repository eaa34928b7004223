import { DRAIN_SHARE, IN_PLACE_SHARE } from '../../plan/policy.js';
import { hasNoBrakes, isNodeStep } from '../../plan/step-traits.js';
import type { Move } from './work.js';

/** How a step moves its machines. Times are in whole seconds, so that equal ones compare equal. */
export interface Pace {
  leaving: number;
  arriving: number;
  /** How far builds may run ahead of releases, and drains ahead of builds. */
  surge: number;
  unavailable: number;
  /** Set where machines are built, or drained, strictly one at a time. */
  oneBuild?: boolean;
  oneDrain?: boolean;
  build: number;
  drain: number;
}

/** For a step that moves no host and takes a fixed time. */
export function fixedPace(seconds: number): Pace {
  return { leaving: 0, arriving: 1, surge: 1, unavailable: 0, build: seconds, drain: 0 };
}

export function paceOf({ step, rollout, leaving, claims }: Move, minutesPerHost: number): Pace {
  const turn = Math.round(minutesPerHost * 60);
  const drain = Math.round(turn * DRAIN_SHARE);
  const pace = { leaving: leaving.length, arriving: claims, build: turn - drain, drain };
  if (!rollout) {
    const [oneBuild, oneDrain] = [step.role === 'control-plane', isNodeStep(step)];
    return { ...pace, surge: claims, unavailable: pace.leaving, oneBuild, oneDrain };
  }
  const { strategy, nodes, maxSurge, maxUnavailable } = rollout;
  if (hasNoBrakes(step)) {
    const perNode = strategy === 'InPlace' ? Math.round(turn * IN_PLACE_SHARE) : turn;
    return {
      leaving: nodes,
      unavailable: nodes,
      oneDrain: true,
      drain: perNode,
      arriving: 0,
      surge: 0,
      build: 0,
    };
  }
  // A rollout that is under way has made some of its machines already.
  const made = pace.leaving - claims;
  const unavailable = maxSurge === 0 ? Math.max(1, maxUnavailable) : maxUnavailable;
  return { ...pace, surge: maxSurge - made, unavailable: unavailable + made };
}

/** The machines of one running step: what its controller builds, and what apply lets go. */
export class Flow {
  /** When each one ends, earliest first. */
  #builds: number[] = [];
  #drains: number[] = [];
  #built = 0;
  #gone = 0;

  constructor(private readonly pace: Pace) {}

  get isDone(): boolean {
    return this.#built === this.pace.arriving && this.#gone === this.pace.leaving;
  }

  get nextEvent(): number {
    return Math.min(this.#builds[0] ?? Number.POSITIVE_INFINITY, this.#drains[0] ?? Number.POSITIVE_INFINITY);
  }

  /** Hosts let go and not yet replaced. */
  get down(): number {
    return Math.max(this.#drains.length, this.#shortfall);
  }

  get #letGo(): number {
    return this.#gone + this.#drains.length;
  }

  get #shortfall(): number {
    return this.#letGo - this.#built - Math.max(0, this.pace.leaving - this.pace.arriving);
  }

  settle(now: number): void {
    const [builds, drains] = [this.#builds.length, this.#drains.length];
    this.#builds = this.#builds.filter((end) => end > now);
    this.#drains = this.#drains.filter((end) => end > now);
    this.#built += builds - this.#builds.length;
    this.#gone += drains - this.#drains.length;
  }

  /** Starts what it may, letting at most `room` more hosts go down and beginning nothing that does not fit. */
  advance(now: number, room: number, fits: (seconds: number) => boolean): void {
    const { build, drain } = this.pace;
    while (this.#mayBuild() && (this.#shortfall > this.#builds.length || fits(build + drain))) {
      this.#builds.push(now + build);
    }
    const most = this.down + room;
    while (this.#mayDrain() && this.down < most && fits(this.#shortfall < 0 ? drain : drain + build)) {
      this.#drains.push(now + drain);
    }
  }

  #mayBuild(): boolean {
    const { arriving, surge, oneBuild } = this.pace;
    const started = this.#built + this.#builds.length;
    return started < arriving && started - this.#gone < surge && !(oneBuild && this.#builds.length > 0);
  }

  #mayDrain(): boolean {
    const { leaving, arriving, unavailable, oneDrain } = this.pace;
    // The first host is a canary: no second one goes until a new machine is healthy.
    const canaryPassed = this.#letGo === 0 || this.#built > 0 || arriving < leaving;
    const isAllowed = this.#letGo < leaving && this.#letGo - this.#built < unavailable;
    return isAllowed && canaryPassed && !(oneDrain && this.#drains.length > 0);
  }
}

/** How long a step takes with no window and no `maxHostsDown`. */
export function secondsAlone(pace: Pace): number {
  const flow = new Flow(pace);
  let now = 0;
  while (!flow.isDone) {
    flow.advance(now, Number.POSITIVE_INFINITY, () => true);
    now = flow.nextEvent;
    flow.settle(now);
  }
  return now;
}
