import { CONTROL_PLANE } from '../../api/cluster-api.js';
import { lacking, number, reference, text, view } from '../../api/view.js';
import { K3sKind } from '../../kube/control-plane-kinds.js';
import type { ControlPlaneProfile } from '../profile.js';

/** Its v1beta2 still follows Cluster API's v1beta1 contract. */
const k3sView = view({
  ...CONTROL_PLANE,
  template: reference({
    v1beta1: 'spec.infrastructureTemplate',
    v1beta2: 'spec.machineTemplate.infrastructureRef',
  }),
  rolloutAfter: text({ v1beta1: 'spec.upgradeAfter', v1beta2: 'spec.rolloutAfter' }),
  upToDateCount: number('status.updatedReplicas'),
  strategy: lacking('spec.rolloutStrategy'),
});

export const k3s: ControlPlaneProfile = {
  name: 'k3s',
  title: 'K3s',
  kind: K3sKind.controlPlane,
  bootstrapKind: K3sKind.bootstrapTemplate,
  view: k3sView,
  settingsPath: 'spec.kthreesConfigSpec',
  // It has no setting for this. See `upgradeControlPlane` in the provider's kthreescontrolplane_controller.go.
  strategyOf: () => ({ type: 'RollingUpdate', maxSurge: 1, maxUnavailable: 0 }),
};
