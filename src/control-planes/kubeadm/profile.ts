import { KubeadmKind } from '../../kube/kinds.js';
import { Annotation } from '../../kube/names.js';
import { CONTRACT } from '../contract.js';
import type { ControlPlaneProfile } from '../profile.js';
import { readKubeadmObjects, trimKubeadmObjects } from './workload.js';

export const kubeadm: ControlPlaneProfile = {
  ...CONTRACT,
  name: 'kubeadm',
  title: 'kubeadm',
  definitions: [KubeadmKind.controlPlaneTemplate, KubeadmKind.bootstrapTemplate],
  kind: KubeadmKind.controlPlane,
  bootstrapKind: KubeadmKind.bootstrapTemplate,
  cleanupHook: Annotation.controlPlaneCleanup,
  settingsPath: 'spec.kubeadmConfigSpec',
  observeWorkload: async (workload, hider) => trimKubeadmObjects(await readKubeadmObjects(workload), hider),
};
