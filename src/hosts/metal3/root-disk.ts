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

/** Linux names SCSI disks in the order in which they answer, so the default is sure only on a host that has just one. */
export function isRootDiskLeftToChance(host: KubeObject): boolean {
  if (hintsAt(host, 'spec.rootDeviceHints')) return false;
  const names = objectsAt(host, 'status.hardware.storage').map((disk) => textAt(disk, 'name'));
  return names.filter((name) => name?.startsWith('/dev/sd')).length !== 1;
}

/** Whether a claim of `next` is known to write the disk that `live` was installed on. */
export function keepsRootDisk(live: KubeObject, next: KubeObject): boolean {
  const [old, wanted] = [
    hintsAt(live, 'status.provisioning.rootDeviceHints') ?? hintsOf(live),
    hintsOf(next),
  ];
  const disk = inspectedDisk(live, old);
  return sameJson(old, wanted) || (disk !== undefined && disk === inspectedDisk(live, wanted));
}
