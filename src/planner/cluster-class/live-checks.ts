import { objectName, refTo } from '../../kube/objects.js';
import { variableSchemas } from '../../model/class-variables.js';
import type { Cluster } from '../../model/cluster.js';
import { groupLabel } from '../../model/group.js';
import { entriesOf, sameEntryIn, topologySettings } from '../../model/topology.js';
import { type Finding, note, warning } from '../../plan/finding.js';
import { diffFields } from '../../support/fields.js';
import { numberAt, objectsAt, textAt } from '../../support/json.js';
import { count, listOf } from '../../support/words.js';
import type { Edit } from '../cluster-api/edits.js';
import { placeIn, type Scope } from '../cluster-api/scope.js';
import { unrenderedTemplate } from './backlog.js';
import type { Blueprint } from './classes.js';
import { liveGroup, namesOf } from './groups.js';
import { partsOf } from './rendering.js';
import { VARIABLES } from './variable-checks.js';

/** Where a cluster's groups are not what its topology and class say today, whatever the files ask for. */
export function* checkGroupsFollow(
  { fleet }: Scope,
  live: Cluster,
  blueprint: Blueprint | undefined,
): Generator<Finding> {
  const { name, object: cluster } = live;
  const version = textAt(cluster, 'spec.topology.version');
  for (const entry of [undefined, ...entriesOf(cluster)]) {
    const group = liveGroup(live, entry);
    // A group that waits for its version is given no other change.
    if (!group || group.version !== version) continue;
    const label = groupLabel({ role: group.role, group: group.name });
    const place = { cluster: name, object: objectName(refTo(group.object)) };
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
    const today = { cluster, blueprint, entry, version, names: namesOf(group) };
    for (const part of partsOf(today)) {
      const template = unrenderedTemplate(fleet.objects, group, today, part);
      if (!template) continue;
      const message = `${objectName(refTo(template))} was edited in the cluster, and ${label} of ${name} does not show that yet. Cluster API will replace its machines when it next reads the class. To prevent that, undo the edit.`;
      yield warning('template-not-rendered', message, place);
    }
  }
}

/** The groups and variables that a Cluster keeps although its file lacks them, because no earlier file had them. */
export function* checkKept(
  { document, file, next }: Edit,
  { object: clusterClass }: Blueprint,
): Generator<Finding> {
  const { name } = next.metadata;
  const given = objectsAt(file, VARIABLES).map((variable) => variable.name);
  const schemas = variableSchemas(clusterClass);
  const stored = objectsAt(next, VARIABLES)
    .filter((variable) => !given.includes(variable.name))
    .map(({ name, value }) => ({ name: String(name), value, fallback: schemas.get(String(name))?.default }));
  const kept = [
    ...entriesOf(next).flatMap((entry) => (sameEntryIn(file, entry) ? [] : `the group ${entry.name}`)),
    // An external patch may bring variables and defaults of its own.
    ...stored.flatMap(({ name, fallback }) =>
      schemas.has(name) && fallback === undefined ? `the variable ${name}` : [],
    ),
  ];
  if (kept.length > 0) {
    const message = `Cluster ${name} has ${listOf(kept)}, which its file lacks and never had, so refit keeps that. Add it to the file. To remove it, apply that file and then take it out.`;
    yield warning('topology-field-kept', message, placeIn(document, 'spec.topology', name));
  }
  const outdated = stored.filter(
    ({ value, fallback }) =>
      fallback !== undefined && diffFields(fallback, value).some(({ before }) => before !== undefined),
  );
  if (outdated.length > 0) {
    const message = `Cluster ${name} keeps its stored value for ${listOf(outdated.map((each) => each.name))}, and not the class's default. A client-side "kubectl apply" of its file may reset that and replace machines, so write the value that you want in the file.`;
    yield note('default-not-followed', message, placeIn(document, VARIABLES, name));
  }
}
