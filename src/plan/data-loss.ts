import { type Group, nodesWithoutMachines } from '../model/group.js';
import { isPartOfDisk, type LocalData, localData } from '../model/local-data.js';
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
export function dataLosses(drains: readonly Drain[], objects: Workload['objects']): DataLoss[] {
  return dataOf(drains, objects, false);
}

/** The data that outlives these drains, because its node comes back to the same disks. */
export function keptData(drains: readonly Drain[], objects: Workload['objects']): DataLoss[] {
  return drains.some(({ step }) => disksIn(step)?.keepsData) ? dataOf(drains, objects, true) : [];
}

function dataOf(drains: readonly Drain[], objects: Workload['objects'], isKept: boolean): DataLoss[] {
  const leaving = drains.filter(({ step }) => growthOf(step) !== 0).map(({ node }) => node);
  const dataOn = localData(objects, new Set(leaving));
  return drains.flatMap((drain) => {
    const data = dataOn(drain.node).filter((each) => outlives(each, drain) === isKept);
    return data.length > 0 ? { ...drain, data: unique(data.map(({ what }) => what)).sort() } : [];
  });
}

function outlives({ isOnDataDisk, path }: LocalData, { step, host }: Drain): boolean {
  const { keepsData = false, rootDisks = {} } = disksIn(step) ?? {};
  const root = Object.hasOwn(rootDisks, host) ? rootDisks[host] : undefined;
  return keepsData && isOnDataDisk && !(root && isPartOfDisk(path, root));
}

/** `claim db/data (used by db/postgres-0) on web-01`. */
export function describeData(losses: readonly DataLoss[]): string {
  const hosts = new Map<string, Set<string>>();
  for (const { host, data } of losses)
    for (const what of data) hosts.set(what, (hosts.get(what) ?? new Set()).add(host));
  const items = [...hosts].map(([what, on]) => `${what} on ${listOf([...on].sort(), 3)}`);
  return listOf(items.sort(), MOST_ITEMS_SHOWN);
}

export function adviceOnData(group: GroupName): string {
  return `Move the data and delete those claims and pods, or plan with ${nameInPolicy(group)} in the policy's acceptDataLoss`;
}
