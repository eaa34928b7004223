import { type Labels, matchesLabels } from '../kube/label-selector.js';
import { type Cluster, groupsOf } from './cluster.js';
import type { Fleet } from './fleet.js';
import type { Group } from './group.js';
import { type Machine, nameInPlan } from './machine.js';

/**
 * Whether an operator's `n-03`, `lab/n-03` or `rack=r4` means this host. Where each namespace has hosts of its own,
 * whether an id has the namespace depends on the files, so the long form always counts.
 */
export function namesHost(name: string, host: { id: string; namespace?: string; labels?: Labels }): boolean {
  const [, key, value] = /^(.+?)=(.*)$/.exec(name) ?? [];
  if (key === undefined || value === undefined)
    return name === host.id || (host.namespace !== undefined && name === `${host.namespace}/${host.id}`);
  return matchesLabels({ matchLabels: { [key]: value } }, host.labels ?? {});
}

export type Member = { cluster: Cluster; group: Group; machine: Machine };

export function membersOf({ clusters }: Fleet): Member[] {
  return [...clusters.values()].flatMap((cluster) =>
    groupsOf(cluster).flatMap((group) => group.machines.map((machine) => ({ cluster, group, machine }))),
  );
}

/** The Machines on the hosts that a name means. If no host has that name, a Machine or a Node may. */
export function membersNamed(name: string, fleet: Fleet): Member[] {
  const isOfHosts = name.includes('=') || [...fleet.hosts.values()].some((host) => namesHost(name, host));
  return membersOf(fleet).filter(({ machine }) => {
    const id = nameInPlan(machine);
    return isOfHosts
      ? namesHost(name, fleet.hosts.get(id) ?? { id })
      : [id, machine.name, machine.node].includes(name);
  });
}

/** For `protect`, a name means all that it could: a host in any namespace, and that of a Machine or a Node. */
export function hostsProtectedBy(name: string, fleet: Fleet): string[] {
  const hosts = [...fleet.hosts.values()].filter(
    (host) => namesHost(name, host) || host.id.endsWith(`/${name}`),
  );
  const members = membersOf(fleet).filter(({ machine }) =>
    [machine.host, machine.name, machine.node].includes(name),
  );
  return [...hosts.map(({ id }) => id), ...members.map(({ machine }) => nameInPlan(machine))];
}
