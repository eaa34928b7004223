import { objectName } from '../../kube/objects.js';
import { clusterApiVersionOf, pathsOf, referenceAt } from '../../model/api-versions.js';
import { groupLabel, type Role } from '../../model/group.js';
import { referencePaths } from '../../model/references.js';
import { blocker, type Finding, type FindingPlace, note } from '../../plan/finding.js';
import { textAt, valueAt } from '../../support/json.js';
import { listOf } from '../../support/words.js';
import { type GroupChange, type Round, unchangedGroup } from '../change.js';
import { checkClusterWide, checkImmutable } from './edit-checks.js';
import { type Edit, secretsUnknown } from './edits.js';
import type { GroupPlan } from './group.js';
import { checkRounds } from './round-checks.js';
import { type ClusterPlan, undescribedGroups } from './rounds.js';
import { placeIn, type Scope } from './scope.js';
import { checkControlPlaneSize, checkReplicas, checkStrategy } from './size-checks.js';
import { checkVersions, type VersionPlan } from './versions.js';

/** Everything that can be held against a plain cluster's plan. `place` is for what belongs to no one field. */
export function* checkCluster(
  scope: Scope,
  plan: ClusterPlan,
  rounds: Round[],
  place: FindingPlace,
): Generator<Finding> {
  const { name, live, edits, groups } = plan;
  for (const group of groups) yield* checkGroup(group, name);
  for (const edit of edits) {
    yield* checkImmutable(edit, name);
    yield* checkClusterWide(edit, name);
  }
  const leftAlone = undescribedGroups(plan).map(unchangedGroup);
  const versions = [
    ...groups.map((group) => versionPlan(group, name)),
    ...leftAlone.map((group) => ({ ...group.target, live: group.live, place })),
  ];
  yield* checkVersions(versions, rounds);
  yield* checkLeftAlone(leftAlone, name);
  const written = [...edits, ...groups.map(({ edit }) => edit)].map(({ next }) => next);
  yield* checkRounds(scope, { live, written, rounds }, place);
  if (scope.gitOps) yield* checkTemplatesCommitted(scope, plan);
}

function* checkGroup({ role, edit, templates, after, roll }: GroupPlan, cluster: string): Generator<Finding> {
  const { document, next } = edit;
  const paths = pathsOf(document.object);
  const at = (path: string) => placeIn(document, path, cluster);
  for (const { findings } of templates) yield* findings;
  yield* checkReferencesKept(edit, role, cluster);
  yield* secretsUnknown(edit, cluster);
  yield* checkImmutable(edit, cluster);
  yield* checkReplicas(valueAt(next, 'spec.replicas'), at('spec.replicas'));
  if (role === 'control-plane') {
    yield* checkControlPlaneSize(next, {
      replicas: at('spec.replicas'),
      strategy: at(paths.controlPlaneStrategy),
    });
    return;
  }
  const strategy = valueAt(next, pathsOf(next).workerStrategy);
  yield* checkStrategy(strategy, clusterApiVersionOf(next), (path) => at(`${paths.workerStrategy}.${path}`));
  if (roll && after.strategy.type === 'OnDelete') {
    const message = `${after.name} rolls only as its Machines are deleted, so refit will delete them one at a time.`;
    yield note('strategy-on-delete', message, at(paths.workerStrategy));
  }
}

/** A group without its template would drain machines that it cannot build again. */
function* checkReferencesKept(
  { document, live, next }: Edit,
  role: Role,
  cluster: string,
): Generator<Finding> {
  const hasBootstrapData = textAt(next, 'spec.template.spec.bootstrap.dataSecretName') !== undefined;
  for (const [index, path] of referencePaths(next, role).entries()) {
    const old = live && referenceAt(live, path);
    if (!old || referenceAt(next, path) || (hasBootstrapData && path.endsWith('configRef'))) continue;
    const written = referencePaths(document.object, role)[index];
    const message = `${written} no longer gives the kind and name of a ${old.kind}. Put the reference back.`;
    yield blocker('template-missing', message, placeIn(document, written, cluster));
  }
}

function versionPlan({ role, live, after, edit }: GroupPlan, cluster: string): VersionPlan {
  const path = role === 'worker' ? 'spec.template.spec.version' : 'spec.version';
  const written = valueAt(after.object, path);
  // YAML reads an unquoted 1.34 as a number.
  const version = after.version ?? (written === undefined ? undefined : JSON.stringify(written));
  return { role, group: after.name, live, after, version, place: placeIn(edit.document, path, cluster) };
}

const PACEABLE = ['RollingUpdate', 'OnDelete', 'Provider'];

/** A group that the files do not describe still has its pending rollout finished. */
function* checkLeftAlone(groups: GroupChange[], cluster: string): Generator<Finding> {
  if (groups.length === 0) return;
  for (const { target, strategy, roll } of groups) {
    if (!roll || PACEABLE.includes(strategy.type)) continue;
    const message = `refit cannot pace the strategy ${strategy.type} of ${groupLabel(target)}. Use RollingUpdate or OnDelete.`;
    yield blocker('strategy-unsupported', message, { cluster });
  }
  const names = listOf(groups.map(({ target }) => groupLabel(target)));
  const message = `The files do not describe ${names} of ${cluster}, which refit leaves alone. To remove a worker group, scale it to 0 and then delete it with kubectl.`;
  yield note('group-left-alone', message, { cluster });
}

function* checkTemplatesCommitted(scope: Scope, plan: ClusterPlan): Generator<Finding> {
  for (const { wanted, name } of plan.groups.flatMap(({ templates }) => templates)) {
    if (name === wanted.name) continue;
    const message = `${scope.gitOps} would write ${objectName(wanted)} under that name, which replaces no machine if it is accepted at all. Commit it under a new name, such as ${name}, along with every reference to it.`;
    yield blocker(
      'gitops-template-edited',
      message,
      placeIn(scope.documentFor(wanted), 'metadata.name', plan.name),
    );
  }
}
