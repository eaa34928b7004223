import type { Desired } from '../model/desired.js';
import type { Fleet } from '../model/fleet.js';
import type { Snapshot } from '../model/snapshot.js';
import type { Finding } from '../plan/finding.js';
import type { Policy } from '../plan/policy.js';
import type { Step } from '../plan/step.js';

/** All that any part of the planner may look at. */
export interface PlanContext {
  desired: Desired;
  snapshot: Snapshot;
  fleet: Fleet;
  policy: Policy;
  pruneHardware: boolean;
  allowCreate: boolean;
  /** The release that the plan installs first. `snapshot` and `fleet` then already hold its objects. */
  release?: { from: string; to: string };
}

/** What one concern adds to the plan. */
export interface Contribution {
  steps: Step[];
  findings: Finding[];
}
