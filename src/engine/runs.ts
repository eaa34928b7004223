import { type Abandonment, abandonRuns, previewAbandonment } from '../applier/abandon.js';
import type { ApplyResult } from '../applier/apply.js';
import { parkRuns } from '../applier/park.js';
import { readStatus, type Status } from '../applier/status.js';
import { runOptionsFor } from './apply.js';
import { beforeExpiry } from './expiry.js';
import { notifying } from './notify.js';
import type { RunOptions } from './options.js';
import { type ClusterOptions, reach } from './snapshot.js';

interface ClusterChoice {
  /** Cluster names. The default is every cluster that has refit's marks. */
  clusters?: readonly string[];
}

/** What is done, moving and held in each cluster that refit has worked on. It only reads. */
export async function status(options: ClusterOptions = {}): Promise<Status> {
  return readStatus(await reach(options));
}

export interface ParkOptions extends ClusterOptions, ClusterChoice, Omit<RunOptions, 'park'> {}

/** Parks what a crashed or halted run left moving. Returns a result for each plan that was involved. */
export async function park(options: ParkOptions = {}): Promise<ApplyResult[]> {
  const settings = await runOptionsFor(options);
  return notifying(options, (onEvent) =>
    beforeExpiry({ ...settings, onEvent }, (guarded) => parkRuns(guarded, options.clusters)),
  );
}

export interface AbandonOptions
  extends ClusterOptions,
    ClusterChoice,
    Pick<RunOptions, 'lockTimeout' | 'operator'> {
  /** Called with what will roll once the marks are gone. Nothing is removed unless it returns true. */
  approve(abandonments: Abandonment[]): boolean | Promise<boolean>;
}

/** Removes refit's holds and brakes, leaving any pending rollout to the controllers. Returns whether it did. */
export async function abandon(options: AbandonOptions): Promise<boolean> {
  const run = await runOptionsFor(options);
  const abandonments = await previewAbandonment(run.api, options.clusters);
  if (!(await options.approve(abandonments))) return false;
  await abandonRuns(abandonments, run, options.clusters);
  return true;
}
