import { clusterKey, findGroup } from '../model/cluster.js';
import { blockedEvictions } from '../model/drain.js';
import { nameInPlan } from '../model/machine.js';
import type { Workload } from '../model/snapshot.js';
import {
  acceptsDataLoss,
  adviceOnData,
  type Drain,
  dataLosses,
  describeData,
  drainsOf,
} from '../plan/data-loss.js';
import { blocker, type Finding, note, warning } from '../plan/finding.js';
import { nameInPolicy, type Policy } from '../plan/policy.js';
import { clusterOf, type Step } from '../plan/step.js';
import { givesUpDisks, isDrainingStep } from '../plan/step-traits.js';
import { groupBy, unique } from '../support/collections.js';
import { listOf } from '../support/words.js';
import type { PlanContext } from './context.js';

const clusterKeyOf = ({ step }: Drain) => clusterKey(clusterOf(step));

/** Names what would hold up the plan's drains, and what they would lose. Apply looks again before each host. */
export function findObstacles({ fleet, snapshot, policy }: PlanContext, steps: readonly Step[]): Finding[] {
  const drains = steps.filter(isDrainingStep).flatMap((step) => {
    const group = findGroup(fleet.clusters.get(clusterKey(clusterOf(step))), step);
    const hosts = new Set(step.hosts);
    return drainsOf(step, group, (machine) => hosts.has(nameInPlan(machine)));
  });
  const losesDisks = ({ step }: Drain) => givesUpDisks(step);
  const found = [...groupBy(drains, clusterKeyOf)].flatMap(([key, ofCluster]) => {
    const objects = snapshot.workloads[key]?.objects ?? [];
    return [
      ...blockingBudgets(ofCluster, objects),
      ...lostData(ofCluster.filter(losesDisks), objects, policy),
    ];
  });
  const guarded = drains.filter((drain) => losesDisks(drain) && !acceptsDataLoss(policy, drain.step));
  return [...found, ...uncheckedData(guarded, snapshot.workloads)];
}

function blockingBudgets(drains: Drain[], objects: Workload['objects']): Finding[] {
  return blockedEvictions(drains, objects).map(({ budget, message }) =>
    warning('drain-blocked', message, {
      cluster: drains[0]?.step.cluster,
      object: `PodDisruptionBudget/${budget}`,
    }),
  );
}

function lostData(drains: Drain[], objects: Workload['objects'], policy: Policy): Finding[] {
  const byGroup = groupBy(dataLosses(drains, objects, policy), ({ step }) => nameInPolicy(step));
  return [...byGroup].flatMap(([group, losses]) => {
    const step = losses[0]?.step;
    if (!step) return [];
    const [data, place] = [describeData(losses), { cluster: step.cluster }];
    const accepted = `The policy accepts that ${group} loses its local data: ${data}.`;
    const refused = `Draining ${group} would lose local data: ${data}. ${adviceOnData(step)}.`;
    return acceptsDataLoss(policy, step)
      ? warning('data-loss-accepted', accepted, place)
      : blocker('local-volumes', refused, place);
  });
}

/** Only warns, so that a role without the workload clusters' kubeconfigs can plan. Apply checks before each drain. */
function uncheckedData(drains: Drain[], workloads: Record<string, Workload>): Finding[] {
  const unchecked = drains.filter((drain) => !workloads[clusterKeyOf(drain)]?.storageRead);
  const wasTried = (drain: Drain) => {
    const { unreachable, drainsUnread } = workloads[clusterKeyOf(drain)] ?? {};
    return (unreachable ?? drainsUnread) !== undefined;
  };
  return [...groupBy(unchecked, wasTried)].map(([failed, some]) => {
    const clusters = listOf(unique(some.map(({ step }) => step.cluster)));
    const why = failed ? 'could not be read' : 'are not in the files';
    return (failed ? warning : note)(
      'local-data-unchecked',
      `Local data was not checked: the volumes and pods of ${clusters} ${why}. ` +
        'Apply drains a host only once it has read them and found none there.',
    );
  });
}
