import { Kind } from '../../kube/kinds.js';
import { type KubeObject, keyOf, type ObjectRef, objectKey, objectName, refTo } from '../../kube/objects.js';
import type { Cluster } from '../../model/cluster.js';
import { classOf, slotsOf } from '../../model/cluster-class.js';
import { blocker, type Finding } from '../../plan/finding.js';
import type { ObjectWrite } from '../../plan/write.js';
import { isDefined } from '../../support/collections.js';
import { sameJson } from '../../support/json.js';
import {
  distinctWrites,
  documentsOf,
  type Edit,
  editOf,
  placeIn,
  type Scope,
  withField,
  writeOf,
} from '../cluster-api/edits.js';
import {
  type ResolvedTemplate,
  removalOf,
  resolveTemplate,
  secretsUnknown,
} from '../cluster-api/templates.js';

/** A ClusterClass with its templates, by slot id. */
export interface Blueprint {
  object: KubeObject;
  templates: ReadonlyMap<string, KubeObject | undefined>;
}

/** A ClusterClass that the files describe, and what they do to it. */
export interface ClassPlan {
  edit: Edit;
  after: Blueprint;
  /** By slot id. */
  templates: ReadonlyMap<string, ResolvedTemplate>;
  /** New templates, then the class, then the deletion of the templates that it no longer names. */
  writes: ObjectWrite[];
  /** The clusters that use it today, in every namespace. */
  users: Cluster[];
  findings: Finding[];
}

export function liveBlueprint({ fleet }: Scope, ref: ObjectRef | undefined): Blueprint | undefined {
  const object = fleet.objects.get(ref);
  return (
    object && {
      object,
      templates: new Map(slotsOf(object).map(({ id, template }) => [id, fleet.objects.get(template)])),
    }
  );
}

export function stepIdOf({ edit }: ClassPlan): string {
  return `class/${edit.next.metadata.namespace}/${edit.next.metadata.name}`;
}

/** By the class's key. */
export function planClasses(scope: Scope): Map<string, ClassPlan> {
  return new Map(
    documentsOf(scope, Kind.clusterClass).map((document) => [
      keyOf(document.object),
      planClass(scope, editOf(scope, document)),
    ]),
  );
}

function planClass(scope: Scope, merged: Edit): ClassPlan {
  const { document, live } = merged;
  const slotIn = (object: KubeObject | undefined, id: string) =>
    object && slotsOf(object).find((slot) => slot.id === id);
  const slots = slotsOf(merged.next).flatMap(({ id, path, template }) => {
    const current = slotIn(live, id)?.template;
    const place = placeIn(document, slotIn(document.object, id)?.path);
    return template
      ? [{ id, path, current, resolved: resolveTemplate(scope, template, { current, place }) }]
      : [];
  });
  const next = slots.reduce(
    (object, { path, resolved }) => withField(object, `${path}.name`, resolved.name),
    merged.next,
  );
  const edit = { ...merged, next };
  const templates = slots.map(({ resolved }) => resolved);
  const stillNamed = slotsOf(next).map(({ template }) => template && objectKey(template));
  const removals = slots
    .filter(({ current }) => current && !stillNamed.includes(objectKey(current)))
    .map(({ current, resolved }) => removalOf(scope, current, resolved, [live].filter(isDefined)));
  const usesIt = ({ object }: Cluster) => {
    const used = classOf(object);
    return used !== undefined && objectKey(used) === keyOf(next);
  };
  return {
    edit,
    after: { object: next, templates: new Map(slots.map(({ id, resolved }) => [id, resolved.object])) },
    templates: new Map(slots.map(({ id, resolved }) => [id, resolved])),
    writes: distinctWrites([
      ...templates.map(({ create, relabel }) => create ?? relabel),
      writeOf(scope, edit),
      ...removals,
    ]),
    users: [...scope.fleet.clusters.values()].filter(usesIt),
    findings: [
      ...templates.flatMap((template) => [...template.findings, ...collision(scope, template)]),
      ...secretsUnknown(edit),
    ],
  };
}

/** A class from a repository must never come to rest on a template of unknown content. */
function collision(scope: Scope, { wanted }: ResolvedTemplate): Finding[] {
  const document = scope.documentFor(wanted);
  if (!document?.fetched) return [];
  const { live, next, changedSecrets } = editOf(scope, document);
  if (!live || (sameJson(live.spec, next.spec) && !changedSecrets?.length)) return [];
  const message = `${objectName(refTo(live))} comes with the missing class, but exists in ${wanted.namespace} with other content. Delete it, or put the class and its templates in your files.`;
  return [blocker('class-object-exists', message, placeIn(document))];
}
