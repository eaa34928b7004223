// k0s upgrades a Machine in place if nothing but its version is outdated. See `hasMachinesWithOnlyVersionOutdated` in
// k0smotron's internal/controller/controlplane/.
import type { KubeObject } from '../../kube/objects.js';
import type { Group } from '../../model/group.js';
import { type Machine, templateOf } from '../../model/machine.js';
import { annotationOf, parseMark } from '../../model/marks.js';
import { jsonObjectSchema } from '../../model/snapshot.js';
import { withoutMembers } from '../../support/fields.js';
import { applyMergePatch, isObject, type Json, sameJson } from '../../support/json.js';
import type { PlaneMove } from '../checks.js';
import { settingsOf } from '../registry.js';
import { k0s, k0sView } from './profile.js';

/** From its CRD. */
export const DEFAULTS = {
  updateStrategy: 'InPlace',
  k0sConfigSpec: {
    k0sInstallDir: '/usr/local/bin',
    useSystemHostname: false,
    provisioner: { platform: 'linux', type: 'cloud-config' },
    tunneling: { enabled: false, mode: 'tunnel', serverNodePort: 31700, tunnelingNodePort: 31443 },
  },
};

const VERSION = /^spec\.(topology\.)?version$/;

/** The `k0sConfigSpec` that a Machine was built with, as JSON. */
const BUILT_WITH = 'k0s.controlplane.cluster.x-k8s.io/k0s-config';

const allowsInPlace = (controlPlane: KubeObject) =>
  (k0sView.readField(controlPlane, 'strategy') ?? DEFAULTS.updateStrategy) === 'InPlace';

/** A template that a class derives from the version is a second reason to roll, with the same field. */
export function isInPlace({ group: { roll, live, target }, object, isForeseen }: PlaneMove): boolean {
  if (!roll || !live || !isForeseen || !allowsInPlace(object)) return false;
  const [reason, ...others] = roll.reasons;
  const isVersionEdit = VERSION.test(reason?.field ?? '') && target.version !== live.version;
  const isUnderWay = roll.pending === true && live.machines.every(({ deleting }) => !deleting);
  return (
    (isVersionEdit || isUnderWay) &&
    others.length === 0 &&
    live.machines.every((machine) => machine.upToDate || lacksOnlyVersion(machine, live))
  );
}

/** A Machine with no record of its settings may be outdated in those too. */
function lacksOnlyVersion(machine: Machine, { object, infrastructureTemplate }: Group): boolean {
  const built = comparable(parseMark(jsonObjectSchema, annotationOf(machine.object, BUILT_WITH)));
  return (
    allowsInPlace(object) &&
    !k0s.fits?.(machine, object) &&
    templateOf(machine) === infrastructureTemplate?.name &&
    built !== undefined &&
    sameJson(built, comparable(settingsOf(object)))
  );
}

/** See `isBootstrapConfigUpToDate`, which fills in defaults and ignores `k0s`. Go writes out some unset fields. */
function comparable(settings: Json | undefined): Json | undefined {
  if (!isObject(settings)) return undefined;
  const isUnset = (value: Json, path: string) =>
    path === 'k0s' || !value || sameJson(value, {}) || sameJson(value, []);
  return applyMergePatch(DEFAULTS.k0sConfigSpec, withoutMembers(settings, isUnset));
}
