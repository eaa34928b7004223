import { CONTROL_PLANE, SURGE_STRATEGY } from '../../api/cluster-api.js';
import { lacking, section, view } from '../../api/view.js';
import { Rke2Kind } from '../../kube/control-plane-kinds.js';
import type { KubeObject } from '../../kube/objects.js';
import { objectAt, textAt, valueAt, withValue } from '../../support/json.js';
import { CONTRACT } from '../contract.js';
import type { ControlPlaneProfile } from '../profile.js';

/** The fields of the spec that each Machine's RKE2Config is compared with. */
export const SETTINGS = [
  ...['serverConfig', 'agentConfig', 'privateRegistriesConfig'],
  ...['files', 'preRKE2Commands', 'postRKE2Commands', 'gzipUserData'],
];

const rke2View = view({
  ...CONTROL_PLANE,
  rolloutAfter: lacking('spec.rolloutAfter'),
  strategy: section('spec.rolloutStrategy', SURGE_STRATEGY),
});

/** In v1beta1, the webhook fills an empty reference to the machine template from this older field. */
function withMachineTemplate(file: KubeObject): KubeObject {
  const [older, path] = [objectAt(file, 'spec.infrastructureRef'), rke2View.pathOf(file, 'template')];
  const isFilled = older && file.apiVersion.endsWith('/v1beta1') && !textAt(file, `${path}.name`);
  return isFilled ? withValue(file, path, older) : file;
}

export const rke2: ControlPlaneProfile = {
  ...CONTRACT,
  name: 'rke2',
  title: 'RKE2',
  kind: Rke2Kind.controlPlane,
  bootstrapKind: Rke2Kind.bootstrapTemplate,
  view: rke2View,
  settingsOf: (object) =>
    Object.fromEntries(SETTINGS.map((field) => [field, valueAt(object, `spec.${field}`)])),
  cleanupHook: 'pre-terminate.delete.hook.machine.cluster.x-k8s.io/rke2-cleanup',
  asStored: withMachineTemplate,
};
