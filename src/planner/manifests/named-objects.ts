import { fieldsEditedInPlace, fieldsNeverEdited } from '../../hosts/registry.js';
import { Kind } from '../../kube/kinds.js';
import {
  type KubeObject,
  type ObjectRef,
  objectKey,
  objectName,
  refTo,
  typeKey,
} from '../../kube/objects.js';
import type { Document } from '../../model/desired.js';
import { gitOpsToolOf } from '../../model/gitops.js';
import { objectsNamedIn } from '../../model/references.js';
import { blocker, type Finding, type FindingPlace, note } from '../../plan/finding.js';
import { creation, type ObjectWrite } from '../../plan/write.js';
import { isPlaceholder } from '../../secrets/placeholders.js';
import { documentSource } from '../../secrets/redact.js';
import { uncovered } from '../../support/fields.js';
import { type Json, valueAt } from '../../support/json.js';
import { placeIn, type Scope } from '../scope.js';
import { editOf, inVersionOf, writeOf } from './edits.js';

export interface NamedObjects {
  /** In the order in which they are made: each before the object that names it. */
  writes: ObjectWrite[];
  findings: Finding[];
}

/**
 * Plans the objects, such as Secrets and data templates, that machines built from `next` wait for. One that is missing
 * is created from the files, or else reported if `previous` did not name it already.
 */
export function planNamedObjects(
  scope: Scope,
  next: KubeObject,
  previous: KubeObject | undefined,
  place: FindingPlace,
): NamedObjects {
  const known = new Set(previous && objectsNamedIn(previous).map(objectKey));
  const seen = new Set<string>();
  const planned: NamedObjects = { writes: [], findings: [] };

  const visit = (ref: ObjectRef, holder: FindingPlace, isNew: boolean): void => {
    if (seen.has(objectKey(ref))) return;
    seen.add(objectKey(ref));
    const [live, document] = [scope.fleet.objects.get(ref), scope.documentFor(ref)];
    const isReadable = !scope.snapshot.unreadable.includes(typeKey(ref));
    const isCreated = !live && document && isReadable && isNew;
    const object = live ?? document?.object;
    for (const inner of object ? objectsNamedIn(object) : [])
      visit(inner, { ...holder, ...placeIn(document), object: objectName(ref) }, isNew && !live);

    if (!live && !isCreated && isNew && !(document && scope.gitOps))
      planned.findings.push(absence(scope, ref, holder));
    if (!document) return;
    if (live) planned.findings.push(...refusedEdit(live, document));
    // A merge is waited for until it has brought all its writes, and these may come from elsewhere.
    if (scope.gitOps && (live ? !gitOpsToolOf(live) : ref.group === Kind.secret.group)) return;
    const isEditable = live && fieldsEditedInPlace(ref).includes('spec');
    const write = isCreated
      ? creation(document.object, { source: documentSource(document.object) })
      : isEditable && writeOf({ ...editOf(scope, document), keepsRecord: true });
    if (write) planned.writes.push(write);
  };
  for (const ref of objectsNamedIn(next)) visit(ref, place, !known.has(objectKey(ref)));
  return planned;
}

const isHidden = (value: Json | undefined) => typeof value === 'string' && isPlaceholder(value);

/** Left alone, such an edit would have every new machine built from the old content. */
function refusedEdit(live: KubeObject, document: Document): Finding[] {
  const file = inVersionOf(live, document.object);
  const isConverted = document.object.apiVersion !== live.apiVersion;
  // A server adds defaults, and a conversion may drop a field.
  const [change] = fieldsNeverEdited(refTo(live))
    .flatMap((path) => uncovered(valueAt(live, path), valueAt(file, path), path))
    .filter(({ after: found }) => found !== undefined || !isConverted)
    // A saved snapshot may hide what the file shows.
    .filter(({ before: wanted, after: found }) => !isHidden(found) || isHidden(wanted));
  if (!change) return [];
  const message = `${change.path} of ${objectName(live)} cannot be edited. Give it a new name, there and in the templates that name it, which replaces their machines.`;
  return [blocker('immutable-field', message, placeIn(document, 'spec'))];
}

function absence(scope: Scope, ref: ObjectRef, place: FindingPlace): Finding {
  const fact = `${place.object} names ${objectName(ref)}`;
  if (!wasLookedFor(scope, ref))
    return note(
      'reference-unchecked',
      `${fact}, which refit has not seen. No machine is built until it exists.`,
      place,
    );
  const message = `${fact}, which is not in namespace ${ref.namespace}, so no new machine could be built. Add it to the files, or correct the name.`;
  return blocker('reference-missing', message, place);
}

/** Of a kind that is not a core one, a snapshot has every object or none. */
function wasLookedFor({ snapshot, fleet }: Scope, ref: ObjectRef): boolean {
  return (
    !snapshot.unreadable.includes(typeKey(ref)) &&
    ref.group !== Kind.secret.group &&
    fleet.objects.ofType(ref).length > 0
  );
}
