import { hostname, userInfo } from 'node:os';
import { setImmediate } from 'node:timers/promises';
import { type ApplyResult, applyPlan } from '../applier/apply.js';
import type { ApplyOptions as ApplierOptions } from '../applier/options.js';
import { requireIdentity, requireSameCluster, requireSound } from '../applier/refusals.js';
import { type Verification, verifyPlan } from '../applier/verify.js';
import { readClusterctlConfig } from '../inputs/clusterctl.js';
import { lastingPaths } from '../inputs/files.js';
import { readInputs } from '../inputs/inputs.js';
import type { KubeApi } from '../kube/api.js';
import { clusterIdentity, whoAmI } from '../kube/identity.js';
import { Kind } from '../kube/kinds.js';
import { typeKey } from '../kube/objects.js';
import type { SecretSource } from '../model/secrets.js';
import type { Snapshot } from '../model/snapshot.js';
import { withClassSecrets } from '../observe/classes.js';
import { observeFiles } from '../observe/files.js';
import type { Plan } from '../plan/plan.js';
import { systemClock } from '../support/clock.js';
import { SECOND } from '../support/duration.js';
import { RefitError } from '../support/errors.js';
import type {
  ApplyOptions,
  RehearseOptions,
  RunOptions,
  SecretOptions,
  TimeOptions,
  VerifyOptions,
} from './options.js';
import { type ClusterOptions, reach } from './snapshot.js';
import { variablesFor } from './variables.js';

/** Virtual time is cheap, but each turn reads the simulated cluster. */
const REHEARSAL_POLL_INTERVAL = 10 * SECOND;

function deadlineOf(window: TimeOptions['window'], now: number): number | undefined {
  return typeof window === 'number' ? now + window : window?.getTime();
}

/** Connects, and names the operator as the cluster and this machine know them. */
export async function runOptionsFor(
  options: ClusterOptions & RunOptions & TimeOptions,
): Promise<ApplierOptions> {
  const api = await reach(options);
  const operator = options.operator ?? (await operatorOf(api));
  return { ...options, api, operator, deadline: deadlineOf(options.window, Date.now()) };
}

async function operatorOf(api: KubeApi): Promise<string> {
  return `${(await whoAmI(api)) ?? userInfo().username} on ${hostname()}`;
}

async function secretsFor(plan: Plan, options: SecretOptions): Promise<SecretSource | undefined> {
  const { files = [], hardwareCsv } = options;
  const isNeeded = plan.steps.some(
    (step) => step.kind === 'chart.upgrade' || step.writes.some((write) => write.secrets),
  );
  if (!isNeeded) return undefined;
  const variables = await variablesFor(options);
  const given =
    files.length > 0 || hardwareCsv ? await readInputs(files, { hardwareCsv, variables }) : undefined;
  // On another machine the recorded files are gone. That matters only if a secret is still to be written.
  const recorded = await readInputs(await lastingPaths(plan.context.sources), { variables }).catch(
    (error) => {
      if (!(error instanceof RefitError)) throw error;
      return undefined;
    },
  );
  const secrets: SecretSource = (source, path) =>
    given?.secrets(source, path) ?? recorded?.secrets(source, path);
  return withClassSecrets(secrets, plan.steps, await readClusterctlConfig({ path: options.config }), {
    variables,
  });
}

/** Carries out a plan, or carries it on. Throws a `RefitError` if it cannot begin. */
export async function apply(plan: Plan, options: ApplyOptions = {}): Promise<ApplyResult> {
  requireSound(plan);
  requireIdentity(plan);
  const changesStack = plan.steps.some(({ kind }) => /^(chart|crd)\./.test(kind));
  return applyPlan(plan, {
    ...(await runOptionsFor(options)),
    ...(changesStack && (await (await import('./stack.js')).stackOptionsFor(options))),
    clusterctl: { path: options.config },
    secrets: await secretsFor(plan, options),
  });
}

async function simulationOf(plan: Plan, snapshot: Snapshot | undefined) {
  const { simulate } = await import('../simulator/simulation.js');
  const { objects = [], identity, workloads, unreadable = [] } = snapshot ?? {};
  const endlessHosts = unreadable.includes(typeKey(Kind.hardware));
  return simulate(objects, { identity, workloads, endlessHosts, minutesPerHost: plan.policy.minutesPerHost });
}

/** Applies a plan to a simulation of the cluster, on a virtual clock. It contacts nothing and runs no gate. */
export async function rehearse(plan: Plan, options: RehearseOptions = {}): Promise<ApplyResult> {
  requireSound(plan);
  const snapshot = options.current ? await observeFiles(options.current) : plan.context.observed;
  if (!snapshot && plan.steps.length > 0) {
    throw new RefitError(
      'usage',
      'The plan no longer holds what it observed. Give a starting point with --current.',
    );
  }
  const { api, clock } = await simulationOf(plan, snapshot);
  const { rehearsalStack } = await import('../simulator/helm.js');
  const { window } = options;
  return applyPlan(plan, {
    ...options,
    ...(await rehearsalStack({ api, clock }, snapshot ?? { objects: [] })),
    api,
    // Virtual time alone never yields to the event loop, where signals are heard and the live view is drawn.
    clock: { now: clock.now, sleep: (milliseconds) => clock.sleep(milliseconds).then(() => setImmediate()) },
    simulated: true,
    operator: 'rehearsal',
    gate: undefined,
    deadline: deadlineOf(window instanceof Date ? window.getTime() - Date.now() : window, clock.now()),
    pollInterval: REHEARSAL_POLL_INTERVAL,
  });
}

/** Whether a plan would still apply, and if not, each reason why. It sends only reads and dry runs. */
export async function verify(plan: Plan, options: VerifyOptions = {}): Promise<Verification> {
  requireSound(plan);
  if (!options.current) requireIdentity(plan);
  const api = options.current ? await readerOf(await observeFiles(options.current)) : await reach(options);
  // Files that say nothing of which cluster they describe can still be compared with any plan.
  if (!options.current || (plan.identity && (await clusterIdentity(api))))
    await requireSameCluster(plan, api);
  return verifyPlan(plan, {
    api,
    dryRun: !options.current,
    secrets: options.current ? undefined : await secretsFor(plan, options),
  });
}

/** The snapshot as it is, with no controller to move it on. */
async function readerOf(snapshot: Snapshot): Promise<KubeApi> {
  const { objects, identity, workloads } = snapshot;
  const { rehearsalStack } = await import('../simulator/helm.js');
  const { MemoryApi } = await import('../simulator/store/memory-api.js');
  const api = new MemoryApi({ now: Date.now, anyNamespace: true });
  api.load([
    ...objects,
    { apiVersion: 'v1', kind: 'Namespace', metadata: { name: 'kube-system', uid: identity } },
  ]);
  for (const [cluster, workload] of Object.entries(workloads))
    api.workloadStore(cluster).load(workload.objects);
  // Puts the helm releases where the steps look for them.
  await rehearsalStack({ api, clock: systemClock }, snapshot);
  return api;
}
