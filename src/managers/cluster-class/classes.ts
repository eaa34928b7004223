import { Kind } from '../../kube/kinds.js';
import { type KubeObject, keyOf, type ObjectRef, objectKey, refTo } from '../../kube/objects.js';
import type { Cluster } from '../../model/cluster.js';
import { classOf, slotIn, slotsOf, usesClass } from '../../model/cluster-class.js';
import type { Document } from '../../model/desired.js';
import { gitOpsToolOf } from '../../model/gitops.js';
import type { Objects } from '../../model/objects.js';
import { referencesOf } from '../../model/references.js';
import type { StepOf } from '../../plan/step.js';
import { blankStep } from '../../plan/steps/base.js';
import type { ObjectWrite } from '../../plan/write.js';
import { distinctWrites, type Edit, editOf, succeeding, writeOf } from '../../planner/manifests/edits.js';
import {
  describeEdit,
  type ResolvedTemplate,
  removalOf,
  resolveTemplate,
  templatesInUse,
} from '../../planner/manifests/templates.js';
import { documentsOf, placeIn, type Scope } from '../../planner/scope.js';
import { hiddenTextsOf } from '../../planner/secrets.js';
import type { HiddenTexts } from '../../secrets/placeholders.js';
import { sortedBy, unique } from '../../support/collections.js';
import { withValue } from '../../support/json.js';
import { count } from '../../support/words.js';

/** A ClusterClass with its templates, by slot id. */
export interface Blueprint {
  object: KubeObject;
  templates: ReadonlyMap<string, KubeObject | undefined>;
  /** Its Go templates are run with their hidden text. */
  texts: HiddenTexts;
}

/** A ClusterClass that the files describe, and what they do to it. */
export interface ClassPlan {
  edit: Edit;
  after: Blueprint;
  /** By slot id. */
  templates: ReadonlyMap<string, ResolvedTemplate>;
  /** New templates, then the class, then the deletion of the templates that it no longer names. */
  writes: ObjectWrite[];
  /** The steps of other classes that must stop using a template before this one deletes it. */
  needs: string[];
  /** The clusters that use it today, in every namespace. */
  users: Cluster[];
}

export function isWritten(plan: ClassPlan | undefined): plan is ClassPlan {
  return plan !== undefined && plan.writes.length > 0;
}

export function blueprintIn(objects: Objects, object: KubeObject, texts: HiddenTexts): Blueprint {
  const templates = new Map(slotsOf(object).map(({ id, template }) => [id, objects.get(template)]));
  return { object, templates, texts };
}

export function liveBlueprint(scope: Scope, ref: ObjectRef | undefined): Blueprint | undefined {
  const object = scope.fleet.objects.get(ref);
  return object && blueprintIn(scope.fleet.objects, object, hiddenTextsOf(scope));
}

export function stepIdOf({ edit }: ClassPlan): string {
  return `class/${edit.next.metadata.namespace}/${edit.next.metadata.name}`;
}

/** By the class's key, in the order of their steps. */
export function planClasses(scope: Scope): Map<string, ClassPlan> {
  const documents = documentsOf(scope, Kind.clusterClass);
  const isLive = ({ object }: Document) => scope.fleet.objects.get(refTo(object)) !== undefined;
  const existing = documents.filter(isLive).map((document) => planClass(scope, document));
  const changing = new Set(existing.filter(isWritten).map(({ edit }) => keyOf(edit.next)));
  const added = documents
    .filter((document) => !isLive(document))
    .map((document) => planClass(scope, document, predecessorOf(scope, document, changing)));
  const plans = sortedBy([...existing, ...added], stepIdOf);
  addRemovals(scope, plans);
  return new Map(plans.map((plan) => [keyOf(plan.edit.next), plan]));
}

/**
 * The class that a cluster leaves for this new one, which the plan compares it with. Apply may copy hidden text from
 * it, so it cannot be a class that the plan changes.
 */
