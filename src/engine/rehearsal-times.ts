import { Label } from '../kube/names.js';
import type { KubeObject } from '../kube/objects.js';
import { readFleet } from '../model/fleet.js';
import { membersOf } from '../model/host-names.js';
import { minutesPerHostIn, type Policy } from '../plan/policy.js';
import type { Simulation } from '../simulator/simulation.js';

/** The Machines of one group share this. */
function groupKeyOf({ metadata: { namespace, labels, ownerReferences } }: KubeObject): string {
  const [owner] = ownerReferences ?? [];
  return `${namespace}/${labels?.[Label.deployment] ?? `${owner?.kind}/${owner?.name}`}`;
}

/** Has each simulated host take as long as the plan assumes for its group. */
export function timeAsPlanned(policy: Policy, { api, timeHosts }: Simulation): void {
  if (!policy.groups && !policy.measured) return;
  const minutes = new Map<string, number>();
  timeHosts((machine) => {
    const key = groupKeyOf(machine);
    // The fleet is read again for each group that the plan creates.
    if (!minutes.has(key)) {
      minutes.set(key, policy.minutesPerHost);
      for (const { cluster, group, machine: member } of membersOf(readFleet(api.objects()))) {
        const id = {
          namespace: cluster.namespace,
          cluster: cluster.name,
          role: group.role,
          group: group.name,
        };
        minutes.set(groupKeyOf(member.object), minutesPerHostIn(policy, id));
      }
    }
    return minutes.get(key);
  });
}
