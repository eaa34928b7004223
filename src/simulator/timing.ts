import { MINUTE, SECOND } from '../support/duration.js';

const USUAL_CYCLE = 20 * MINUTE;

export type Timing = ReturnType<typeof timingFor>;

/**
 * How long things take, in milliseconds. The first four add up to one host's cycle. With faster hosts the controllers
 * speed up too, down to minimums that a real API server can keep up with.
 */
export function timingFor(minutesPerHost = USUAL_CYCLE / MINUTE) {
  const cycle = minutesPerHost * MINUTE;
  const share = (percent: number) => Math.round((cycle * percent) / 100);
  const scaled = (usual: number, minimum: number) =>
    Math.max(minimum, Math.round(usual * Math.min(1, cycle / USUAL_CYCLE)));
  return {
    provision: share(70),
    join: share(10),
    drain: share(15),
    powerOff: share(5),
    /** The last part of `join`, for which the Node has registered and is not ready. */
    notReady: scaled(MINUTE, 0),
    /** Upgrading one node's binaries without reimaging it. */
    inPlace: share(25),
    /**
     * For how long a MachineDeployment's status reports a new rollout as complete. Upstream it is about a second.
     * Here it is long enough for anything that polls to see it.
     */
    falseCompletion: scaled(20 * SECOND, 200),
    bmcContact: scaled(5 * SECOND, 0),
    /** Between two attempts to evict a pod. */
    evictionRetry: scaled(20 * SECOND, 200),
    /** Between two checks by EKS Anywhere of a control plane that it waits for. */
    poll: scaled(10 * SECOND, 100),
    firstBackOff: scaled(5 * SECOND, 100),
    longestBackOff: scaled(1000 * SECOND, SECOND),
    /** How long a health check allows a Machine to have no Node, and a Node not to be ready. */
    nodeStartupTimeout: Math.max(cycle, USUAL_CYCLE),
    unhealthyTimeout: scaled(5 * MINUTE, 500),
  };
}