function predecessorOf(
  scope: Scope,
  { object }: Document,
  changing: ReadonlySet<string>,
): KubeObject | undefined {
  const { objects } = scope.fleet;
  const left = documentsOf(scope, Kind.cluster)
    .filter((cluster) => usesClass(cluster.object, refTo(object)))
    .flatMap((cluster) => objects.get(refTo(cluster.object)) ?? [])
    .flatMap((cluster) => objects.get(classOf(cluster)) ?? [])
    .filter((each) => each.metadata.namespace === object.metadata.namespace && !changing.has(keyOf(each)));
  return sortedBy(left, keyOf)[0];
}

function planClass(outer: Scope, document: Document, predecessor?: KubeObject): ClassPlan {
  const scope = { ...outer, gitOps: gitOpsToolOf(outer.fleet.objects.get(refTo(document.object))) };
  const merged = editOf(scope, document);
  const templates = new Map<string, ResolvedTemplate>();
  let { next } = merged;
  for (const { id, path, template } of slotsOf(merged.next)) {
    if (!template) continue;
    const place = placeIn(document, slotIn(document.object, id)?.path);
    const current = slotIn(merged.live ?? predecessor, id)?.template;
    const resolved = resolveTemplate(scope, template, { current, place, isCopied: true });
    templates.set(id, resolved);
    next = withValue(next, `${path}.name`, resolved.name);
  }
  const edit = { ...merged, next };
  const templateWrites = [...templates.values()].map(({ create, relabel }) => create ?? relabel);
  const write = writeOf(edit);
  return {
    edit,
    after: {
      object: next,
      templates: new Map([...templates].map(([id, { object }]) => [id, object])),
      texts: hiddenTextsOf(scope),
    },
    templates,
    writes: distinctWrites([
      ...templateWrites,
      write && predecessor ? { ...write, succeeds: succeeding(predecessor) } : write,
    ]),
    needs: [],
    users: [...scope.fleet.clusters.values()].filter(({ object }) => usesClass(object, refTo(next))),
  };
}

/** A superseded template is deleted by the last of the classes that leave it. */
function addRemovals(scope: Scope, plans: ClassPlan[]): void {
  const inUse = templatesInUse(
    scope,
    plans.map(({ edit }) => edit.next),
  );
  const removals = plans.flatMap(({ edit, templates }) =>
    [...templates].map(([id, successor]) =>
      removalOf(scope, slotIn(edit.live, id)?.template, successor, inUse),
    ),
  );
  for (const removal of distinctWrites(removals)) {
    const isRemoved = (ref: ObjectRef) => objectKey(ref) === objectKey(removal.object);
    const leaving = plans.filter(({ edit }) => edit.live && referencesOf(edit.live).some(isRemoved));
    const last = leaving.pop();
    last?.writes.push(removal);
    last?.needs.push(...leaving.map(stepIdOf));
  }
}

export function classStep(plan: ClassPlan): StepOf<'class.apply'> {
  const { edit, writes, users, templates } = plan;
  const { name, namespace = 'default' } = edit.next.metadata;
  const edits = [...templates.values()].filter(({ edited }) => edited.length > 0).map(describeEdit);
  const { fetched } = edit.document;
  const origin = fetched ? [`a cluster needs it, so it is taken from ${fetched.reference}`] : [];
  return {
    ...blankStep(),
    id: stepIdOf(plan),
    kind: 'class.apply',
    summary: edit.live
      ? `Update ClusterClass ${name}, which reaches ${count(users.length, 'cluster')}`
      : `Add ClusterClass ${name}`,
    needs: unique(plan.needs),
    class: { namespace, name },
    reaches: users.map((user) => ({ namespace: user.namespace, name: user.name })),
    reasons: unique([...origin, ...edits]).map((message) => ({ message })),
    writes,
    artifacts: fetched && [{ type: 'file', reference: fetched.reference, digest: fetched.digest }],
  };
}
