import type { KubeApi } from '../../kube/api.js';
import { type Cluster, clusterKey, groupsOf } from '../../model/cluster.js';
import type { Group } from '../../model/group.js';
import type { Machine } from '../../model/machine.js';
import type { Drain } from '../../plan/data-loss.js';
import { type DrainingStep, traitsOf } from '../../plan/step-traits.js';
import { drainsLeftIn, listedBy } from '../rollout/listed.js';
import { liveGroup } from '../rollout/rounds.js';
import type { PacedRun } from '../run.js';

/** One cluster, and what the rest of the plan does to it. */
export interface Subject {
  cluster: Cluster;
  now: number;
  /** Its Kubernetes versions before and after the plan. */
  from?: string;
  to?: string;
  /** Those that should be sound. One that the plan singles out to go may be going because it is not. */
  members: { machine: Machine; group: Group }[];
  drains: Drain[];
  /** Whether trouble in the group would hold up a step. Trouble in the control plane holds up all. */
  dependsOn(group: Group): boolean;
  workload(): Promise<KubeApi>;
}

export function subjectOf(cluster: Cluster, steps: readonly DrainingStep[], run: PacedRun): Subject {
  const { from, to } = run.plan.clusters.find((each) => clusterKey(each) === clusterKey(cluster)) ?? {};
  const stepsOf = (group: Group) => steps.filter((step) => liveGroup(step, run) === group);
  const members = groupsOf(cluster).flatMap((group) => {
    const listings = stepsOf(group).map((step) => listedBy([step], run));
    const isRemoved = stepsOf(group).some((step) => traitsOf(step).resizes?.to === 0);
    const isSingledOut = (machine: Machine) =>
      listings.some((listed) => (listed(machine) ?? 'outdated') !== 'outdated');
    return group.machines
      .filter((machine) => !isRemoved && !machine.deleting && !isSingledOut(machine))
      .map((machine) => ({ machine, group }));
  });
  let workload: Promise<KubeApi> | undefined;
  return {
    cluster,
    now: run.clock.now(),
    from,
    to,
    members,
    drains: steps.flatMap((step) => drainsLeftIn(step, run)),
    dependsOn: (group) => group.role === 'control-plane' || stepsOf(group).length > 0,
    workload: () => {
      workload ??= run.api.workload(cluster);
      return workload;
    },
  };
}
