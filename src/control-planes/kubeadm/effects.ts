import type { Effect } from '../../plan/steps/base.js';
import { type JsonObject, sameJson } from '../../support/json.js';
import { clusterStatusAfter } from './cluster-status.js';
import { configurationAfter, withArgumentsIn, withoutEmptySections } from './configuration.js';
import { type Intent, Wedge } from './intent.js';
import { proxyImageAfter } from './kube-proxy.js';
import { kubeletsAfter } from './kubelet.js';
import { KUBE_PROXY, KUBEADM_CONFIG, type KubeadmState } from './state.js';

/** The state once the control plane has rolled, and all that would stop its controller from getting there. */
export function stateAfter(state: KubeadmState, intent: Intent, leaving: readonly string[]) {
  const wedges: string[] = [];
  const orElse = <Value>(next: Value | Wedge, present: Value): Value => {
    if (!(next instanceof Wedge)) return next;
    wedges.push(next.message);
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
  return { after, wedges };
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
