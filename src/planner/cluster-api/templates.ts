import { Kind } from '../../kube/kinds.js';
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
import { slotsOf } from '../../model/cluster-class.js';
import { annotationOf, Mark } from '../../model/marks.js';
import { redactedPaths } from '../../model/secrets.js';
import { digestOfJson, shortDigest } from '../../plan/digest.js';
import { blocker, type Finding, type FindingPlace, warning } from '../../plan/finding.js';
import { deletion, type ObjectWrite } from '../../plan/write.js';
import { isDefined, sortedBy, unique } from '../../support/collections.js';
import { diffFields } from '../../support/fields.js';
import { objectAt, sameJson } from '../../support/json.js';
import { listOf } from '../../support/words.js';
import { creationOf, type Edit, editOf, placeIn, type Scope, writeOf } from './edits.js';

/** What a reference in the user's files comes to. */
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
  /** The fields, secrets included, in which the file differs from the template in use. */
  edited: string[];
  changedSecrets?: string[];
  findings: Finding[];
}

interface TemplateUse {
  current?: ObjectRef;
  /** Names that machines of the group were built from. Going back to one of them spares those machines. */
  remembered?: string[];
  /** Of the reference. */
  place: FindingPlace;
}

/** Leaves room for a digest and a counter within a name's 253 characters. */
const LONGEST_STEM = 236;

const standsFor = (template: KubeObject | undefined, name: string) =>
  template?.metadata.name === name || annotationOf(template, Mark.templateOf) === name;

const sameSpec = ({ live, next }: Edit) => sameJson(live?.spec, next.spec);

/**
 * Controllers compare templates by name alone, and most providers refuse to change one. So an edited template
 * is created under a new name, and the name in the user's files goes on standing for it.
 */
export function resolveTemplate(scope: Scope, wanted: ObjectRef, use: TemplateUse): ResolvedTemplate {
  const { objects } = scope.fleet;
  const family = objects
    .ofType(wanted)
    .filter(
      (template) => template.metadata.namespace === wanted.namespace && standsFor(template, wanted.name),
    );
  const current = family.find((template) => template === objects.get(use.current));
  const document = scope.documentFor(wanted);
  if (!document) return undescribed(scope, wanted, current ?? objects.get(wanted), use);

  const inUse = current && editOf(scope, document, current);
  const edited = inUse ? editedFields(inUse) : [];
  const changedSecrets = inUse?.changedSecrets;
  const reuse = (edit: Edit, findings: Finding[] = []): ResolvedTemplate => {
    const { next } = edit;
    return {
      wanted,
      name: next.metadata.name,
      object: next,
      relabel: writeOf(scope, edit),
      edited,
      changedSecrets,
      findings,
    };
  };
  if (inUse && edited.length === 0) return reuse(inUse, secretsUnknown(inUse, use.place.cluster));

  const rank = ({ metadata }: KubeObject) =>
    `${use.remembered?.includes(metadata.name) ? 0 : 1}${metadata.name}`;
  const equal = sortedBy(family, rank)
    .filter((template) => !template.metadata.deletionTimestamp)
    .map((template) => editOf(scope, document, template))
    .find((edit) => sameSpec(edit) && edit.changedSecrets?.length === 0);
  if (equal) return reuse(equal);

  const edit = inUse ?? editOf(scope, document);
  const { name, findings } =
    family.length === 0 ? { name: wanted.name, findings: [] } : newName(scope, edit, use);
  const object = regenerated(edit, name);
  return {
    wanted,
    name,
    object,
    create: {
      ...creationOf(scope, edit, object),
      succeeds: current && { name: current.metadata.name, spec: objectAt(current, 'spec') ?? {} },
    },
    edited,
    changedSecrets,
    findings: [...findings, ...foreignSecrets(edit, use)],
  };
}

function editedFields({ live, next, changedSecrets = [] }: Edit): string[] {
  return unique([...diffFields(live?.spec, next.spec, 'spec').map(({ path }) => path), ...changedSecrets]);
}

