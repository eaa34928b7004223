import { CONTROL_PLANE, externalView } from '../../api/cluster-api.js';
import { lacking, view } from '../../api/view.js';
import { HostedKind } from '../../kube/control-plane-kinds.js';
import type { ResourceType } from '../../kube/objects.js';
import { hasObservedByConditions } from '../contract.js';
import type { ControlPlaneProfile } from '../profile.js';

/** Its counts are of pods. */
const hostedView = view({
  ...CONTROL_PLANE,
  template: lacking('spec.machineTemplate.infrastructureRef'),
  strategy: lacking('spec.rolloutStrategy'),
  rolloutAfter: lacking('spec.rolloutAfter'),
});

function hosted(kind: ResourceType): Omit<ControlPlaneProfile, 'name' | 'title'> {
  return {
    kind,
    view: hostedView,
    views: [[kind, externalView]],
    isHosted: true,
    strategyOf: () => ({ type: 'Hosted', maxSurge: 0, maxUnavailable: 0 }),
    hasObserved: hasObservedByConditions,
  };
}

export const kamaji: ControlPlaneProfile = { name: 'kamaji', title: 'Kamaji', ...hosted(HostedKind.kamaji) };
export const k0smotron: ControlPlaneProfile = {
  name: 'k0smotron',
  title: 'k0smotron',
  ...hosted(HostedKind.k0smotron),
};
