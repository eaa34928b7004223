import { workersView } from '../../api/cluster-api.js';
import { clusterApiVersionOf } from '../../api/versions.js';
import { referenceAt } from '../../api/view.js';
import { rulesFor } from '../../control-planes/planners.js';
import { groupViewOf, profileOf } from '../../control-planes/registry.js';
import { objectName } from '../../kube/objects.js';
import { groupLabel, type Role } from '../../model/group.js';
import { referencePaths } from '../../model/references.js';
import { blocker, type Finding, type FindingPlace, note } from '../../plan/finding.js';
import { type Round, unchangedGroup } from '../../planner/change.js';
import {
  checkClusterWide,
  checkImmutable,
  checkMembership,
  checkUnwritten,
} from '../../planner/manifests/edit-checks.js';
import type { Edit } from '../../planner/manifests/edits.js';
import { checkImageVersion } from '../../planner/manifests/images.js';
import { checkNamedObjects } from '../../planner/manifests/named-objects.js';
import { checkRounds } from '../../planner/manifests/round-checks.js';
import { checkReplicas, checkStrategy } from '../../planner/manifests/size-checks.js';
import { checkVersions, type VersionPlan } from '../../planner/manifests/versions.js';
import { placeIn, type Scope } from '../../planner/scope.js';
import { valueAt } from '../../support/json.js';
import type { GroupPlan } from './group.js';
import { checkLeftAlone } from './left-alone.js';
import { type ClusterPlan, undescribedGroups } from './rounds.js';

/** Everything that can be held against a plain cluster's plan. `place` is for what belongs to no one field. */
export function* checkCluster(
  scope: Scope,
  plan: ClusterPlan,
  rounds: Round[],
  place: FindingPlace,
): Generator<Finding> {
  const { name, live, edits, groups } = plan;
  for (const group of groups) {
    yield* checkGroup(scope, group, name);
    yield* checkMachineInputs(scope, group, name);
  }
  for (const edit of edits) {
    yield* checkImmutable(edit, name);
    yield* checkUnwritten(scope, edit, name);
    yield* checkClusterWide(edit, name);
  }
  const leftAlone = undescribedGroups(plan).map(unchangedGroup);
  const versions = [
    ...groups.map((group) => versionPlan(group, name)),
    ...leftAlone.map((group) => ({ ...group.target, live: group.live, place })),
  ];
  yield* checkVersions(versions, rounds);
  yield* checkLeftAlone(plan);
  const written = [...edits, ...groups.map(({ edit }) => edit)].map(({ next }) => next);
  yield* checkRounds(scope, { live, written, rounds }, place);
  if (scope.gitOps) yield* checkTemplatesCommitted(scope, plan);
}

function* checkGroup(scope: Scope, plan: GroupPlan, cluster: string): Generator<Finding> {
  const { role, edit, poolParts, after, roll } = plan;
  const { document, next } = edit;
  const view = groupViewOf(next);
  const strategyPath = view.pathOf(document.object, 'strategy');
  const at = (path: string) => placeIn(document, path, cluster);
  yield* plan.findings;
  yield* checkReferencesKept(edit, role, cluster);
  for (const each of [edit, ...poolParts]) yield* checkUnwritten(scope, each, cluster);
  yield* checkImmutable(edit, cluster);
  yield* checkReplicas(valueAt(next, 'spec.replicas'), at('spec.replicas'));
  if (role === 'control-plane') {
    yield* rulesFor(next).checkSize?.(next, { replicas: at('spec.replicas'), strategy: at(strategyPath) }) ??
      [];
    return;
  }
  yield* checkMembership(edit, cluster);
  const strategy = valueAt(next, view.pathOf(next, 'strategy'));
  yield* checkStrategy(strategy, clusterApiVersionOf(next), (path) => at(`${strategyPath}.${path}`));
  if (roll && after.strategy.type === 'OnDelete') {
    const message = `${after.name} rolls only as its Machines are deleted, so refit will delete them one at a time.`;
    yield note('strategy-on-delete', message, at(strategyPath));
  }
}

/** What new machines are built from must let them join. A fault that is already live harms nobody until one is. */
function* checkMachineInputs(scope: Scope, plan: GroupPlan, cluster: string): Generator<Finding> {
  const { live, after, edit, templates, poolParts, roll } = plan;
  const builds = !live || roll || after.replicas > live.replicas || unchangedGroup(live).roll;
  if (!builds) return;
  const isPairedAnew =
    after.version !== live?.version ||
    after.infrastructureTemplate?.name !== live?.infrastructureTemplate?.name;
  const inputs = [
    ...[edit, ...poolParts].map(({ next, document }) => ({ object: next, document })),
    ...templates.flatMap(({ object, wanted }) =>
      object ? [{ object, document: scope.documentFor(wanted) }] : [],
    ),
  ];
  for (const { object, document } of inputs) {
    const subject = objectName(document?.object ?? object);
    const at = (path: string) => ({ ...placeIn(document, path, cluster), object: subject });
    for (const { code, path, problem } of rulesFor(object).faultsIn?.(object) ?? [])
      yield blocker(code, `In ${subject}, ${problem}.`, at(path));
    if (isPairedAnew && after.version && object.kind === after.infrastructureTemplate?.kind)
      yield* checkImageVersion(object, after.version, at('spec.template.spec'));
  }
  if (plan.role === 'control-plane') {
    const place = placeIn(edit.document, profileOf(edit.next)?.settingsPath ?? 'spec', cluster);
    yield* checkNamedObjects(scope, { next: edit.next, previous: edit.live }, place);
  }
  // The rest of the plan would build machines from a template that may not be what the file says.
  for (const finding of plan.findings.filter(({ code }) => code === 'api-versions-differ')) {
    const message = `${groupLabel({ role: plan.role, group: after.name })} would get new machines from ${finding.object}, which could not be compared with its file. Write the file in the cluster's API version, or give the template a new name.`;
    yield { ...finding, severity: 'error', message };
  }
}

/** A group without its template would drain machines that it cannot build again. */
function* checkReferencesKept(
  { document, live, next }: Edit,
  role: Role,
  cluster: string,
): Generator<Finding> {
  const hasBootstrapData = workersView.read(next).bootstrapSecret !== undefined;
  for (const [index, path] of referencePaths(next, role).entries()) {
    const old = live && referenceAt(live, path);
    if (!old || referenceAt(next, path) || (hasBootstrapData && path.endsWith('configRef'))) continue;
    const written = referencePaths(document.object, role)[index];
    const message = `${written} no longer gives the kind and name of a ${old.kind}. Put the reference back.`;
    yield blocker('template-missing', message, placeIn(document, written, cluster));
  }
}

function versionPlan({ role, live, after, edit }: GroupPlan, cluster: string): VersionPlan {
  const path = groupViewOf(after.object).pathOf(after.object, 'version');
  const written = valueAt(after.object, path);
  // YAML reads an unquoted 1.34 as a number.
  const version = after.version ?? (written === undefined ? undefined : JSON.stringify(written));
  return { role, group: after.name, live, after, version, place: placeIn(edit.document, path, cluster) };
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
