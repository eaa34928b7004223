import type { DocumentPath } from '../../model/desired.js';
import { blocker, type Finding, warning } from '../../plan/finding.js';
import { isBlank } from '../../planner/manifests/merge.js';
import { leavesOf } from '../../planner/manifests/triggers.js';
import { diffFields } from '../../support/fields.js';
import { type Json, valueAt } from '../../support/json.js';
import { count, listOf } from '../../support/words.js';
import { isFilledInByCli } from './defaults.js';
import { sizeOf } from './sizes.js';
import {
  configsOf,
  describeGroup,
  findNodeGroup,
  hasWorkers,
  liveGroupOf,
  nameOf,
  nodeGroupsOf,
  placeOf,
  type Subject,
} from './specs.js';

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
  const empty = (path: DocumentPath, what: string) => {
    const message = `${what} is empty, so its default would be taken. Give it a value, or delete the line.`;
    return blocker('value-empty', message, placeOf(cluster, ...path));
  };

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
    const size = sizeOf(old, liveGroupOf(live, group));
    if (size === group.spec.count) continue;
    const message =
      `Group ${group.name} has ${count(size, 'node')}, and with no count in the file it would have ${group.spec.count}. ` +
      `Write count: ${size} to keep them, or the count that you want.`;
    yield blocker('count-missing', message, placeOf(cluster, ...group.path));
  }
}

/** The fields of `spec` that come from the stored object, though no tool would have filled them in. */
export function keptFields(written: Json, spec: Json): string[] {
  return (
    diffFields(written, spec, 'spec')
      .filter(({ path, before }) => before === undefined || path.endsWith('.sshAuthorizedKeys'))
      .flatMap(({ path, after }) => leavesOf({ path, after }))
      // Go stores an unset field as "", false, 0, [] or {}.
      .filter((leaf) => leaf.after && !isBlank(leaf.after) && !isFilledInByCli(leaf))
      .map(({ path }) => path)
  );
}

export function* checkKeptFields({ desired, gitOps }: Subject): Generator<Finding> {
  for (const config of configsOf(desired)) {
    const { kept = [] } = config;
    if (kept.length === 0) continue;
    const omission = `The files leave out ${listOf(kept)} of ${nameOf(config)}`;
    const fix = 'Write the value that you want in the file';
    const mayRoll = gitOps && kept.some((path) => !path.includes('machineHealthCheck'));
    const message = mayRoll
      ? `${omission}. If ${gitOps} removes that, nodes may be replaced with no brake. ${fix}.`
      : `${omission}, so the stored value stays. ${fix}, or remove it with kubectl.`;
    yield (mayRoll ? blocker : warning)('field-kept', message, placeOf(config, 'spec'));
  }
}
