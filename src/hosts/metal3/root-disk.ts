// Which disk a claim writes. See `updateRootDeviceHints` in the operator's `baremetalhost_controller.go`.
import type { KubeObject } from '../../kube/objects.js';
import { type JsonObject, objectAt, objectsAt, sameJson, textAt, textsAt } from '../../support/json.js';

export const DEFAULT_ROOT_DISK = '/dev/sda';

/** The hints that no two disks share. */
const IDENTIFIERS = ['serialNumber', 'wwn', 'wwnWithExtension', 'hctl'];

function hintsAt(host: KubeObject, path: string): JsonObject | undefined {
  const hints = objectAt(host, path);
  return hints && Object.keys(hints).length > 0 ? hints : undefined;
}

const hintsOf = (host: KubeObject) =>
  hintsAt(host, 'spec.rootDeviceHints') ?? { deviceName: DEFAULT_ROOT_DISK };

/** The name of the one disk that these hints pick among those that inspection found. */
function inspectedDisk(host: KubeObject, hints: JsonObject): string | undefined {
  const name = textAt(hints, 'deviceName');
  const identifiers = IDENTIFIERS.filter((key) => hints[key] !== undefined);
  const [disk, ...others] = objectsAt(host, 'status.hardware.storage').filter(
    (each) =>
      (!name || [each.name, ...textsAt(each, 'alternateNames')].includes(name)) &&
      identifiers.every((key) => each[key] === hints[key]),
  );
  return others.length === 0 ? textAt(disk, 'name') : undefined;
}

/** The device that the next claim writes, if that is known. */
export function rootDiskOf(host: KubeObject): string | undefined {
  return textAt(hintsOf(host), 'deviceName') ?? inspectedDisk(host, hintsOf(host));
}

/**
 * Linux names SCSI disks in the order in which they answer, so such a name is sure only on a host that has just one.
 * Where no inspection says, a hint that somebody has written is believed, and the default is not.
 */
export function isRootDiskLeftToChance(host: KubeObject): boolean {
  const { deviceName, ...others } = hintsOf(host);
  if (!isScsiName(deviceName) || Object.keys(others).length > 0) return false;
  const disks = objectsAt(host, 'status.hardware.storage').filter(({ name }) => isScsiName(name));
  return disks.length > 1 || (disks.length === 0 && !hintsAt(host, 'spec.rootDeviceHints'));
}

const isScsiName = (name: unknown) => typeof name === 'string' && name.startsWith('/dev/sd');

/** Whether a claim of `next` is known to write the disk that `live` was installed on. */
export function keepsRootDisk(live: KubeObject, next: KubeObject): boolean {
  const [old, wanted] = [
    hintsAt(live, 'status.provisioning.rootDeviceHints') ?? hintsOf(live),
    hintsOf(next),
  ];
  const disk = inspectedDisk(live, old);
  return sameJson(old, wanted) || (disk !== undefined && disk === inspectedDisk(live, wanted));
}
