import { Kind } from '../../kube/kinds.js';
import { type KubeObject, type ObjectRef, objectKey, objectName, typeKey } from '../../kube/objects.js';
import { objectsNamedIn } from '../../model/references.js';
import { blocker, type Finding, type FindingPlace, note, warning } from '../../plan/finding.js';
import { textsOf } from '../../support/fields.js';
import { parseVersion } from '../../support/version.js';
import type { GroupChange, Round } from '../change.js';
import type { Scope } from '../scope.js';

/** The groups that build machines in these rounds. */
export function buildingGroups(rounds: Round[]): GroupChange[] {
  return rounds
    .flatMap(({ groups }) => groups)
    .filter(({ roll, replicas }) => roll || replicas.to > replicas.from);
}

const IMAGE_FIELD = /image|\.template(Override)?$/i;
/** `v1.33.5` or `1-33` in a name, and not a part of an address or of a longer number. */
const VERSION_IN_NAME = /(?<![\d.])1[.-](\d\d)(?:[.-](\d\d?))?(?!\d|\.\d)/g;
/** A version further from the group's is assumed to be that of other software. */
const NEARBY_MINORS = 3;

/** Warns if a machine template's image is named for another version than the group's, since it includes the kubelet. */
export function checkImageVersion(template: KubeObject, version: string, place: FindingPlace): Finding[] {
  const wanted = parseVersion(version);
  if (!wanted) return [];
  const named = [...textsOf(template.spec ?? null, 'spec')]
    .filter(([path]) => IMAGE_FIELD.test(path))
    .flatMap(([path, text]) => [...text.matchAll(VERSION_IN_NAME)].map((match) => ({ path, match })))
    .filter(({ match: [, minor] }) => Math.abs(Number(minor) - wanted.minor) <= NEARBY_MINORS);
  const fits = ([, minor, patch]: RegExpMatchArray) =>
    Number(minor) === wanted.minor && (patch === undefined || Number(patch) === wanted.patch);
  const [first] = named;
  if (!first || named.some(({ match }) => fits(match))) return [];
  const message = `Machines of ${version} would be built from an image that is named for ${first.match[0]}, in ${first.path} of ${objectName(template)}. They would run that image's kubelet, or fail to join. Name an image for ${version}, unless the machines install their own.`;
  return [warning('image-version-differs', message, place)];
}

/**
 * Checks that the objects which `next` newly refers to exist. refit does not write them, and machines wait for them.
 */
export function checkNamedObjects(
  scope: Scope,
  next: KubeObject,
  previous: KubeObject | undefined,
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

/** A snapshot includes every object that the files describe. Of other kinds, except core ones, it has all or none. */
function wasLookedFor({ snapshot, fleet, documentFor }: Scope, ref: ObjectRef): boolean {
  if (snapshot.unreadable.includes(typeKey(ref))) return false;
  if (documentFor(ref)) return true;
  return ref.group !== Kind.secret.group && fleet.objects.ofType(ref).length > 0;
}
