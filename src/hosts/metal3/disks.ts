// When a host's disks change. See `Delete` in the provider's `baremetal/metal3machine_manager.go`, and `Provision` and
// `Deprovision` in the operator's `pkg/provisioner/ironic/`.

import { KubeadmKind, Metal3Kind } from '../../kube/kinds.js';
import { Metal3Name } from '../../kube/names.js';
import { isType, type KubeObject, refOf } from '../../kube/objects.js';
import { type Group, groupLabel } from '../../model/group.js';
import { type Machine, templateOf } from '../../model/machine.js';
import { acceptsDataLoss } from '../../plan/data-loss.js';
import { blocker, type Finding, note, warning } from '../../plan/finding.js';
import { nameInPolicy } from '../../plan/policy.js';
import type { Disks } from '../../plan/steps/nodes.js';
import type { GroupChange } from '../../planner/change.js';
import type { Foreseen } from '../../planner/hardware/foreseen.js';
import { endsBefore, type Move, type Scheduled } from '../../planner/schedule/work.js';
import { sum } from '../../support/collections.js';
import { sameJson } from '../../support/json.js';
import { listOf } from '../../support/words.js';
import { isRootDiskLeftToChance, keepsRootDisk, rootDiskOf } from './root-disk.js';
import { reservationFor } from './selector.js';
import { hostView, machineView, templateView } from './views.js';

const modeOf = (template: KubeObject | undefined) => template && templateView.readField(template, 'cleaning');
const reuses = (template: KubeObject | undefined) =>
  template !== undefined && templateView.readField(template, 'reusesHosts');

function builtFrom(machine: Machine, foreseen: Foreseen): KubeObject | undefined {
  const name = templateOf(machine) ?? '';
  return foreseen.object(refOf(Metal3Kind.machineTemplate, machine.object.metadata.namespace, name));
}

/** A worker goes by the template that it was built from. Provider 1.12 reads that of a control plane, and 1.13 its newest. */
export function reservationOf(
  machine: Machine,
  group: Group,
  change: GroupChange | undefined,
  foreseen: Foreseen,
): string | undefined {
  const newest = group.role === 'control-plane' && change ? foreseen.templateOf(change) : undefined;
  return reuses(builtFrom(machine, foreseen)) || reuses(newest) ? reservationFor(group.object) : undefined;
}

/** A template's mode flows to its machines and on to their hosts. Where it has none, a host keeps its own. */
function cleans(mode: string | undefined, host: KubeObject | undefined): boolean {
  const {
    cleaning,
    softwareRaid = [],
    hardwareRaid,
    builtHardwareRaid,
    state,
  } = host ? hostView.read(host) : NO_HOST;
  // Whatever the mode, software RAID is built again after each release, and hardware RAID if it has been edited.
  const rebuildsRaid =
    softwareRaid.length > 0 || (state && hardwareRaid && !sameJson(hardwareRaid, builtHardwareRaid));
  return (mode ?? cleaning) !== 'disabled' || Boolean(rebuildsRaid);
}

const NO_HOST: Partial<ReturnType<typeof hostView.read>> = {};

function cleaningOf(move: Move, foreseen: Foreseen): Pick<Disks, 'cleans' | 'uncleaned'> {
  const { group, leaving, claims, pool, released } = move;
  const newMode = modeOf(foreseen.templateOf(group));
  const cleaned = leaving.filter(({ machine, host }) => {
    const copied = machine?.infrastructure && machineView.readField(machine.infrastructure, 'cleaning');
    const mode = machine ? (modeOf(builtFrom(machine, foreseen)) ?? copied) : newMode;
    return cleans(mode, foreseen.host(host));
  });
  const candidates = claims > 0 ? [...(pool?.spares ?? [undefined]), ...released] : [];
  const erased = new Set(cleaned.map(({ host }) => host));
  return {
    cleans: cleaned.length > 0 || candidates.some((host) => cleans(newMode, foreseen.host(host))),
    uncleaned: released.filter((host) => !erased.has(host)).sort(),
  };
}

/** Whether the group's settings are those that rebuild each node on its own host, and write only a root disk. */
function isSetToKeepData(move: Move, foreseen: Foreseen): boolean {
  const { group, leaving, claims, pool, rollout } = move;
  if (rollout?.maxSurge !== 0 || claims !== leaving.length) return false;
  const template = foreseen.templateOf(group);
  const returns = leaving.every(
    ({ machine, host = '' }) =>
      reuses(machine ? builtFrom(machine, foreseen) : template) && pool?.hosts.has(host),
  );
  // The provider's role may read only kubeadm's control planes, and silently reserves nothing for any other.
  const { object, role } = group.live ?? {};
  const isHonoured =
    role === 'worker' ||
    (object !== undefined && isType(object, KubeadmKind.controlPlane) && reuses(template));
  const isCustom = template && templateView.readField(template, 'customDeploy');
  return returns && isHonoured && !isCustom && !cleaningOf(move, foreseen).cleans;
}

