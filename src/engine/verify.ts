import { requireIdentity, requireSameCluster, requireSound } from '../applier/refusals.js';
import { type Verification, verifyPlan } from '../applier/verify.js';
import type { KubeApi } from '../kube/api.js';
import { clusterIdentity } from '../kube/identity.js';
import type { Snapshot } from '../model/snapshot.js';
import type { Plan } from '../plan/plan.js';
import { systemClock } from '../support/clock.js';
import type { VerifyOptions } from './options.js';
import { secretsFor } from './secrets.js';
import { reach } from './snapshot.js';
import { standInFor } from './stand-in.js';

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
