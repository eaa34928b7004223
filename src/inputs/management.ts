import { Kind } from '../kube/kinds.js';
import { isType } from '../kube/objects.js';
import type { Document } from '../model/desired.js';
import { groupBy } from '../support/collections.js';
import { RefitError } from '../support/errors.js';
import { textAt } from '../support/json.js';
import { count, listOf } from '../support/words.js';

/** Each management cluster has hardware of its own, and one plan would pool the spares of all. */
export function requireOneManagementCluster(documents: readonly Document[]): void {
  const byManager = groupBy(
    documents.filter(({ object }) => isType(object, Kind.eksaCluster)),
    ({ object }) => textAt(object, 'spec.managementCluster.name') ?? object.metadata.name,
  );
  const [, [second] = []] = byManager.values();
  if (!second) return;
  const message =
    `the files describe ${count(byManager.size, 'management cluster')}: ${listOf([...byManager.keys()])}. ` +
    'Make a plan for each, from its own files. A workload cluster names its manager in spec.managementCluster.name.';
  throw new RefitError('bad-input', message, { location: second.locate(['spec', 'managementCluster']) });
}
