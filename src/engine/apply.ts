import { hostname, userInfo } from 'node:os';
import { setImmediate } from 'node:timers/promises';
import { type ApplyResult, applyPlan } from '../applier/apply.js';
import type { ApplyOptions as ApplierOptions } from '../applier/options.js';
import { requireIdentity, requireSameCluster, requireSound } from '../applier/refusals.js';
import { type Verification, verifyPlan } from '../applier/verify.js';
import { areHostsUnreadable } from '../hosts/registry.js';
import { readClusterctlConfig } from '../inputs/clusterctl.js';
import { lastingPaths } from '../inputs/files.js';
import { readInputs } from '../inputs/inputs.js';
import type { KubeApi } from '../kube/api.js';
import { clusterIdentity, whoAmI } from '../kube/identity.js';
import { type KubeObject, objectName } from '../kube/objects.js';
import { readFleet } from '../model/fleet.js';
import { Objects } from '../model/objects.js';
import type { Snapshot } from '../model/snapshot.js';
import { firstOf, withClassSecrets } from '../observe/classes.js';
import { observeFiles } from '../observe/files.js';
import { Bindings } from '../plan/bindings.js';
import type { Plan } from '../plan/plan.js';
import { drainedBy, hostsAtRisk, traitsOf } from '../plan/step-traits.js';
import { keyIn } from '../secrets/key.js';
import { unhidden } from '../secrets/placeholders.js';
import type { SecretSource } from '../secrets/redact.js';
import type { Drill } from '../simulator/drills.js';
import type { Faults } from '../simulator/faults.js';
import { systemClock } from '../support/clock.js';
import { RefitError } from '../support/errors.js';
import { beforeExpiry } from './expiry.js';
import { notifying } from './notify.js';
import type {
  ApplyOptions,
  RehearseOptions,
  RunOptions,
  SecretOptions,
  TimeOptions,
  VerifyOptions,
} from './options.js';
import { timeAsPlanned } from './rehearsal-times.js';
import { type ClusterOptions, reach } from './snapshot.js';
import { variablesFor } from './variables.js';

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

async function secretsFor(
  plan: Plan,
  options: SecretOptions & ClusterOptions,
): Promise<SecretSource | undefined> {
  const { files = [], hardwareCsv } = options;
  const isNeeded = plan.steps.some(
    (step) => traitsOf(step).readsFiles || step.writes.some((write) => write.secrets),
  );
  if (!isNeeded) return undefined;
  const { variables: chosen = plan.context.variables, config } = options;
  const variables = await variablesFor({ variables: chosen, config });
  const given =
    files.length > 0 || hardwareCsv ? await readInputs(files, { hardwareCsv, variables }) : undefined;
  // On another machine the recorded files are gone. That matters only if a secret is still to be written.
  const recorded = await readInputs(await lastingPaths(plan.context.sources), { variables }).catch(
    (error) => {
      if (!(error instanceof RefitError)) throw error;
      if (!given) options.onWarning?.(`The plan's files cannot be read. ${error.message}`);
      return undefined;
    },
  );
  const secrets = firstOf([given?.secrets, recorded?.secrets]);
  return withClassSecrets(secrets, plan.steps, await readClusterctlConfig({ path: config }), { variables });
}

/** Applies a plan, or resumes it. Throws a `RefitError` if it cannot begin. */
export async function apply(plan: Plan, options: ApplyOptions = {}): Promise<ApplyResult> {
  requireSound(plan);
  requireIdentity(plan);
  const changesStack = plan.steps.some((step) => traitsOf(step).area === 'stack');
  const settings = {
    ...(await runOptionsFor(options)),
    ...(changesStack && (await (await import('./stack.js')).stackOptionsFor(options))),
    clusterctl: { path: options.config },
    secrets: await secretsFor(plan, options),
  };
  return notifying(options, (onEvent) =>
    beforeExpiry({ ...settings, onEvent }, (guarded) => applyPlan(plan, guarded)),
  );
}

/** Reads files that stand in for the cluster, with their hidden text and, if they have it, the plan's key. */
async function standInFor(plan: Plan, paths: readonly string[], onWarning?: (message: string) => void) {
  const { vault, ...observed } = await observeFiles(paths);
  const snapshot: Snapshot = unhidden(observed, vault);
  const holder = plan.bindings?.key;
  // A saved snapshot has digests in place of both the text and the key.
  const isSaved = vault?.oneTimeKey !== undefined;
  const key = isSaved ? undefined : keyIn(new Objects(snapshot.objects).get(holder));
  if (holder && !key && !isSaved)
    onWarning?.(`Hidden text is not checked, since the files do not include ${objectName(holder)}.`);
  return { snapshot, bindings: new Bindings(plan, key) };
}

