import { generationOf, inGeneration } from '../api/conversion.js';
import { Kind } from '../kube/kinds.js';
import { Annotation } from '../kube/names.js';
import { type KubeObject, keyOf, objectKey, objectName, refTo } from '../kube/objects.js';
import type { Desired, Document } from '../model/desired.js';
import { annotationOf, Mark } from '../model/marks.js';
import { referencesOf } from '../model/references.js';
import type { Snapshot } from '../model/snapshot.js';
import { redactValues } from '../model/stack-values.js';
import { blocker, type Finding, warning } from '../plan/finding.js';
import { type Draft, sealedPlan } from '../plan/seal.js';
import type { ObjectWrite } from '../plan/write.js';
import { secretsOf } from '../secrets/key.js';
import {
  blanked,
  type HiddenTexts,
  idOf,
  isUncomparable,
  PLACEHOLDER,
  placeholdersIn,
  REDACTED,
  replacePlaceholders,
  textBehind,
  unhidden,
} from '../secrets/placeholders.js';
import { redact } from '../secrets/redact.js';
import { variableShower } from '../secrets/variables.js';
import { groupBy } from '../support/collections.js';
import { mapTexts, textsOf } from '../support/fields.js';
import type { Json } from '../support/json.js';
import { perObject } from '../support/memoized.js';
import { listOf } from '../support/words.js';
import type { PlanContext } from './context.js';
import { restoreKeptTexts } from './kept-texts.js';

type Sides = Pick<PlanContext, 'desired' | 'snapshot'>;

/** The value with its hidden text, for a check whose findings quote none of it. */
export function revealed<Value extends Json>({ desired, snapshot }: Sides, value: Value): Value {
  return unhidden(value, desired.vault, snapshot.vault);
}

const keepersOf = perObject(({ vault }: Desired) =>
  perObject(
    (snapshot: Snapshot): HiddenTexts => ({
      hide: (text) => (vault ?? snapshot.vault)?.hide(text) ?? REDACTED,
      textOf: (placeholder) => textBehind(placeholder, [vault, snapshot.vault]),
    }),
  ),
);

/** The hidden text of both sides, to which the planner can add what it derives from that. */
export const hiddenTextsOf = ({ desired, snapshot }: Sides) => keepersOf(desired)(snapshot);

/** Adjusts the placeholders in the files and the snapshot so that an ordinary diff of the two is right. */
export function comparable(files: Desired, current: Snapshot): Sides & { findings: Finding[] } {
  const observed = current.vault || !files.vault ? current : hiddenAnew(current, files.vault);
  const all = [...files.documents.map(({ object }) => object), ...observed.objects];
  const show = variableShower(all, [files.vault, observed.vault]);
  const objects = observed.objects.map(show);
  const kinds = new Set(files.documents.map(({ object }) => object.kind));
  const isDescribable = ({ kind }: KubeObject) => kinds.has(kind);
  const counterpartOf = counterparts(objects, isDescribable);
  const liveOf = counterparts(observed.objects, isDescribable);
  const restored = files.documents.map((document) => restoreKeptTexts(document, liveOf, files, observed));
  const compared = restored.map(({ document }) =>
    takenAsUnchanged({ ...document, object: show(withoutCopy(document.object)) }, counterpartOf),
  );
  return {
    desired: { ...files, documents: compared.map(({ document }) => document) },
    snapshot: { ...observed, objects },
    findings: [
      ...files.documents.flatMap((document) => copiedPlaceholders(document, files)),
      ...[...restored, ...compared].flatMap(({ findings }) => findings),
    ],
  };
}

/** Redacts a snapshot from the first release, which hid less. The text that it did hide cannot be recovered. */
function hiddenAnew(snapshot: Snapshot, texts: HiddenTexts): Snapshot {
  const vault = {
    hide: (text: string) => (text.includes(REDACTED) ? REDACTED : texts.hide(text)),
    textOf: (placeholder: string) => texts.textOf(placeholder),
    workflows: new Map(),
  };
  const objects = snapshot.objects.map((object) => redact(object, vault));
  const helmReleases = snapshot.helmReleases?.map((each) => ({ ...each, values: redactValues(each.values) }));
  return { ...snapshot, objects, helmReleases, ...secretsOf(vault, objects) };
}

/** Drops kubectl's last-applied annotation, which an exported file carries and whose hidden text must not be written. */
function withoutCopy(object: KubeObject): KubeObject {
  const { [Annotation.lastApplied]: copy, ...annotations } = object.metadata.annotations ?? {};
  return copy === undefined ? object : { ...object, metadata: { ...object.metadata, annotations } };
}

const contentOf = (object: KubeObject): KubeObject => ({ ...withoutCopy(object), status: undefined });

