import { textAt } from '../../support/json.js';
import { type Intent, Wedge } from './intent.js';
import { KUBELET_CONFIG, type KubeadmState } from './state.js';

type Kubelets = KubeadmState['kubelets'];

function kubeletConfigName(minor: number): string {
  return minor < 24 ? `${KUBELET_CONFIG}-1.${minor}` : KUBELET_CONFIG;
}

/** The ConfigMap that the controller has yet to create for this version, if any. */
export function missingKubeletConfig(kubelets: Kubelets, { minor, release }: Intent): string | undefined {
  const name = kubeletConfigName(minor);
  return release > 10 || minor > 24 || name in kubelets ? undefined : name;
}

/** While each minor had a ConfigMap of its own, the controller copied it from the minor before. */
export function kubeletsAfter(kubelets: Kubelets, intent: Intent): Kubelets | Wedge {
  const name = missingKubeletConfig(kubelets, intent);
  if (!name) return kubelets;
  const sourceName = kubeletConfigName(intent.minor - 1);
  const source = kubelets[sourceName];
  if (source !== undefined && intent.minor < 21) return { ...kubelets, [name]: source };
  if (!source) {
    return new Wedge(
      `ConfigMap ${name} is missing, and ${sourceName} holds no kubelet configuration to copy. Restore either one.`,
    );
  }
  return { ...kubelets, [name]: { ...source, cgroupDriver: textAt(source, 'cgroupDriver') ?? 'systemd' } };
}
