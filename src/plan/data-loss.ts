import { type Group, nodesWithoutMachines } from '../model/group.js';
import { type LocalData, localData } from '../model/local-data.js';
import { type Machine, nameInPlan } from '../model/machine.js';
import type { Workload } from '../model/snapshot.js';
import { unique } from '../support/collections.js';
import { listOf } from '../support/words.js';
import { type GroupName, nameInPolicy, namesInPolicy, type Policy } from './policy.js';
import { type DrainingStep, growthOf } from './step-traits.js';
import { disksIn } from './steps/nodes.js';

/** A host that a step drains. */
export interface Drain {
  step: DrainingStep;
  host: string;
  node: string;
}

type DataLoss = Drain & { data: string[] };

const MOST_ITEMS_SHOWN = 20;

export function acceptsDataLoss({ acceptDataLoss = [] }: Policy, group: GroupName): boolean {
  return namesInPolicy(group).some((name) => acceptDataLoss.includes(name));
}

export function drainsOf(
  step: DrainingStep,
  group: Group | undefined,
  isDrained: (machine: Machine) => boolean,
): Drain[] {
  if (!group || growthOf(step) > 0) return [];
  return [...group.machines.filter(isDrained), ...nodesWithoutMachines(group)].flatMap((each) =>
    each.node ? { step, host: nameInPlan(each), node: each.node } : [],
  );
}

/** The drains in one cluster that lose data. Plan, verify and apply all use this. */
export function dataLosses(
  drains: readonly Drain[],
  objects: Workload['objects'],
  policy: Policy,
): DataLoss[] {
  const leaving = drains.filter(({ step }) => growthOf(step) !== 0).map(({ node }) => node);
  const dataOn = localData(objects, new Set(leaving));
  return drains.flatMap((drain) => {
    const data = dataOn(drain.node).filter((each) => !outlives(each, drain, policy));
    return data.length > 0 ? { ...drain, data: unique(data.map(({ what }) => what)).sort() } : [];
  });
}

/** A volume that takes up a whole disk leaves no room for an OS on it. */
const WHOLE_DISK = /^\/dev\/(sd[a-z]+|nvme\d+n\d+|disk\/by-(path\/|id\/(?!dm-|md-|lvm-))(?!.*-part\d+$).+)$/;

/** No object says which disk a folder, a partition or a volume group is on, so only the policy can vouch for those. */
function outlives({ place }: LocalData, { step, host }: Drain, { dataDisks = [] }: Policy): boolean {
  const { keepsData = false, rootDisks = {} } = disksIn(step) ?? {};
  const root = Object.hasOwn(rootDisks, host) ? rootDisks[host] : undefined;
  if (!keepsData || (root && isPartOfDisk(place, root))) return false;
  const isWithin = (listed: string) => `${place}/`.startsWith(listed.replace(/\/?$/, '/'));
  return WHOLE_DISK.test(place) || dataDisks.some(isWithin);
}

/** Whether a path is this disk or one of its partitions: `sda1`, `nvme0n1p1`, or `…-part1` under `/dev/disk`. */
function isPartOfDisk(path: string, disk: string): boolean {
  const partition = /\d$/.test(disk) ? /^((p|-part)\d+)?$/ : /^((-part)?\d+)?$/;
  return path.startsWith(disk) && partition.test(path.slice(disk.length));
}

/** `claim db/data (used by db/postgres-0) on web-01`. */
export function describeData(losses: readonly DataLoss[]): string {
  const hosts = new Map<string, Set<string>>();
  for (const { host, data } of losses)
    for (const what of data) hosts.set(what, (hosts.get(what) ?? new Set()).add(host));
  const items = [...hosts].map(([what, on]) => `${what} on ${listOf([...on].sort(), 3)}`);
  return listOf(items.sort(), MOST_ITEMS_SHOWN);
}

export function adviceOnData(step: DrainingStep): string {
  const advice = `Move the data and delete those claims and pods, or plan with ${nameInPolicy(step)} in the policy's acceptDataLoss`;
  if (!disksIn(step)?.keepsData) return advice;
  return `${advice}. If the data is not on a root disk, list its folder or its CSI driver in the policy's dataDisks instead`;
}
