import { MINUTE, SECOND } from '../support/duration.js';

/** How long things take, in milliseconds. The first four add up to one host's cycle. */
export interface Timing {
  provision: number;
  join: number;
  drain: number;
  powerOff: number;
  /** The last part of `join`, for which the Node has registered and is not ready. */
  notReady: number;
  /** Upgrading one node's binaries without reimaging it. */
  inPlace: number;
  /** For how long a MachineDeployment's status calls a rollout complete that has yet to begin. */
  falseCompletion: number;
  bmcContact: number;
  /** Between two attempts to evict a pod. */
  evictionRetry: number;
  /** Between two looks by EKS Anywhere at a control plane that it waits for. */
  poll: number;
  firstBackOff: number;
  longestBackOff: number;
  /** A health check's patience with a Machine that has no Node, and with a Node that is not ready. */
  nodeStartupTimeout: number;
  unhealthyTimeout: number;
}

const USUAL_CYCLE = 20 * MINUTE;

/** Controllers speed up along with faster hosts, down to floors that a real API server can keep up with. */
export function timingFor(minutesPerHost = USUAL_CYCLE / MINUTE): Timing {
  const cycle = minutesPerHost * MINUTE;
  const share = (percent: number) => Math.round((cycle * percent) / 100);
  const scaled = (usual: number, floor: number) =>
    Math.max(floor, Math.round(usual * Math.min(1, cycle / USUAL_CYCLE)));
  return {
    provision: share(70),
    join: share(10),
    drain: share(15),
    powerOff: share(5),
    notReady: scaled(MINUTE, 0),
    inPlace: share(25),
    // The real lie lasts about a second. This one lasts long enough for anything that polls to be told it.
    falseCompletion: scaled(20 * SECOND, 200),
    bmcContact: scaled(5 * SECOND, 0),
    evictionRetry: scaled(20 * SECOND, 200),
    poll: scaled(10 * SECOND, 100),
    firstBackOff: scaled(5 * SECOND, 100),
    longestBackOff: scaled(1000 * SECOND, SECOND),
    nodeStartupTimeout: Math.max(cycle, USUAL_CYCLE),
    unhealthyTimeout: scaled(5 * MINUTE, 500),
  };
}
