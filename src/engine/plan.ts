import { resolve } from 'node:path';
import { readInputs } from '../inputs/inputs.js';
import { isStdin } from '../inputs/text.js';
import { type ProviderRequest, providerRequestOf } from '../model/provider-request.js';
import { observeCluster } from '../observe/cluster.js';
import { readClusterctlConfig } from '../observe/clusterctl.js';
import { observeFiles } from '../observe/files.js';
import type { Plan } from '../plan/plan.js';
import { makePlan } from '../planner/planner.js';
import { RefitError } from '../support/errors.js';
import { type ClassOptions, type Observe, observeWithClasses } from './classes.js';
import { gatherProviderInputs } from './providers.js';
import { gatherReleaseInputs, releaseRequestOf } from './release.js';
import { type ClusterOptions, reach } from './snapshot.js';
import { type VariableOptions, variablesFor } from './variables.js';

export interface PlanOptions extends ClassOptions, ClusterOptions, VariableOptions {
  /** Files or folders that say what is wanted. */
  files?: readonly string[];
  hardwareCsv?: string;
  /** Files or folders that say what there is now. With these, no cluster is contacted. */
  current?: readonly string[];
  pruneHardware?: boolean;
  allowCreate?: boolean;
  /** Nodes to rebuild with no edit to a spec: by host, Machine or Node name, or by a host's `label=value`. */
  replace?: readonly string[];
  /** Provider upgrades, beside those that `Provider` objects among the files ask for. */
  providers?: ProviderRequest;
  /** The release of EKS Anywhere to install first, such as `v0.25.3`. */
  release?: string;
  /** Read it from this folder of downloads, or from this URL under upstream's paths, and not from upstream. */
  releaseDirectory?: string;
  releaseMirror?: string;
}

/** Reads the files, observes the current side and plans. It sends the cluster nothing but reads. */
export async function plan(options: PlanOptions): Promise<Plan> {
  return withChoices(makePlan(...(await gather(options))), options);
}

/** Also returns a copy that shows hidden text. The copy does not match its digest, so it cannot be applied. */
export async function planAndReveal(options: PlanOptions): Promise<{ made: Plan; revealed: Plan }> {
  const [desired, snapshot, settings] = await gather(options);
  const made = withChoices(makePlan(desired, snapshot, settings), options);
  const { steps } = makePlan(desired, snapshot, { ...settings, reveal: true });
  return { made, revealed: { ...made, steps } };
}

/** Records how the files were read, since apply must read them the same way. */
function withChoices(made: Plan, { variables, releaseDirectory }: PlanOptions): Plan {
  const context = {
    ...made.context,
    ...(variables === false && { variables }),
    ...(releaseDirectory !== undefined && { releaseDirectory: resolve(releaseDirectory) }),
  };
  return { ...made, context };
}

async function gather(options: PlanOptions): Promise<Parameters<typeof makePlan>> {
  const { files = [], hardwareCsv, pruneHardware, allowCreate, replace = [] } = options;
  if ([files, [hardwareCsv ?? ''], options.current ?? []].filter((paths) => paths.some(isStdin)).length > 1)
    throw new RefitError('usage', 'only one of -f, -z and --current can read standard input.');
  const variables = await variablesFor(options);
  const inputs = await readInputs(files, { hardwareCsv, variables });
  const { desired, sources } = inputs;
  const request = providerRequestOf(desired, options.providers);
  const wanted = releaseRequestOf(options);
  if (
    desired.documents.length === 0 &&
    !desired.hosts &&
    (files.length > 0 || (!request && !wanted && replace.length === 0))
  ) {
    const fault =
      files.length > 0 ? 'the files hold no Kubernetes object and no hardware CSV' : 'nothing to plan';
    throw new RefitError('usage', `${fault}. Give spec files with -f, or a hardware CSV with -z.`);
  }
  const api = options.current ? undefined : await reach(options);
  const observe: Observe = (known, needsProviders = (request ?? wanted) !== undefined) =>
    api
      ? observeCluster(api, known, { providers: needsProviders, replace })
      : observeFiles(options.current ?? [], { variables });
  const { snapshot, inputs: complete } = await observeWithClasses(inputs, observe, { ...options, variables });
  const config = request && (await readClusterctlConfig({ path: options.config }));
  const providers = config && (await gatherProviderInputs(request, snapshot, config, api));
  const release = wanted && (await gatherReleaseInputs(wanted, snapshot, api));
  return [complete.desired, snapshot, { pruneHardware, allowCreate, replace, sources, providers, release }];
}
