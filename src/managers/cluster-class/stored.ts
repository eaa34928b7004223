import { defaultsFor } from '../../control-planes/planners.js';
import type { KubeObject } from '../../kube/objects.js';
import { missingDefaults, variableSchemas, variableValues } from '../../model/class-variables.js';
import { classOf } from '../../model/cluster-class.js';
import { annotationOf, Mark } from '../../model/marks.js';
import { type Finding, note } from '../../plan/finding.js';
import { type Edit, withRecord, writeOf } from '../../planner/manifests/edits.js';
import { fieldsOf, lastAppliedTo, recordedFields } from '../../planner/manifests/field-record.js';
import { tokenFor } from '../../planner/manifests/unknowns.js';
import { placeIn } from '../../planner/scope.js';
import { placeholdersIn } from '../../secrets/placeholders.js';
import { unique } from '../../support/collections.js';
import { isObject, type Json, type JsonObject, keysOfBoth, sameJson, withValue } from '../../support/json.js';
import type { Blueprint } from './classes.js';
import { allGenerated } from './rendering.js';
import { unknownVariables } from './variable-checks.js';
import { VARIABLES, variablesOf } from './views.js';

// What the webhooks, and refit itself, add to a Cluster and a class's templates when they are written.

const namesOf = (variables: JsonObject[]) => variables.map(({ name }) => String(name));

/** The edited Cluster with its variables as the webhook will store them, given its old class and its new one. */
export function withStoredVariables(
  { live, file, next, gitOps }: Edit,
  oldClass?: KubeObject,
  newClass?: KubeObject,
): KubeObject {
  // A default that the webhook filled in is in no file, and must go once the class has no such variable.
  const [defaults, given] = [variableValues([], oldClass), namesOf(variablesOf(file))];
  // A parked run may have written the class already.
  const dropped = live && oldClass ? unknownVariables(live, oldClass).map(({ name }) => name) : [];
  const isLeftover = (name: string) =>
    newClass !== undefined &&
    (name in defaults || dropped.includes(name)) &&
    !given.includes(name) &&
    !variableSchemas(newClass).has(name);
  const before = variablesOf(live);
  // Argo CD's client-side apply replaces the whole list, so the webhook fills in today's defaults.
  const isReplaced =
    gitOps === 'Argo CD' && live && lastAppliedTo(live) && given.length > 0 && !sameJson(live, next);
  const after = variablesOf(next).filter(({ name }) =>
    isReplaced ? given.includes(String(name)) : !isLeftover(String(name)),
  );
  const rebases = !sameJson(classOf(live ?? next), classOf(next));
  if (sameJson(before, after) && (!rebases || after.length === 0)) return next;

  // The webhook appends every default that the list lacks, and apply expects to find the list that it wrote.
  const values = variableValues(after, newClass);
  const variables = unique([...namesOf([...before, ...after]), ...Object.keys(values)])
    .filter((name) => values[name] !== undefined)
    .map((name) => {
      const [current, wanted] = [before, after].map((list) => list.find((each) => each.name === name));
      return storedVariable(name, { current, wanted }, newClass);
    });
  return withValue(next, VARIABLES, variables.length > 0 ? variables : undefined);
}

export function withMissingDefaults(cluster: KubeObject, clusterClass: KubeObject | undefined): KubeObject {
  const added = missingDefaults(cluster, clusterClass).map((name) => storedVariable(name, {}, clusterClass));
  return added.length > 0 ? withValue(cluster, VARIABLES, [...variablesOf(cluster), ...added]) : cluster;
}

/** Taking out a value that the webhook would put back is no change. */
function storedVariable(
  name: string,
  { current, wanted }: { current?: JsonObject; wanted?: JsonObject },
  clusterClass: KubeObject | undefined,
): JsonObject {
  const defaulted = (variable?: JsonObject) => variableValues(variable ? [variable] : [], clusterClass)[name];
  const value = defaulted(wanted);
  if (current && sameJson(defaulted(current), value)) return current;
  // Apply takes a Cluster's new hidden text from its own file. The webhook fills in a default where it is left out.
  const takesHiddenDefault = placeholdersIn(value).size > placeholdersIn(wanted?.value).size;
  return takesHiddenDefault ? (wanted ?? { name }) : { ...wanted, name, value };
}

/**
 * refit records a file's fields in an annotation, which a patch that reads all of a Cluster's annotations can see.
 * In that case the record is written only when it changes, and as part of the edit, so that its effect is planned.
 */
export function withRecordIfRead(edit: Edit, blueprint: Blueprint | undefined): Edit {
  const { live, file, next } = edit;
  if (!live || !writeOf(edit)) return edit;
  const recorded = withRecord(edit, next);
  const [without, withIt] = [next, recorded].map((cluster) =>
    allGenerated({ cluster, blueprint }).map(({ spec, external }) => ({ spec, external })),
  );
  if (sameJson(without, withIt)) return edit;
  const isChanged = !sameJson(recordedFields(live, false), fieldsOf(file));
  return { ...edit, next: isChanged ? recorded : next, keepsRecord: true };
}

/** Explains a rollout that is caused by that record, and by nothing in the files. */
export function noteRecordRead({ document, live, next, keepsRecord }: Edit): Finding[] {
  if (!keepsRecord || annotationOf(live, Mark.fields) === annotationOf(next, Mark.fields)) return [];
  const { name } = next.metadata;
  const message = `A patch may read all of ${name}'s annotations, and refit records the file's new fields in ${Mark.fields}. The plan counts that as a change to what the patch generates.`;
  return [note('record-read-by-patch', message, placeIn(document, 'metadata'))];
}

/**
 * A provider's webhook and CRD add defaults to a new template, and refit knows few of them. A field that today's
 * template has, and that no file set, may be such a default. So it is marked unknown in the new template.
 */
export function withProviderDefaults(blueprint: Blueprint, today: Blueprint | undefined): Blueprint {
  const templates = [...blueprint.templates].map(([id, template]) => {
    const stored = today?.templates.get(id);
    return [id, template && stored ? withUnknownDefaults(template, stored) : template] as const;
  });
  return { ...blueprint, templates: new Map(templates) };
}

function withUnknownDefaults(template: KubeObject, stored: KubeObject): KubeObject {
  const isNew = template.metadata.uid === undefined && stored.metadata.uid !== undefined;
  const isAlike = template.apiVersion === stored.apiVersion && template.kind === stored.kind;
  if (!isNew || !isAlike || defaultsFor(template)) return template;
  return { ...template, spec: withUnknowns(template.spec, stored.spec, recordedFields(stored, false)?.spec) };
}

type Maybe = Json | undefined;

function withUnknowns(written: Maybe, stored: Maybe, recorded: Maybe): Maybe {
  if (written === undefined && (recorded !== undefined || stored === undefined)) return undefined;
  if (!isObject(stored)) return written ?? tokenFor('default');
  if (written !== undefined && !isObject(written)) return written;
  const [own, owned] = [written ?? {}, isObject(recorded) ? recorded : {}];
  const members = keysOfBoth(own, stored).map((key) => [
    key,
    withUnknowns(own[key], stored[key], owned[key]),
  ]);
  return Object.fromEntries(members.filter(([, member]) => member !== undefined));
}
