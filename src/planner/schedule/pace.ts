import { DRAIN_SHARE, IN_PLACE_SHARE } from '../../plan/policy.js';
import { taskKindOf } from '../../plan/step-traits.js';
import type { Pace as WindowPace } from '../../rollout/window.js';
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
  /** The step as apply's window arithmetic sees it. Absent if it moves no host. */
  window?: WindowPace;
}

/** For a step that moves no host and takes a fixed time. */
export function fixedPace(seconds: number): Pace {
  return { leaving: 0, arriving: 1, surge: 1, unavailable: 0, build: seconds, drain: 0 };
}

export function hostTimes(minutesPerHost: number): Pick<Pace, 'build' | 'drain'> {
  const turn = Math.round(minutesPerHost * 60);
  const drain = Math.round(turn * DRAIN_SHARE);
  return { build: turn - drain, drain };
}

export function paceOf({ step, rollout, group, leaving, claims }: Move, minutesPerHost: number): Pace {
  const { build, drain } = hostTimes(minutesPerHost);
  const { maxSurge, maxUnavailable } = group.strategy;
  const kind = taskKindOf(step);
  const window = {
    kind,
    isControlPlane: step.role === 'control-plane',
    maxUnavailable,
    hostsLeft: rollout?.nodes ?? Math.max(leaving.length, claims),
    hostTime: build + drain,
    drainTime: drain,
  };
  const pace = { leaving: leaving.length, arriving: claims, build, drain, window };
  if (!rollout) {
    const [oneBuild, oneDrain] = [window.isControlPlane, kind === 'shrink' || kind === 'remove'];
    return { ...pace, surge: claims, unavailable: pace.leaving, oneBuild, oneDrain };
  }
  if (kind === 'InPlace' || kind === 'Provider') {
    // It has no brakes, so to apply it is one host that is down from its start to its end.
    const perNode = Math.round(window.hostTime * (kind === 'InPlace' ? IN_PLACE_SHARE : 1));
    return {
      leaving: 1,
      arriving: 0,
      surge: 0,
      unavailable: 1,
      build: 0,
      drain: rollout.nodes * perNode,
      window,
    };
  }
  // A rollout that is under way has made some of its machines already.
  const made = pace.leaving - claims;
  const unavailable = maxSurge === 0 ? Math.max(1, maxUnavailable) : maxUnavailable;
  return { ...pace, surge: maxSurge - made, unavailable: unavailable + made };
}
