import type { Inputs } from '../inputs/inputs.js';
import { Kind } from '../kube/kinds.js';
import { type KubeObject, keyOf, objectKey, refOf, refTo } from '../kube/objects.js';
import { generationOf, inGeneration } from '../model/conversion.js';
import { bmcRefOf, credentialsRefOf } from '../model/host.js';
import { bmcObjects } from '../model/host-objects.js';
import { annotationOf, Mark } from '../model/marks.js';
import type { Objects } from '../model/objects.js';
import { documentSource, hostSource, redactedPaths } from '../model/secrets.js';
import type { Snapshot } from '../model/snapshot.js';
import { groupBy } from '../support/collections.js';

/** The real values of one of the current objects, by their paths. */
export type Reveal = (object: KubeObject) => (path: string) => string | undefined;

const CREDENTIALS = ['data.username', 'data.password'];

/** Compares the files' secrets with the current ones. Only the paths that differ leave this function. */
export function secretDifferences(
  current: { objects: Objects; hardwareNamespace: string; reveal: Reveal },
  { desired, secrets }: Inputs,
): Snapshot['secretDifferences'] {
  const { objects, hardwareNamespace, reveal } = current;
  const differences: Snapshot['secretDifferences'] = {};
  const compare = (object: KubeObject | undefined, source: string, paths: string[]) => {
    if (!object || paths.length === 0) return;
    const [key, liveAt] = [keyOf(object), reveal(object)];
    const known = differences[key] ?? [];
    // Hosts may share one Secret, and then one row that differs is enough.
    const differing = paths.filter((path) => !known.includes(path) && liveAt(path) !== secrets(source, path));
    differences[key] = known.concat(differing);
  };

  const regenerated = groupBy(
    objects.all.filter((object) => annotationOf(object, Mark.templateOf)),
    (template) => objectKey({ ...refTo(template), name: annotationOf(template, Mark.templateOf) ?? '' }),
  );
  for (const { object } of desired.documents) {
    for (const live of [objects.get(refTo(object)), ...(regenerated.get(keyOf(object)) ?? [])]) {
      if (live)
        compare(live, documentSource(object), redactedPaths(inGeneration(object, generationOf(live))));
    }
  }

  for (const row of desired.hosts ?? []) {
    if (row.bmcIp === undefined) continue;
    const hardware = objects.get(refOf(Kind.hardware, hardwareNamespace, row.hostname));
    const bmc = objects.get(hardware && bmcRefOf(hardware));
    const owner = bmc ?? bmcObjects(row, hardwareNamespace).bmc;
    compare(objects.get(owner && credentialsRefOf(owner)), hostSource(row.hostname), CREDENTIALS);
  }
  return differences;
}
