import { fieldsEditedInPlace } from '../../hosts/registry.js';
import { Kind } from '../../kube/kinds.js';
import { Label } from '../../kube/names.js';
import {
  type KubeObject,
  keyOf,
  type ObjectRef,
  objectKey,
  objectName,
  refTo,
  typeKey,
} from '../../kube/objects.js';
import { groupsOf } from '../../model/cluster.js';
import type { Document } from '../../model/desired.js';
import { annotationOf, Mark } from '../../model/marks.js';
import { Objects } from '../../model/objects.js';
import { referencesOf } from '../../model/references.js';
import { digestOfJson, shortDigest } from '../../plan/digest.js';
import { blocker, type Finding, type FindingPlace } from '../../plan/finding.js';
import { deletion, type ObjectWrite } from '../../plan/write.js';
import { blanked, placeholdersIn } from '../../secrets/placeholders.js';
import { sortedBy, unique } from '../../support/collections.js';
import { diffFields } from '../../support/fields.js';
import { sameJson, valueAt, withValue } from '../../support/json.js';
import { listOf } from '../../support/words.js';
import { placeIn, type Scope } from '../scope.js';
import {
  changesOf,
  creationOf,
  type Edit,
  editOf,
  succeeding,
  versionsUncompared,
  writeOf,
} from './edits.js';

/** The template that a reference in the user's files resolves to. */
export interface ResolvedTemplate {
  /** As the files name it. */
  wanted: ObjectRef;
  /** The name that the reference will have. */
  name: string;
  /** As it will be. Absent when it is neither in the files nor in the snapshot. */
  object?: KubeObject;
  create?: ObjectWrite;
  /** A change of labels or annotations, which needs no new name. */
  relabel?: ObjectWrite;
  /** A change to the template in use that must take effect before any machine goes. */
  inPlace?: ObjectWrite;
  /** The fields in which the file differs from the template in use. */
  edited: string[];
  findings: Finding[];
}

interface TemplateUse {
  current?: ObjectRef;
  /** Names that machines of the group were built from. Going back to one of them keeps those machines. */
  builtFrom?: string[];
  /** Machines are built from a controller's copies of it, so no edit in place would reach them. */
  isCopied?: boolean;
  /** Of the reference. */
  place: FindingPlace;
}

/** Leaves room for a digest and a counter within a name's 253 characters. */
const LONGEST_STEM = 236;

/** It is the template that the files call by this name, or was regenerated from it. */
const isVersionOf = (template: KubeObject | undefined, name: string) =>
  template?.metadata.name === name || annotationOf(template, Mark.templateOf) === name;

const sameSpec = (edit: Edit) =>
  edit.uncompared ? isMadeFromFile(edit) : sameJson(edit.live?.spec, edit.next.spec);

/** The name of an edited template, without its counter. */
function stemOf({ metadata, spec }: KubeObject): string {
  return `${metadata.name.slice(0, LONGEST_STEM)}-${shortDigest(digestOfJson(blanked(spec ?? null))).slice(0, 8)}`;
}

/** Whether its name shows that refit created it from this file, even if the server has converted it since. */
function isMadeFromFile({ live, file, uncompared }: Edit): boolean {
  if (uncompared?.shared.length !== 0 || !live?.metadata.name.startsWith(stemOf(file))) return false;
  // The name leaves hidden text out.
  const hidden = placeholdersIn(live.spec);
  return [...placeholdersIn(file.spec)].every((placeholder) => hidden.has(placeholder));
}

/**
 * Controllers compare templates by name alone, and most providers refuse to change one. So an edited template
 * is created under a new name, and the name in the user's files keeps referring to it.
 */
export function resolveTemplate(scope: Scope, wanted: ObjectRef, use: TemplateUse): ResolvedTemplate {
  const { objects } = scope.fleet;
  const family = objects
    .ofType(wanted)
    .filter(
      (template) => template.metadata.namespace === wanted.namespace && isVersionOf(template, wanted.name),
    )
    // A topology's copies inherit their original's annotations, and its controller deletes them.
    .filter(
      ({ metadata }) => metadata.name === wanted.name || !(Label.topologyOwned in (metadata.labels ?? {})),
    );
  const previous = objects.get(use.current);
  const current = family.find((template) => template === previous);
  const document = scope.documentFor(wanted);
  if (!document) return undescribed(scope, wanted, current ?? objects.get(wanted), use);

  const inUse = current && editOf(scope, document, current);
  const changes = inUse ? [...changesOf(inUse), ...(inUse.uncompared?.shared ?? [])] : [];
  const mutable = use.isCopied ? [] : fieldsEditedInPlace(wanted);
  const edited = unique(changes.map(({ path }) => path)).filter((path) => !mutable.includes(path));
  const inPlace = inUse && inPlaceWrite(inUse, mutable, edited.length > 0);
  const existing = inUse && edited.length === 0 ? inUse : findEqual(scope, document, family, use);
  if (existing) {
    const { next: object } = existing;
    const findings = isMadeFromFile(existing) ? [] : versionsUncompared(existing);
    const relabel = inPlace && existing === inUse ? undefined : writeOf(existing);
    return { wanted, edited, name: object.metadata.name, object, relabel, inPlace, findings };
  }

  const merged = inUse ?? editOf(scope, document);
  // The new template is in the file's API version, where the fields of another may mean nothing.
  const edit = merged.next.apiVersion === merged.file.apiVersion ? merged : { ...merged, next: merged.file };
  const { name, findings } = family.length === 0 ? { name: wanted.name, findings: [] } : newName(scope, edit);
  const object = regenerated(edit, name);
  const succeeds = succeeding(previous?.kind === wanted.kind ? previous : undefined);
  const create = { ...creationOf(edit, object), succeeds };
  return { wanted, edited, name, object, create, inPlace, findings };
}