/** The free hosts that the group has reserved when this step starts. The provider may take one in place of a node's own. */
function otherReservedHosts(move: Move, { hardware, moves }: Scheduled): string[] {
  const today = [...(move.pool?.hosts ?? [])].filter((id) => {
    const { reservedFor, spare, mayBecomeSpare } = hardware.pools.stock.get(id) ?? {};
    return reservedFor && (spare || mayBecomeSpare);
  });
  const resizes = moves.filter(
    (other) =>
      other.work === move.work &&
      other.step.group === move.step.group &&
      other.claims !== other.leaving.length &&
      endsBefore(other, move),
  );
  const hosts = [...today, ...resizes.flatMap(({ released }) => released)];
  return hosts.length > sum(resizes.map(({ claims }) => claims)) ? hosts.sort() : [];
}

/** Why such settings still do not keep the data disks, each with what to do. */
function hindrances(move: Move, scheduled: Scheduled): string[] {
  const { fleet, hardware } = scheduled;
  const reserved = otherReservedHosts(move, scheduled);
  const rehinted = move.released.filter((id) => {
    const [live, next] = [fleet.hosts.get(id)?.object, hardware.foreseen.host(id)];
    return live && next && !keepsRootDisk(live, next);
  });
  const leftToChance = move.released.filter((id) => {
    const host = hardware.foreseen.host(id);
    return host && isRootDiskLeftToChance(host);
  });
  return [
    reserved.length > 0 &&
      `The group also has ${listOf(reserved)} reserved, so a node may be built there and leave its data behind. Once that is free, take its ${Metal3Name.reuse} label off, and then plan the rollout.`,
    rehinted.length > 0 &&
      `The rootDeviceHints of ${listOf(rehinted)} are not known to pick the disk that was installed, so a data disk may be written. Put them back.`,
    leftToChance.length > 0 &&
      `With nodeReuse each node returns to its own host, and cleaning is off, so only the root disk is written. But no rootDeviceHints pin that disk on ${listOf(leftToChance)}: a name such as /dev/sda can be a data disk after a reboot. Give each host a serial number, or a name under /dev/disk/by-path.`,
  ].filter((each) => each !== false);
}

export function disksOf(move: Move, scheduled: Scheduled): Omit<Disks, 'claimsNone'> {
  const { foreseen } = scheduled.hardware;
  const cleaning = cleaningOf(move, foreseen);
  if (!isSetToKeepData(move, foreseen) || hindrances(move, scheduled).length > 0)
    return { ...cleaning, keepsData: false };
  const roots = move.released.toSorted().flatMap((id) => {
    const host = foreseen.host(id);
    const disk = host && rootDiskOf(host);
    return disk ? [[id, disk]] : [];
  });
  return { ...cleaning, keepsData: true, rootDisks: Object.fromEntries(roots) };
}

export function checkDisks(move: Move, scheduled: Scheduled): Finding[] {
  const {
    hardware: { foreseen },
    policy,
  } = scheduled;
  const { step, group, released } = move;
  const disks = 'disks' in step ? step.disks : undefined;
  if (!disks) return [];
  const [name, place] = [`${step.cluster} ${groupLabel(step)}`, { cluster: step.cluster }];
  const cleaned = released.filter((host) => !disks.uncleaned.includes(host));
  const isTooLate = move.leaving.some(
    ({ machine, host = '' }) =>
      machine && cleaned.includes(host) && modeOf(builtFrom(machine, foreseen)) !== 'disabled',
  );
  if (isTooLate && modeOf(foreseen.templateOf(group)) === 'disabled') {
    const fact = `The new template of ${name} turns cleaning off, but ${listOf(cleaned)} would still be cleaned on release, by the mode in force now. That erases every disk.`;
    const advice = `First set automatedCleaningMode to disabled on the Metal3MachineTemplate in use, or plan with ${nameInPolicy(step)} in the policy's acceptDataLoss.`;
    return [
      acceptsDataLoss(policy, step)
        ? warning('cleaning-still-on', fact, place)
        : blocker('cleaning-still-on', `${fact} ${advice}`, place),
    ];
  }
  if (!isSetToKeepData(move, foreseen)) return [];
  if (!disks.keepsData) {
    return hindrances(move, scheduled).map((why) =>
      warning('data-disks-not-kept', `${name} may not get its data disks back. ${why}`, place),
    );
  }
  const kept = `With nodeReuse and maxSurge 0, each node of ${name} returns to its own host. Cleaning is off, so the data disks are kept. The root disk is still written.`;
  return [note('data-disks-kept', kept, place)];
}
