import type { Cluster } from '../../model/cluster.js';
import type { PlanContext } from '../../planner/context.js';
import type { Specs } from './specs.js';

/** The cluster being planned: as it runs, as its specs are stored, and as the files want it. */
export interface Subject {
  context: PlanContext;
  live: Cluster;
  current: Specs;
  desired: Specs;
}
