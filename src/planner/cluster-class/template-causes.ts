import { keyOf, objectName, refTo } from '../../kube/objects.js';
import { classOf, instanceKind, slotIn } from '../../model/cluster-class.js';
import type { Group } from '../../model/group.js';
import { annotationOf, Mark } from '../../model/marks.js';
import { redactedPaths } from '../../model/secrets.js';
import { topologySettings } from '../../model/topology.js';
import { groupBy } from '../../support/collections.js';
import type { FieldChange } from '../../support/fields.js';
import { type Json, sameJson, valueAt } from '../../support/json.js';
import { listOf } from '../../support/words.js';
import { type Cause, causeOf, isBlankChange, sparingFounder } from '../cluster-api/triggers.js';
import type { Backlog } from './backlog.js';
import {
  changesBetween,
  type Generated,
  type GroupSource,
  generated,
  outerChanges,
  ownVariables,
  type Part,
  slotIdOf,
} from './rendering.js';
import { isKnown } from './unknowns.js';

/** The secrets that a round changes, which no comparison of redacted objects can show. */
export interface SecretChanges {
  /** Their paths in a slot's template. */
  inTemplate(slotId: string): string[];
  /** One changes in the Cluster or in the class itself, from where a patch may take it. */
  forPatches: boolean;
}

/** A group before a round, and after it. */
export interface Sides {
  before: GroupSource;
  after: GroupSource;
  /** The group as it is today. */
  live?: Group;
  backlog?: Backlog;
  secrets?: SecretChanges;
}

const possibly = (message: string): Cause => ({ certainty: 'possible', message });

/** Why one of a group's generated objects may change in a way that replaces machines. */
export function* templateCauses(sides: Sides, part: Part): Generator<Cause> {
  const { before, after, secrets } = sides;
  const [old, next] = [generated(before, part), generated(after, part)];
  if ((secrets?.forPatches || dropsSecret(before, after)) && next?.isPatched !== false)
    yield possibly('a secret changes that a patch may use');
  if (!old || !next) {
    if (sameJson(inputsOf(before, part), inputsOf(after, part))) return;
    const unseen = after.blueprint
      ? `a template of ${objectName(refTo(after.blueprint.object))}`
      : 'its class';
    yield possibly(`refit has not seen ${unseen}, so cannot tell what the change does`);
    return;
  }

  const { kind } = next.template;
  const causes = fieldCauses(sides, part, old, next);
  yield* causes;
  if (old.external !== next.external)
    yield possibly('an external patch is given other input, and refit cannot run it');
  if (causes.length > 0) return;

  if (nameInFiles(old) !== nameInFiles(next) && redactedPaths(next.spec ?? null).length > 0) {
    yield possibly(`its new ${kind} holds secrets, which were not compared with the old one's`);
  }
  if (patchesOf(before) !== patchesOf(after) && next.patchesHoldSecrets) {
    yield possibly(`the patches for its ${kind} hold secrets, which were not compared with the old class's`);
  }
}

/** What takes its place, a default or the Cluster's own value, may be a secret too, and then looks the same. */
function dropsSecret(before: GroupSource, after: GroupSource): boolean {
  const secretsOf = ({ cluster, entry }: GroupSource) =>
    redactedPaths({
      variables: valueAt(cluster, 'spec.topology.variables'),
      own: topologySettings(cluster, entry).variables,
    });
  const kept = secretsOf(after);
  return secretsOf(before).some((path) => !kept.includes(path));
}

/** What one changed field does. Any change makes the controller replace a group's template, and so its machines. */
function effectOf(change: FieldChange, part: Part, kind: string): Cause[] {
  const cause =
    part === 'controlPlane'
      ? causeOf(instanceKind({ kind }), change)
      : { certainty: isBlankChange(change) ? ('possible' as const) : ('certain' as const), message: '' };
  if (!cause) return [];
  return [{ ...cause, certainty: isKnown(change) ? cause.certainty : 'possible', field: change.path }];
}

/** One cause for the fields that are sure to replace machines, and one for those that may. */
function fieldCauses({ live, after, secrets }: Sides, part: Part, old: Generated, next: Generated): Cause[] {
  const { kind } = next.template;
  const secretPaths = secrets?.inTemplate(slotIdOf(after, part)) ?? [];
  const changes = [
    ...changesBetween(old, next),
    ...(part === 'controlPlane' ? [] : outerChanges(old.template, next.template)),
    ...secretPaths.map((path) => ({ path: path.replace(/^spec\.template\./, '') })),
  ];
  const effects = changes.flatMap((change) => effectOf(change, part, kind));
  const judged = part === 'controlPlane' && live ? sparingFounder(effects, live) : effects;
  const isSure = ({ certainty, field }: Cause) =>
    certainty === 'certain' &&
    !next.external &&
    !(next.isPatched && secretPaths.includes(`spec.template.${field}`));
  return [...groupBy(judged, isSure)]
    .sort(([a], [b]) => Number(b) - Number(a))
    .map(([sure, alike]) => {
      const fields = listOf(
        alike.map(({ field = '' }) => field.replace(/^spec\./, '')),
        3,
      );
      return sure
        ? { certainty: 'certain', message: `its ${kind} changes in ${fields}` }
        : possibly(`its ${kind} may change in ${fields}`);
    });
}

function nameInFiles({ template }: Generated): string {
  return `${template.metadata.namespace}/${annotationOf(template, Mark.templateOf) ?? template.metadata.name}`;
}

/** What decides which patches a group gets. */
function patchesOf({ blueprint, entry }: GroupSource): string {
  return `${blueprint && keyOf(blueprint.object)} ${entry?.class}`;
}

/** Without the class or one of its templates, any change to what it is given may change what it makes. */
function inputsOf(source: GroupSource, part: Part): Json {
  const { blueprint, cluster, entry } = source;
  const slot = slotIn(blueprint?.object, slotIdOf(source, part));
  if (blueprint && !slot) return null;
  return {
    template: slot?.template?.name ?? `${classOf(cluster)?.name}/${entry?.class}`,
    patches: valueAt(blueprint?.object, 'spec.patches'),
    variables: ownVariables(source, part),
  };
}