/** Writes these fields to the template in use. If it is being replaced, the rest of the edit is left to the new one. */
function inPlaceWrite(edit: Edit, fields: string[], isReplaced: boolean): ObjectWrite | undefined {
  const { live, next } = edit;
  const changed = fields.filter((path) => !sameJson(valueAt(live, path), valueAt(next, path)));
  if (!live || changed.length === 0) return undefined;
  if (!isReplaced) return writeOf(edit);
  const to = changed.reduce((object, path) => withValue(object, path, valueAt(next, path)), live);
  return writeOf({ ...edit, keepsRecord: true }, { from: live, to });
}

/** A template that already holds what the document says, and by preference one that machines were built from. */
function findEqual(
  scope: Scope,
  document: Document,
  family: KubeObject[],
  use: TemplateUse,
): Edit | undefined {
  const rank = ({ metadata: { name } }: KubeObject) => `${use.builtFrom?.includes(name) ? 0 : 1}${name}`;
  return sortedBy(family, rank)
    .filter((template) => !template.metadata.deletionTimestamp)
    .map((template) => editOf(scope, document, template))
    .find(sameSpec);
}

/** `KubeadmConfigTemplate/gpu changes in files and users`. */
export function describeEdit({ wanted, edited }: ResolvedTemplate): string {
  return `${objectName(wanted)} changes in ${listFields(edited)}`;
}

/** Why a group gets this template in place of `previous`, if their contents say. */
export function describeSuccession(
  template: ResolvedTemplate,
  previous: KubeObject | undefined,
): string | undefined {
  const { wanted, edited, object } = template;
  if (edited.length > 0) return describeEdit(template);
  if (!previous || object?.apiVersion !== previous.apiVersion || object.kind !== previous.kind)
    return undefined;
  const paths = diffFields(previous.spec, object.spec, 'spec').map(({ path }) => path);
  if (paths.length === 0) return undefined;
  return `${objectName(wanted)} differs from ${previous.metadata.name} in ${listFields(paths)}`;
}

function listFields(paths: string[]): string {
  return listOf(
    paths.map((path) => path.replace(/^spec\.template\.spec\./, '')),
    3,
  );
}

function undescribed(scope: Scope, wanted: ObjectRef, object: KubeObject | undefined, use: TemplateUse) {
  const isUnchanged = use.current !== undefined && objectKey(use.current) === objectKey(wanted);
  const isUnseen = scope.snapshot.unreadable.includes(typeKey(wanted));
  const message = `${objectName(wanted)} is neither in the files nor in namespace ${wanted.namespace}. Add it, or correct the reference.`;
  const findings = object || isUnchanged || isUnseen ? [] : [blocker('template-missing', message, use.place)];
  return { wanted, name: object?.metadata.name ?? wanted.name, object, edited: [], findings };
}

/** The digest covers redacted content, so templates that differ only in a secret are told apart by a counter. */
function newName(scope: Scope, edit: Edit): { name: string; findings: Finding[] } {
  const { document, file } = edit;
  const stem = stemOf(file);
  for (let counter = 1; ; counter++) {
    const name = counter === 1 ? stem : `${stem}-${counter}`;
    const taken = scope.fleet.objects.get({ ...refTo(file), name });
    if (!taken) return { name, findings: [] };
    const isEarlierVersion =
      isVersionOf(taken, file.metadata.name) &&
      (taken === edit.live ||
        sameJson(blanked(taken.spec ?? null), blanked(editOf(scope, document, taken).next.spec ?? null)));
    if (isEarlierVersion) continue;
    const message = `The edited ${objectName(file)} would be created as ${name}, but that name is taken by other content. Delete that template if nothing uses it, or rename yours.`;
    return {
      name,
      findings: [blocker('template-name-taken', message, placeIn(document))],
    };
  }
}

function regenerated({ file, next }: Edit, name: string): KubeObject {
  const { namespace, labels, annotations } = file.metadata;
  const marked =
    name === file.metadata.name ? annotations : { ...annotations, [Mark.templateOf]: file.metadata.name };
  const { apiVersion, kind } = file;
  return { apiVersion, kind, metadata: { name, namespace, labels, annotations: marked }, spec: next.spec };
}

/** The deletion of a template that `successor` was regenerated to replace, unless it is among those `inUse`. */
export function removalOf(
  { fleet }: Scope,
  old: ObjectRef | undefined,
  { wanted }: ResolvedTemplate,
  inUse: ReadonlySet<string>,
): ObjectWrite | undefined {
  const template = fleet.objects.get(old);
  const isSuperseded = template?.kind === wanted.kind && isVersionOf(template, wanted.name);
  return isSuperseded && !inUse.has(keyOf(template)) ? deletion(template) : undefined;
}

/** The keys of the templates that some group or class will name, once those that are `planned` are written. */
export function templatesInUse({ fleet }: Scope, planned: KubeObject[]): Set<string> {
  const groups = [...fleet.clusters.values()].flatMap(groupsOf).map(({ object }) => object);
  const holders = new Objects([...groups, ...fleet.objects.ofType(Kind.clusterClass), ...planned]);
  return new Set(holders.all.flatMap(referencesOf).map(objectKey));
}
