import { unique } from '../../../support/collections.js';
import { parseImage } from '../../../support/image.js';
import type { Workflow } from './read.js';

const LONGEST_NAME = 199;

const isFixed = (text: string) => !text.includes('{{');

function* nameFaults(items: { name: string }[], what: string, branches: boolean): Generator<string> {
  const names = items.map(({ name }) => name);
  if (names.includes('')) yield `${what} has no name`;
  if (names.some((name) => isFixed(name) && Buffer.byteLength(name) > LONGEST_NAME))
    yield `${what} has a name of over ${LONGEST_NAME} bytes`;
  const repeated = names.find((name, index) => name !== '' && names.indexOf(name) < index);
  if (repeated !== undefined && !branches) yield `${what} repeats the name "${repeated}"`;
}

/** What `validate` in tink/controller/internal/workflow/template_validator.go refuses. */
export function* faultsOf({ name, tasks = [] }: Workflow, branches: boolean): Generator<string> {
  yield* nameFaults([{ name }], 'it', branches);
  if (tasks.length === 0 && !branches) yield 'it has no task';
  yield* nameFaults(tasks, 'a task', branches);
  for (const { name: task, worker, actions = [] } of tasks) {
    if (worker === '') yield `task "${task}" has no worker`;
    yield* nameFaults(actions, `an action of task "${task}"`, branches);
    for (const { name: action, image, run } of actions) {
      if (run === undefined && isFixed(image) && !parseImage(image))
        yield `action "${action}" has no valid image name`;
    }
  }
}

/** The devices that the actions write an image to or mount, as they are written. */
export function devicesOf({ tasks = [] }: Workflow): string[] {
  const environments = tasks.flatMap((task) =>
    (task.actions ?? []).map((action) => ({ ...task.environment, ...action.environment })),
  );
  return unique(
    environments.flatMap(({ DEST_DISK, BLOCK_DEVICE }) => [DEST_DISK ?? [], BLOCK_DEVICE ?? []].flat()),
  );
}

const HOSTS_DISK = /\{\{-?\s*index \$?\.Hardware\.Disks (\d+)\s*-?\}\}/;
const ANY_USE = /index \$?\.Hardware\.Disks (\d+)/;

/** Physical disks. RAID arrays and logical volumes are not checked, since an earlier action may create them. */
const PHYSICAL = /^\/dev\/((sd|vd|hd|xvd)[a-z]|nvme\d|mmcblk\d|disk\/by-(id|path)\/)/;

/** As Linux names partitions, and Tinkerbell's `formatPartition` with it. */
function isOn(device: string, disk: string): boolean {
  const separator = disk.startsWith('/dev/disk/')
    ? '-part'
    : disk.replace(/^.*?(\d?)$/, (_, digit) => digit && 'p');
  return (
    device === disk ||
    (device.startsWith(disk + separator) && /^\d+$/.test(device.slice((disk + separator).length)))
  );
}

/** The device as rendered for a host with these disks, if it is on none of them. */
export function strayDevice(device: string, disks: readonly string[]): string | undefined {
  const index = Number(ANY_USE.exec(device)?.[1] ?? 0);
  if (index >= disks.length) return `its disk number ${index + 1}`;
  const rendered = device.replace(HOSTS_DISK, () => disks[index] ?? '');
  const isStray = isFixed(rendered) && PHYSICAL.test(rendered) && !disks.some((disk) => isOn(rendered, disk));
  return isStray ? rendered : undefined;
}