function undescribed(scope: Scope, wanted: ObjectRef, object: KubeObject | undefined, use: TemplateUse) {
  const isUnchanged = use.current !== undefined && objectKey(use.current) === objectKey(wanted);
  const isUnseen = scope.snapshot.unreadable.includes(typeKey(wanted));
  const message = `${objectName(wanted)} is neither in the files nor in namespace ${wanted.namespace}. Add it, or correct the reference.`;
  const findings = object || isUnchanged || isUnseen ? [] : [blocker('template-missing', message, use.place)];
  return { wanted, name: object?.metadata.name ?? wanted.name, object, edited: [], findings };
}

export function secretsUnknown({ document, changedSecrets }: Edit, cluster?: string): Finding[] {
  if (changedSecrets) return [];
  const message = `The secrets in ${objectName(refTo(document.object))} could not be compared, and are taken to be unchanged. Plan against the cluster to be sure.`;
  return [warning('secrets-not-compared', message, placeIn(document, 'spec', cluster))];
}

/** The digest covers redacted content, so templates that differ only in a secret are told apart by a counter. */
function newName(scope: Scope, edit: Edit, use: TemplateUse): { name: string; findings: Finding[] } {
  const { document, file } = edit;
  const stem = `${file.metadata.name.slice(0, LONGEST_STEM)}-${shortDigest(digestOfJson(file.spec ?? null)).slice(0, 8)}`;
  for (let counter = 1; ; counter++) {
    const name = counter === 1 ? stem : `${stem}-${counter}`;
    const taken = scope.fleet.objects.get({ ...refTo(file), name });
    if (!taken) return { name, findings: [] };
    const isForerunner =
      standsFor(taken, file.metadata.name) &&
      (taken === edit.live || sameSpec(editOf(scope, document, taken)));
    if (isForerunner) continue;
    const message = `The edited ${objectName(refTo(file))} would be created as ${name}, but that name is taken by other content. Delete that template if nothing uses it, or rename yours.`;
    return {
      name,
      findings: [blocker('template-name-taken', message, placeIn(document, '', use.place.cluster))],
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

function foreignSecrets({ document, file, next }: Edit, use: TemplateUse): Finding[] {
  const known = redactedPaths(file.spec ?? null, 'spec');
  const foreign = redactedPaths(next.spec ?? null, 'spec').filter((path) => !known.includes(path));
  if (foreign.length === 0) return [];
  const message = `Somebody else added ${listOf(foreign)} to ${objectName(refTo(file))}, and refit cannot copy a secret into the new template. Add it to your file, or remove it from the cluster.`;
  return [blocker('template-has-foreign-secret', message, placeIn(document, 'spec', use.place.cluster))];
}

/** The deletion of a template that `successor` replaces, unless something other than `leaving` refers to it. */
export function removalOf(
  { fleet }: Scope,
  old: ObjectRef | undefined,
  successor: ResolvedTemplate,
  leaving: KubeObject[],
): ObjectWrite | undefined {
  const template = fleet.objects.get(old);
  if (!template || template.metadata.name === successor.name) return undefined;
  if (template.kind !== successor.wanted.kind || !standsFor(template, successor.wanted.name))
    return undefined;
  const stays = (holder: KubeObject) => !leaving.includes(holder);
  const groups = [...fleet.clusters.values()].flatMap(groupsOf).filter((group) => stays(group.object));
  const references = [
    ...groups.flatMap((group) => [group.infrastructureTemplate, group.bootstrapTemplate]),
    ...fleet.objects
      .ofType(Kind.clusterClass)
      .filter(stays)
      .flatMap(slotsOf)
      .map((slot) => slot.template),
  ];
  const isNeeded = references.filter(isDefined).some((reference) => objectKey(reference) === keyOf(template));
  return isNeeded ? undefined : deletion(template);
}