function copiedPlaceholders({ object, locate }: Document, { vault }: Desired): Finding[] {
  // After a word it is prose, as in "the join token (secret)".
  const isCopied = (text: string) =>
    [...placeholdersIn(text.replaceAll(/\w \(secret\)(?!<)/g, ''))].some(
      (each) => vault?.textOf(each) === undefined,
    );
  const paths = [...textsOf(contentOf(object))].filter(([, text]) => isCopied(text));
  if (paths.length === 0) return [];
  const name = objectName(object);
  const message = `${name} has "(secret)" at ${listOf(paths.map(([path]) => path))}, as a plan or a snapshot shows it. Put the real text there.`;
  return [blocker('secret-placeholder', message, { object: name, location: locate() })];
}

/** The live object that a document describes. For a template that was regenerated, it is the one in use. */
function counterparts(
  all: readonly KubeObject[],
  isDescribable: (object: KubeObject) => boolean,
): (file: KubeObject) => KubeObject | undefined {
  const objects = all.filter(isDescribable);
  const nameInFiles = (object: KubeObject) => annotationOf(object, Mark.templateOf) ?? object.metadata.name;
  const families = groupBy(objects, (object) => objectKey({ ...refTo(object), name: nameInFiles(object) }));
  const renamed = new Map(
    objects.filter((each) => annotationOf(each, Mark.templateOf)).map((each) => [keyOf(each), each]),
  );
  let inUse: Set<string> | undefined;
  return (file) => {
    const family = families.get(keyOf(file)) ?? [];
    // An exported file calls a regenerated template by its name in the cluster.
    if (family.length < 2) return family[0] ?? renamed.get(keyOf(file));
    inUse ??= new Set(all.flatMap(referencesOf).map(objectKey));
    return family.find((template) => inUse?.has(keyOf(template))) ?? family[0];
  };
}

/**
 * A saved snapshot cannot tell whether a text is the one that it hides, or anybody could test a guess against it. So
 * where all around a hidden text is as it was, the file is given the snapshot's placeholder, and the plan says so.
 */
function takenAsUnchanged(
  document: Document,
  counterpartOf: (file: KubeObject) => KubeObject | undefined,
): { document: Document; findings: Finding[] } {
  const { object } = document;
  const live = placeholdersIn(contentOf(object)).size > 0 ? counterpartOf(object) : undefined;
  if (!live || ![...placeholdersIn(contentOf(live))].some(isUncomparable)) return { document, findings: [] };

  const theirs = textsOf(contentOf(inGeneration(live, generationOf(object))));
  const ours = textsOf(contentOf(object));
  const assumed: string[] = [];
  const content = mapTexts(contentOf(object), (text, path) => {
    const their = theirs.get(path);
    if (their === undefined || blanked(their) !== blanked(text) || isResized(path, ours, theirs)) return text;
    const inOrder = their.match(PLACEHOLDER)?.values();
    const taken = replacePlaceholders(text, (own) => {
      const other = inOrder?.next().value ?? own;
      return isUncomparable(other) ? other : own;
    });
    if (taken !== text) assumed.push(path);
    return taken;
  });
  const name = objectName(object);
  const taken =
    assumed.length > 0
      ? `the plan keeps what the cluster has at ${listOf(assumed, 3)}`
      : 'it is taken to have changed';
  const message = `A snapshot cannot tell whether the hidden text of ${name} has changed, so ${taken}. If that is wrong, plan against the cluster.`;
  const finding = warning('secrets-not-compared', message, {
    object: name,
    location: document.locate(['spec']),
  });
  return { document: { ...document, object: content }, findings: [finding] };
}

/** Once a list of commands has changed in length, its items can no longer be matched by index. */
function isResized(path: string, ours: Map<string, string>, theirs: Map<string, string>): boolean {
  const [, list] = /^(.*)\[\d+\]$/.exec(path) ?? [];
  if (list === undefined) return false;
  let length = 0;
  while (ours.has(`${list}[${length}]`) && theirs.has(`${list}[${length}]`)) length++;
  return ours.has(`${list}[${length}]`) || theirs.has(`${list}[${length}]`);
}

export function withRevealedSteps(draft: Draft, sides: Sides): Draft {
  // A Secret's data is never revealed. Other writes show their text, and so need no list of `secrets`.
  const show = (write: ObjectWrite) =>
    write.object.kind === Kind.secret.kind ? write : revealed(sides, { ...write, secrets: undefined });
  const steps = draft.steps.map((step) =>
    blanked({ ...step, writes: step.writes.map(show), effects: revealed(sides, step.effects) }),
  );
  return { ...draft, steps };
}

/** Makes a plan safe to save. One whose hidden text cannot be bound is tied to no cluster, and so cannot be applied. */
export function sealed(draft: Draft, { desired, snapshot }: Sides): Draft {
  const plan = sealedPlan(draft, snapshot, desired.vault);
  if (!plan.identity || snapshot.key || ![...placeholdersIn(plan.steps)].some(idOf)) return plan;
  const message =
    'This plan cannot be applied, since nothing would tell if its hidden text were edited afterwards. ' +
    'Plan again with the CRD hardware.tinkerbell.org or a Cluster API Cluster among what refit can read.';
  return {
    ...plan,
    identity: undefined,
    findings: [warning('secrets-not-bound', message), ...plan.findings],
  };
}