/** Applies a plan to a simulation of the cluster, on a virtual clock. It contacts nothing and runs no gate. */
export async function rehearse(plan: Plan, options: RehearseOptions = {}): Promise<ApplyResult> {
  requireSound(plan);
  const standIn = options.current && (await standInFor(plan, options.current));
  const snapshot = standIn?.snapshot ?? plan.context.observed;
  if (!snapshot && plan.steps.length > 0) {
    const message = 'The plan no longer holds what it observed. Give a starting point with --current.';
    throw new RefitError('usage', message);
  }
  const { simulate } = await import('../simulator/simulation.js');
  const { objects = [], identity, workloads, unreadable = [] } = snapshot ?? {};
  const site = { identity, workloads, endlessHosts: areHostsUnreadable({ unreadable }) };
  const simulation = await simulate(objects, {
    ...site,
    minutesPerHost: plan.policy.minutesPerHost,
  });
  timeAsPlanned(plan.policy, simulation);
  const { api, clock, faults } = simulation;
  const { rehearsalStack } = await import('../simulator/helm.js');
  const { window } = options;
  const drills = await drillsFor(plan, objects, options.faults);
  const settings: ApplierOptions = {
    ...options,
    ...(await rehearsalStack({ api, clock }, snapshot ?? { objects: [] })),
    api,
    // Virtual time alone never yields to the event loop, where signals are heard and the live view is drawn.
    clock: { ...clock, sleep: (...times) => clock.sleep(...times).then(() => setImmediate()) },
    simulated: true,
    bindings: standIn?.bindings,
    operator: 'rehearsal',
    gate: undefined,
    afterHost: undefined,
    deadline: deadlineOf(window instanceof Date ? window.getTime() - Date.now() : window, clock.now()),
  };
  return notifying(options, (onEvent) =>
    applyPlan(plan, {
      ...settings,
      onEvent(event) {
        onEvent?.(event);
        // Any sooner, and the plan would only be refused as stale.
        if (event.type === 'run-started') drills(faults);
      },
    }),
  );
}

/** Checks the faults against what the rehearsal has, and gives a way to start them. */
async function drillsFor(plan: Plan, objects: readonly KubeObject[], drills: readonly Drill[] = []) {
  const { checkDrill, startDrill } = await import('../simulator/drills.js');
  if (drills.length > 0) {
    const named = plan.steps.flatMap((step) => [...drainedBy(step), ...hostsAtRisk(step)]);
    const hosts = [...readFleet(objects).hosts.keys(), ...named];
    for (const drill of drills) checkDrill(drill, { hosts, specs: JSON.stringify([plan.steps, objects]) });
  }
  return (faults: Faults) => {
    for (const drill of drills) startDrill(drill, faults);
  };
}

/** Whether a plan would still apply, and if not, each reason why. It sends only reads and dry runs. */
export async function verify(plan: Plan, options: VerifyOptions = {}): Promise<Verification> {
  requireSound(plan);
  if (!options.current) requireIdentity(plan);
  const standIn = options.current && (await standInFor(plan, options.current, options.onWarning));
  const api = standIn ? await readerOf(standIn.snapshot) : await reach(options);
  // Files that say nothing of which cluster they describe can still be compared with any plan.
  if (!options.current || (plan.identity && (await clusterIdentity(api))))
    await requireSameCluster(plan, api);
  const secrets = standIn ? undefined : await secretsFor(plan, options);
  const verification = await verifyPlan(plan, {
    api,
    secrets,
    dryRun: !standIn,
    bindings: standIn?.bindings,
  });
  if (!options.checkArtifacts) return verification;
  return (await import('./artifacts.js')).withArtifactsChecked(verification, plan, options);
}

/** Serves a snapshot as an API, with no controllers running. */
async function readerOf(snapshot: Snapshot): Promise<KubeApi> {
  const { objects, identity, workloads } = snapshot;
  const { rehearsalStack } = await import('../simulator/helm.js');
  const { MemoryApi } = await import('../simulator/store/memory-api.js');
  const api = new MemoryApi({ now: Date.now, anyNamespace: true });
  api.load([
    ...objects,
    { apiVersion: 'v1', kind: 'Namespace', metadata: { name: 'kube-system', uid: identity } },
  ]);
  for (const [cluster, workload] of Object.entries(workloads)) {
    if (!workload.storageRead) continue;
    const [namespace, name] = cluster.split('/');
    // A workload cluster is reached through this Secret, so one that the snapshot lacks stays unreadable.
    api.load([{ apiVersion: 'v1', kind: 'Secret', metadata: { namespace, name: `${name}-kubeconfig` } }]);
    api.workloadStore(cluster).load(workload.objects);
  }
  // Puts the helm releases where the steps look for them.
  await rehearsalStack({ api, clock: systemClock }, snapshot);
  return api;
}
