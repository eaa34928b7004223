import { type KubeObject, objectName } from '../../kube/objects.js';
import { type Finding, type FindingPlace, warning } from '../../plan/finding.js';
import { textsOf } from '../../support/fields.js';
import { parseVersion } from '../../support/version.js';
import type { GroupChange, Round } from '../change.js';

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
