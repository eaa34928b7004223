import { objectName } from '../../kube/objects.js';
import type { Cluster } from '../../model/cluster.js';
import { groupLabel } from '../../model/group.js';
import { entriesOf, topologySettings, topologyTrouble } from '../../model/topology.js';
import { blocker, type Finding, note, warning } from '../../plan/finding.js';
import type { Round } from '../../planner/change.js';
import { count } from '../../support/words.js';
import { unrenderedTemplate } from './backlog.js';
import { liveGroup, namesOf } from './groups.js';
import { partsOf } from './rendering.js';
import type { TopologyPlan } from './rounds.js';
import { readGroupSettings, versionOf } from './views.js';

/** Where a cluster's groups are not what its topology and class say today, whatever the files ask for. */
export function* checkGroupsFollow(live: Cluster, { scope, today }: TopologyPlan): Generator<Finding> {
  const { name, object: cluster } = live;
  // A stall explains any difference, and has its own finding.
  if (topologyTrouble(cluster)?.isStalled) return;
  const version = versionOf(cluster);
  for (const entry of [undefined, ...entriesOf(cluster)]) {
    const group = liveGroup(live, entry);
    // A group that waits for its version is given no other change.
    if (!group || group.isHosted || group.version !== version) continue;
    const label = groupLabel({ role: group.role, group: group.name });
    const place = { cluster: name, object: objectName(group.object) };
    const replicas = readGroupSettings(topologySettings(cluster, entry)).replicas;
    const size = `${label} of ${name} is set to ${count(group.replicas, 'machine')}`;
    if (replicas !== undefined && replicas !== group.replicas) {
      const message = `The group ${size}, and its topology says ${replicas}. Cluster API undoes scaling by hand, so give the size in the Cluster.`;
      yield warning('scaled-by-hand', message, place);
    } else if (replicas === undefined && !group.autoscaled && group.replicas !== 1) {
      const message = `The group ${size}. Its topology gives no size, so it stays at that.`;
      yield note('scaled-by-hand', message, place);
    }
    const before = { cluster, blueprint: today?.blueprint, entry, version, names: namesOf(group) };
    for (const part of partsOf(before)) {
      const template = unrenderedTemplate({ scope, before, live: group }, part);
      if (!template) continue;
      const message = `${objectName(template)} was edited in the cluster, and ${label} of ${name} does not show that yet. Cluster API will replace its machines when it next reads the class. To prevent that, undo the edit.`;
      yield warning('template-not-rendered', message, place);
    }
  }
}

/** The controller is at work on a new version or group, or waits because the topology tells it to. */
const UNDER_WAY = /(Pending|Upgrading|Creating)$/;

const DEFERRED = /Deferred$/;

/** What the controller says of the cluster today. */
export function checkReconciled({ name, object }: Cluster, plan: TopologyPlan, rounds: Round[]): Finding[] {
  const trouble = topologyTrouble(object);
  if (!trouble) return [];
  const { reason, description } = trouble;
  const place = { cluster: name, object: objectName(object) };
  const said = `The topology of ${name} is not reconciled. Its controller reports ${description}.`;
  const hasRounds = rounds.length > 0;
  if (!trouble.isStalled) {
    const isExpected = DEFERRED.test(reason) || (hasRounds && UNDER_WAY.test(reason));
    return [(isExpected ? note : warning)('topology-not-reconciled', said, place)];
  }
  if (plan.backlog) {
    const message = `${said} Unless this plan fixes that, apply will halt. Edits that were made meanwhile take effect with it.`;
    return [warning('topology-stalled', message, place)];
  }
  const message = `${said} No edit reaches its machines until that is fixed, and these files do not fix it.`;
  return [(hasRounds ? blocker : warning)('topology-stalled', message, place)];
}
