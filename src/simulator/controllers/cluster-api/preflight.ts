import { K3sKind } from '../../../kube/control-plane-kinds.js';
import { KubeadmKind } from '../../../kube/kinds.js';
import { type KubeObject, refTo } from '../../../kube/objects.js';
import { annotationOf } from '../../../model/marks.js';
import { textAt } from '../../../support/json.js';
import { minorNumberOf } from '../../../support/version.js';
import { Index } from '../../engine/cache.js';
import type { Pass } from '../../engine/pass.js';
import { bootstrapTemplateOf, controlPlaneOf, generationOf, versionOf, versionRank } from '../../upstream.js';
import { clusterOf } from './machines.js';

/**
 * The check that keeps a MachineSet from creating or remediating Machines. None delays a deletion.
 * See `internal/controllers/machineset/machineset_preflight.go`.
 */
export function failedPreflight(set: KubeObject, pass: Pass): string | undefined {
  const cluster = clusterOf(set, pass);
  // EKS Anywhere builds Cluster API with these checks turned off.
  if (!cluster || pass.unwatched.find(Index.eksaClusterOf(refTo(cluster))).length > 0) return undefined;
  const controlPlane = pass.get(controlPlaneOf(cluster));
  const [own, wanted] = [set, controlPlane].map(versionOf);
  // K3s's v1beta1 reports no version. It dates from before these checks were on by default.
  const isTooOld =
    controlPlane?.kind === K3sKind.controlPlane.kind && generationOf(controlPlane) === 'v1beta1';
  if (!own || !wanted || isTooOld) return undefined;

  const running = textAt(controlPlane, 'status.version');
  const topology = textAt(cluster, 'spec.topology.version');
  const lag = minorNumberOf(wanted) - minorNumberOf(own);
  const usesKubeadm = bootstrapTemplateOf(set)?.kind === KubeadmKind.bootstrapTemplate.kind;
  const failures = {
    ControlPlaneIsStable:
      !running || versionRank(wanted) > versionRank(running) || (topology ?? wanted) !== wanted,
    KubernetesVersionSkew: lag < 0 || lag > 3,
    KubeadmVersionSkew: usesKubeadm && lag !== 0,
    ControlPlaneVersionSkew: topology !== undefined && own !== wanted,
  };
  const skipped =
    annotationOf(set, 'machineset.cluster.x-k8s.io/skip-preflight-checks')?.split(/\s*,\s*/) ?? [];
  if (skipped.includes('All')) return undefined;
  return Object.entries(failures).find(([name, failed]) => failed && !skipped.includes(name))?.[0];
}
