import { Kind } from '../../../kube/kinds.js';
import { Label } from '../../../kube/names.js';
import { type KubeObject, refTo } from '../../../kube/objects.js';
import { valueAt } from '../../../support/json.js';
import { Index } from '../../engine/cache.js';
import type { Pass } from '../../engine/pass.js';
import { controlPlaneOf, makesMachines } from '../../upstream.js';
import { condition, controllerOf } from '../common.js';
import { hasNode, isPaused, labelAsMember } from './machines.js';
import { report, reportPaused } from './status.js';

export function isInitialized(cluster: KubeObject | undefined): boolean {
  const paths = ['status.initialization.controlPlaneInitialized', 'status.controlPlaneReady'];
  return paths.some((path) => valueAt(cluster, path) === true);
}

async function createKubeconfig({ metadata: { name, namespace } }: KubeObject, pass: Pass): Promise<void> {
  const workloadKubeconfig = pass.settings.workloadKubeconfig?.(name);
  if (workloadKubeconfig === undefined) return;
  await pass.createIfAbsent({
    apiVersion: 'v1',
    kind: 'Secret',
    type: 'cluster.x-k8s.io/secret',
    metadata: { name: `${name}-kubeconfig`, namespace, labels: { [Label.cluster]: name } },
    data: { value: Buffer.from(workloadKubeconfig).toString('base64') },
  });
}

/**
 * Labels the control plane as the cluster's, and reports when it is initialized, which workers wait for. See
 * `internal/controllers/cluster/cluster_controller.go`.
 */
export const clusterController = controllerOf(Kind.cluster, async (cluster, pass) => {
  await pass.once('kubeconfig', 'created', () => createKubeconfig(cluster, pass));
  if (isPaused(cluster, cluster)) return reportPaused(cluster, pass);

  const reference = controlPlaneOf(cluster);
  const controlPlane = pass.get(reference);
  if (controlPlane) await labelAsMember(controlPlane, cluster.metadata.name, pass);
  const hostedElsewhere = reference !== undefined && !makesMachines(reference);
  const initialized =
    isInitialized(cluster) ||
    hostedElsewhere ||
    valueAt(controlPlane, 'status.initialization.controlPlaneInitialized') === true ||
    pass.find(Index.inCluster(Kind.machine, refTo(cluster))).some(hasNode);
  await report(cluster, pass, {
    fields: { phase: 'Provisioned', observedGeneration: cluster.metadata.generation },
    conditions: [condition('Available', initialized), condition('Paused', false)],
    v1beta1: {
      fields: { infrastructureReady: true, controlPlaneReady: initialized },
      conditions: [condition('Ready', initialized)],
    },
    v1beta2: { initialization: { infrastructureProvisioned: true, controlPlaneInitialized: initialized } },
  });
});
