import { objectName } from '../../kube/objects.js';
import type { Cluster } from '../../model/cluster.js';
import { groupLabel } from '../../model/group.js';
import { entriesOf, topologySettings, topologyTrouble } from '../../model/topology.js';
import { type Finding, note, warning } from '../../plan/finding.js';
import type { Scope } from '../../planner/scope.js';
import { numberAt, textAt } from '../../support/json.js';
import { count } from '../../support/words.js';
import { unrenderedTemplate } from './backlog.js';
import { liveGroup, namesOf } from './groups.js';
import { partsOf } from './rendering.js';
import type { TopologyPlan } from './rounds.js';

/** Where a cluster's groups are not what its topology and class say today, whatever the files ask for. */
export function* checkGroupsFollow(
  { fleet }: Scope,
  live: Cluster,
  { blueprints, reveal }: TopologyPlan,
): Generator<Finding> {
  const { name, object: cluster } = live;
  // A stall explains any difference, and has its own finding.
  if (topologyTrouble(cluster)?.isStalled) return;
  const version = textAt(cluster, 'spec.topology.version');
  for (const entry of [undefined, ...entriesOf(cluster)]) {
    const group = liveGroup(live, entry);
    // A group that waits for its version is given no other change.
    if (!group || group.version !== version) continue;
    const label = groupLabel({ role: group.role, group: group.name });
    const place = { cluster: name, object: objectName(group.object) };
    const replicas = numberAt(topologySettings(cluster, entry), 'replicas');
    const size = `${label} of ${name} is set to ${count(group.replicas, 'machine')}`;
    if (replicas !== undefined && replicas !== group.replicas) {
      const message = `The group ${size}, and its topology says ${replicas}. Cluster API undoes scaling by hand, so give the size in the Cluster.`;
      yield warning('scaled-by-hand', message, place);
    } else if (replicas === undefined && !group.autoscaled && group.replicas !== 1) {
      yield note(
        'scaled-by-hand',
        `The group ${size}. Its topology gives no size, so it stays at that.`,
        place,
      );
    }
    const today = { cluster, blueprint: blueprints.live, entry, version, names: namesOf(group) };
    for (const part of partsOf(today)) {
      const template = unrenderedTemplate(fleet.objects, { before: today, live: group, reveal }, part);
      if (!template) continue;
      const message = `${objectName(template)} was edited in the cluster, and ${label} of ${name} does not show that yet. Cluster API will replace its machines when it next reads the class. To prevent that, undo the edit.`;
      yield warning('template-not-rendered', message, place);
    }
  }
}
