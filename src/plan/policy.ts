import * as z from 'zod';
import type { Role } from '../model/group.js';
import { type MeasuredTime, measuredTimeSchema } from './record.js';

/** How the operator wants the work done, with every default filled in. */
export const policySchema = z.object({
  /** Worker groups named here get spares first, in this order. */
  groupOrder: z.array(z.string()),
  /** The most hosts drained and not yet replaced at any moment, over all clusters. */
  maxHostsDown: z.number().optional(),
  minutesPerHost: z.number(),
  windowMinutes: z.number(),
  /** OS images for the minors on the way to the desired one. The most specific entry wins. */
  hopImages: z.array(
    z.object({
      kubernetesVersion: z.string(),
      osImageURL: z.string(),
      cluster: z.string().optional(),
      machineConfig: z.string().optional(),
    }),
  ),
  /** Cluster names, wave by wave. */
  waves: z.array(z.array(z.string())),
  /** Groups whose hosts may be drained with local data on them, as `group` or `cluster/group`. */
  acceptDataLoss: z.array(z.string()).optional(),
  /** Folders, devices and CSI drivers that use no root disk. */
  dataDisks: z.array(z.string()).optional(),
  /** Hosts, by name or as `label=value`, that no plan may drain or wipe. */
  protect: z.array(z.string()).optional(),
  maxHostsWiped: z.number().optional(),
  /** Hosts that are down at one time all share this label's value. */
  rackLabel: z.string().optional(),
  /** By `group` or `cluster/group`. */
  groups: z.record(z.string(), z.object({ minutesPerHost: z.number() })).optional(),
  /** What earlier runs timed in the plan's groups. It comes from the cluster's history, and no policy file can set it. */
  measured: z.array(measuredTimeSchema).optional(),
});

export type Policy = z.infer<typeof policySchema>;

export const DEFAULT_POLICY: Policy = {
  groupOrder: [],
  minutesPerHost: 20,
  windowMinutes: 240,
  hopImages: [],
  waves: [],
};

export interface GroupName {
  namespace: string;
  cluster: string;
  role: Role;
  group?: string;
}

/** `prod/gpu`, or `prod/control-plane`. */
export function nameInPolicy({ cluster, role, group = role }: GroupName): string {
  return `${cluster}/${group}`;
}

/** The names by which a policy can mean this group, the most specific last. */
export function namesInPolicy(id: GroupName): string[] {
  return [id.group ?? id.role, nameInPolicy(id), `${id.namespace}/${nameInPolicy(id)}`];
}

type GroupPlace = Omit<GroupName, 'role'>;

export const isSameGroup = (a: GroupPlace, b: GroupPlace) =>
  a.group === b.group && a.cluster === b.cluster && a.namespace === b.namespace;

export function measuredIn({ measured }: Policy, group: GroupPlace): MeasuredTime | undefined {
  return measured?.find((each) => isSameGroup(each, group));
}

/** How long one host of the group is expected to take. What was measured counts for more than what was guessed. */
export function minutesPerHostIn(policy: Policy, group: GroupName): number {
  const { groups = {}, minutesPerHost } = policy;
  const name = namesInPolicy(group).findLast((each) => Object.hasOwn(groups, each));
  return measuredIn(policy, group)?.minutes ?? groups[name ?? '']?.minutesPerHost ?? minutesPerHost;
}

/** The share of `minutesPerHost` spent draining. The forecast assumes it, and so does apply until it has timed a drain. */
export const DRAIN_SHARE = 0.2;

/** The share of `minutesPerHost` that an in-place upgrade takes, since it needs no reimage. */
export const IN_PLACE_SHARE = 0.25;
