import { keyOf, objectName, refTo } from '../../kube/objects.js';
import { classOf, slotIn } from '../../model/cluster-class.js';
import { annotationOf, Mark } from '../../model/marks.js';
import { redactedPaths } from '../../model/secrets.js';
import { topologySettings } from '../../model/topology.js';
import type { Certainty } from '../../plan/steps/base.js';
import type { FieldChange } from '../../support/fields.js';
import { type Json, sameJson, valueAt, withValue } from '../../support/json.js';
import { listOf } from '../../support/words.js';
import { type Cause, causeOf, isBlankChange } from '../cluster-api/triggers.js';
import { isKnown } from './patches.js';
import {
  changesBetween,
  type Generated,
  type GroupSource,
  generated,
  ownVariables,
  type Part,
  slotIdOf,
} from './rendering.js';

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
  secrets?: SecretChanges;
}

const possibly = (message: string): Cause => ({ certainty: 'possible', message });

/** Why one of a group's generated objects may change in a way that replaces machines. */
export function* templateCauses({ before, after, secrets }: Sides, part: Part): Generator<Cause> {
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
  const causes = fieldCauses(part, old, next, secrets?.inTemplate(slotIdOf(after, part)) ?? []);
  yield* causes;
  if (old.external !== next.external)
    yield possibly('an external patch is given other input, and refit cannot run it');
  if (causes.length > 0) return;

  // The control plane is patched in place. A group's template is cloned whole, and so rotated for more than its inner spec.
  if (part !== 'controlPlane' && !sameJson(outerParts(old), outerParts(next))) {
    yield possibly(`its ${kind} changes outside spec.template.spec`);
  }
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

/** One cause for the fields that are sure to replace machines, and one for those that may. */
function fieldCauses(part: Part, old: Generated, next: Generated, secretPaths: string[]): Cause[] {
  const { kind } = next.template;
  const fields: Record<Certainty, string[]> = { certain: [], possible: [] };
  const add = (change: FieldChange, isSure: boolean) => {
    const effect =
      part === 'controlPlane' ? causeOf(kind.replace(/Template$/, ''), change)?.certainty : 'certain';
    if (effect) fields[isSure ? effect : 'possible'].push(change.path.replace(/^spec\./, ''));
  };
  for (const change of changesBetween(old, next))
    add(change, isKnown(change) && !isBlankChange(change) && !next.external);
  // A patch may overwrite the secret.
  for (const path of secretPaths) add({ path: path.replace(/^spec\.template\./, '') }, !next.isPatched);

  const causes: Cause[] = [];
  const { certain, possible } = fields;
  if (certain.length > 0)
    causes.push({ certainty: 'certain', message: `its ${kind} changes in ${listOf(certain, 3)}` });
  if (possible.length > 0) causes.push(possibly(`its ${kind} may change in ${listOf(possible, 3)}`));
  return causes;
}

function outerParts({ template }: Generated): Json {
  return { kind: template.kind, spec: withValue(template, 'spec.template.spec', {}).spec };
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
