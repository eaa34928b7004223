import { CONTROL_PLANE, SURGE_STRATEGY } from '../../api/cluster-api.js';
import { lacking, parseFields, reference, section, view } from '../../api/view.js';
import { TalosKind } from '../../kube/control-plane-kinds.js';
import type { KubeObject } from '../../kube/objects.js';
import type { Machine } from '../../model/machine.js';
import { withoutMembers } from '../../support/fields.js';
import { type Json, objectAt, sameJson, textAt, withValue } from '../../support/json.js';
import type { ControlPlaneProfile } from '../profile.js';

const SETTINGS = 'spec.controlPlaneConfig.controlplane';

const talosView = view({
  ...CONTROL_PLANE,
  template: reference('spec.infrastructureTemplate'),
  strategy: section('spec.rolloutStrategy', SURGE_STRATEGY),
  rolloutAfter: lacking('spec.rolloutAfter'),
  upToDateCount: lacking('status.updatedReplicas'),
});

const isOmitted = (value: Json) => value === '' || sameJson(value, []) || sameJson(value, {});

/** See `MatchesControlPlaneConfig` in the provider's controllers/controlplane.go. It passes a Machine without one. */
export function hasOtherConfig({ config }: Machine, controlPlane: KubeObject): boolean {
  const [built, wanted] = [objectAt(config, 'spec'), objectAt(controlPlane, SETTINGS)].map((settings) =>
    withoutMembers(settings ?? {}, isOmitted),
  );
  return config !== undefined && !sameJson(built, wanted);
}

export const talos: ControlPlaneProfile = {
  name: 'talos',
  title: 'Talos',
  kind: TalosKind.controlPlane,
  bootstrapKind: TalosKind.bootstrapTemplate,
  configKind: TalosKind.config,
  view: talosView,
  settingsPath: SETTINGS,
  isUnbrakable: true,
  steering: { path: 'spec.rolloutStrategy.type', value: 'OnDelete' },
  strategyOf(written) {
    const maxSurge = parseFields(SURGE_STRATEGY, written).maxSurge === 0 ? 0 : 1;
    return { type: 'Stepwise', maxSurge, maxUnavailable: 1 - maxSurge };
  },
  fits: (machine, controlPlane) =>
    machine.version === talosView.readField(controlPlane, 'version') &&
    !hasOtherConfig(machine, controlPlane),
  asStored(file) {
    const version = textAt(file, 'spec.version');
    return version ? withValue(file, 'spec.version', version.replace(/^(?=\d)/, 'v')) : file;
  },
};
