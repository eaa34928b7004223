import { findGroup } from '../../model/cluster.js';
import type { DocumentPath } from '../../model/desired.js';
import { blocker, type Finding } from '../../plan/finding.js';
import { valueAt } from '../../support/json.js';
import { count } from '../../support/words.js';
import { sizeOf } from './sizes.js';
import { describeGroup, findNodeGroup, hasWorkers, nodeGroupsOf, placeOf } from './specs.js';
import type { Subject } from './subject.js';

/** The fields of a group whose default changes how many nodes it has, or which. */
const SIZING_FIELDS = [
  'name',
  'kubernetesVersion',
  'autoscalingConfiguration',
  'autoscalingConfiguration.minCount',
  'upgradeRolloutStrategy.rollingUpdate.maxSurge',
  'upgradeRolloutStrategy.rollingUpdate.maxUnavailable',
];
const GROUPS = ['spec', 'workerNodeGroupConfigurations'];

/** A value that was left empty or left out, where the default that EKS Anywhere takes would drain nodes. */
export function* checkBlanks({ live, current, desired }: Subject): Generator<Finding> {
  const { cluster } = desired;
  const isAbsent = (path: DocumentPath) => valueAt(cluster.object, path.join('.')) === undefined;
  // Nulls are dropped on reading, so only the file's text tells an empty value from none.
  const isEmpty = (path: DocumentPath) => isAbsent(path) && cluster.document?.sourceText(path) !== undefined;
  const empty = (path: DocumentPath, what: string) =>
    blocker(
      'value-empty',
      `${what} is empty, so its default would be taken. Give it a value, or delete the line.`,
      placeOf(cluster, ...path),
    );

  if (hasWorkers(current) && isEmpty(GROUPS)) yield empty(GROUPS, 'workerNodeGroupConfigurations');
  for (const group of nodeGroupsOf(desired)) {
    const old = findNodeGroup(current, group.name);
    const at = (field: string) => [...group.path, ...field.split('.')];
    const lost = SIZING_FIELDS.filter(
      (field) => !old || valueAt(old.spec, field) !== valueAt(group.spec, field),
    );
    const blank = ['count', ...lost].filter((field) => isEmpty(at(field)));
    for (const field of blank) yield empty(at(field), `The ${field} of ${describeGroup(group)}`);

    if (!old || group.role !== 'worker' || group.autoscaling || blank.length > 0 || !isAbsent(at('count')))
      continue;
    const size = sizeOf(old, findGroup(live, { role: group.role, group: group.name }));
    if (size === group.spec.count) continue;
    const message =
      `Group ${group.name} has ${count(size, 'node')}, and with no count in the file it would have ${group.spec.count}. ` +
      `Write count: ${size} to keep them, or the count that you want.`;
    yield blocker('count-missing', message, placeOf(cluster, ...group.path));
  }
}
