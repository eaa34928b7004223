import { type InputOptions, type Inputs, readInputs } from '../inputs/inputs.js';
import type { Snapshot } from '../model/snapshot.js';
import { observeCluster } from '../observe/cluster.js';
import { observeFiles } from '../observe/files.js';
import type { Plan } from '../plan/plan.js';
import { makePlan } from '../planner/planner.js';
import { RefitError } from '../support/errors.js';
import { type ClusterOptions, reach } from './snapshot.js';
import { type VariableOptions, variablesFor } from './variables.js';

export interface PlanOptions extends ClusterOptions, VariableOptions {
  /** Files or folders that say what is wanted. */
  files?: readonly string[];
  hardwareCsv?: string;
  /** Files or folders that say what there is now. With these, no cluster is contacted. */
  current?: readonly string[];
  pruneHardware?: boolean;
  allowCreate?: boolean;
}

/** Reads the files, observes the current side and plans. It sends the cluster nothing but reads. */
export async function plan(options: PlanOptions): Promise<Plan> {
  const { files = [], hardwareCsv, pruneHardware, allowCreate } = options;
  const variables = await variablesFor(options);
  const inputs = await readInputs(files, { hardwareCsv, variables });
  const { desired, sources } = inputs;
  if (desired.documents.length === 0 && !desired.hosts) {
    const fault =
      files.length > 0 ? 'the files hold no Kubernetes object and no hardware CSV' : 'nothing to plan';
    throw new RefitError('usage', `${fault}. Give spec files with -f, or a hardware CSV with -z.`);
  }
  const snapshot = await observe(options, inputs, { variables });
  return makePlan(desired, snapshot, { pruneHardware, allowCreate, sources });
}

async function observe(options: PlanOptions, inputs: Inputs, inputOptions: InputOptions): Promise<Snapshot> {
  if (options.current) return observeFiles(options.current, inputs, inputOptions);
  return observeCluster(await reach(options), inputs);
}
