import { parseFields } from '../../api/view.js';
import type { Effect } from '../../plan/steps/base.js';
import { formatImage, parseImage } from '../../support/image.js';
import { isObject, type JsonObject, sameJson } from '../../support/json.js';
import { configurationAfter, withArgumentsIn, withoutEmptySections } from './configuration.js';
import { type Intent, ReconcileFailure, repositoryOf, SKIP_KUBE_PROXY, tagOf } from './intent.js';
import { KUBE_PROXY, KUBEADM_CONFIG, KUBELET_CONFIG, type KubeadmState } from './state.js';
import { KUBELET } from './views.js';

// What the KubeadmControlPlane controller writes into the workload cluster during a rollout.
// See controlplane/kubeadm/internal/workload_cluster.go in Cluster API v1.7.1.

/** kubeadm dropped its list of API endpoints in 1.22, and Cluster API stopped updating it after 1.8. */
function updatesClusterStatus({ minor, release }: Intent): boolean {
  return minor < 22 && release <= 8;
}

export const endpointsIn = (status: JsonObject | undefined) =>
  isObject(status?.apiEndpoints) ? status.apiEndpoints : {};

/** ClusterStatus once the Machines of these Nodes are gone. */
export function clusterStatusAfter(
  status: JsonObject | undefined,
  leaving: readonly string[],
  intent: Intent,
): JsonObject | undefined | ReconcileFailure {
  if (leaving.length === 0 || !updatesClusterStatus(intent)) return status;
  if (!status) {
    return new ReconcileFailure(
      'kubeadm-config holds no ClusterStatus, so no control-plane node can be removed. Restore it.',
    );
  }
  const endpoints = Object.entries(endpointsIn(status));
  const kept = endpoints.filter(([node]) => !leaving.includes(node));
  return kept.length === endpoints.length ? status : { ...status, apiEndpoints: Object.fromEntries(kept) };
}

type Kubelets = KubeadmState['kubelets'];

function kubeletConfigName(minor: number): string {
  return minor < 24 ? `${KUBELET_CONFIG}-1.${minor}` : KUBELET_CONFIG;
}

/** The ConfigMap that the controller has yet to create for this version, if any. */
export function missingKubeletConfig(kubelets: Kubelets, { minor, release }: Intent): string | undefined {
  const name = kubeletConfigName(minor);
  return release > 10 || minor > 24 || name in kubelets ? undefined : name;
}

/** Up to Kubernetes 1.24 the ConfigMap's name changes with the minor, and the controller copies the previous one. */
export function kubeletsAfter(kubelets: Kubelets, intent: Intent): Kubelets | ReconcileFailure {
  const name = missingKubeletConfig(kubelets, intent);
  if (!name) return kubelets;
  const sourceName = kubeletConfigName(intent.minor - 1);
  const source = kubelets[sourceName];
  if (source !== undefined && intent.minor < 21) return { ...kubelets, [name]: source };
  if (!source) {
    return new ReconcileFailure(
      `ConfigMap ${name} is missing, and ${sourceName} holds no kubelet configuration to copy. Restore either one.`,
    );
  }
  return {
    ...kubelets,
    [name]: { ...source, cgroupDriver: parseFields(KUBELET, source).cgroupDriver ?? 'systemd' },
  };
}

const PROXY_ADVICE = `Give DaemonSet kube-proxy a plain tag, or annotate the control plane with ${SKIP_KUBE_PROXY}.`;

/** The image that the controller sets once every control-plane Machine is up to date. */
export function proxyImageAfter(
  present: string | undefined,
  intent: Intent,
): string | undefined | ReconcileFailure {
  if (intent.skipsProxy || present === undefined) return present;
  const image = parseImage(present);
  if (!image || image.digest) {
    const fault = image ? 'is pinned by digest' : 'is not a valid image name';
    return new ReconcileFailure(
      `The kube-proxy image "${present}" ${fault}, so it cannot be given a new tag. ${PROXY_ADVICE}`,
    );
  }
  const repository = repositoryOf(intent)?.replace(/\/+$/, '') ?? image.repository;
  const next = formatImage({ repository, name: image.name, tag: tagOf(intent) });
  return parseImage(next)
    ? next
    : new ReconcileFailure(
        `kube-proxy would get "${next}", which is not a valid image name. Correct imageRepository.`,
      );
}

/** The state once the control plane has rolled, and the failures that would keep its controller from getting there. */
export function stateAfter(state: KubeadmState, intent: Intent, leaving: readonly string[]) {
  const failures: string[] = [];
  const orElse = <Value>(next: Value | ReconcileFailure, present: Value): Value => {
    if (!(next instanceof ReconcileFailure)) return next;
    failures.push(next.message);
    return present;
  };
  const { configuration, clusterStatus, kubelets, proxyImage } = state;
  const after: KubeadmState = {
    ...state,
    configuration: orElse(configurationAfter(configuration, intent), configuration),
    clusterStatus: orElse(clusterStatusAfter(clusterStatus, leaving, intent), clusterStatus),
    kubelets: orElse(kubeletsAfter(kubelets, intent), kubelets),
    proxyImage: orElse(proxyImageAfter(proxyImage, intent), proxyImage),
  };
  return { after, failures };
}

export function effectsBetween(before: KubeadmState, after: KubeadmState): Effect[] {
  // Both sides show their arguments in the new form, or a change of form would hide a change of value.
  const comparable = ({ configuration }: KubeadmState) =>
    configuration && withoutEmptySections(withArgumentsIn(after.configuration?.apiVersion, configuration));
  const effect = (subject: string, part: (state: KubeadmState) => JsonObject | null | undefined): Effect => ({
    subject,
    before: part(before) ?? null,
    after: part(after) ?? null,
  });
  return [
    effect(`ConfigMap/${KUBEADM_CONFIG}`, comparable),
    effect(`ConfigMap/${KUBEADM_CONFIG} (ClusterStatus)`, (state) => state.clusterStatus),
    ...Object.keys(after.kubelets).map((name) =>
      effect(`ConfigMap/${name}`, (state) => state.kubelets[name]),
    ),
    effect(`DaemonSet/${KUBE_PROXY}`, (state) => ({ image: state.proxyImage })),
  ].filter((each) => !sameJson(each.before, each.after));
}
