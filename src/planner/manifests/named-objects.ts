import { Kind } from '../../kube/kinds.js';
import { type KubeObject, type ObjectRef, objectKey, objectName, typeKey } from '../../kube/objects.js';
import { objectsNamedIn } from '../../model/references.js';
import { blocker, type Finding, type FindingPlace, note } from '../../plan/finding.js';
import type { Scope } from '../scope.js';

/** A machine is not built until all that its template names exists, and refit writes none of that. */
export function checkNamedObjects(
  scope: Scope,
  { next, previous }: { next: KubeObject; previous?: KubeObject },
  place: FindingPlace,
): Finding[] {
  const known = new Set(previous && objectsNamedIn(previous).map(objectKey));
  const absent = objectsNamedIn(next).filter(
    (ref) => !known.has(objectKey(ref)) && !scope.fleet.objects.get(ref),
  );
  return absent.flatMap((ref) => {
    const isInFiles = scope.documentFor(ref) !== undefined;
    if (isInFiles && scope.gitOps) return [];
    const fact = `${place.object} names ${objectName(ref)}`;
    if (!wasLookedFor(scope, ref)) {
      const message = `${fact}, which refit has not seen and does not write. No machine is built until it exists.`;
      return [note('reference-unchecked', message, place)];
    }
    const advice = isInFiles
      ? 'refit does not write that kind: apply it with kubectl, and plan again'
      : 'Create it, or correct the name';
    const message = `${fact}, which is not in namespace ${ref.namespace}, so no new machine could be built. ${advice}.`;
    return [blocker('reference-missing', message, place)];
  });
}

/** A snapshot has what the files describe. Of other kinds it has every object or none, but for Secrets. */
function wasLookedFor({ snapshot, fleet, documentFor }: Scope, ref: ObjectRef): boolean {
  if (snapshot.unreadable.includes(typeKey(ref))) return false;
  if (documentFor(ref)) return true;
  return typeKey(ref) !== typeKey(Kind.secret) && fleet.objects.ofType(ref).length > 0;
}
