import { workersView } from '../../api/cluster-api.js';
import { clusterApiVersionOf } from '../../api/versions.js';
import { referenceAt } from '../../api/view.js';
import { rulesFor, settingFaultsIn } from '../../control-planes/planners.js';
import { groupViewOf } from '../../control-planes/registry.js';
import { objectName } from '../../kube/objects.js';
import { gitOpsOwnerOf, isKeptFromPruning } from '../../model/gitops.js';
import { type Group, groupLabel, type Role } from '../../model/group.js';
import { referencePaths } from '../../model/references.js';
import { blocker, type Finding, type FindingPlace, note, warning } from '../../plan/finding.js';
import { type Round, unchangedGroup } from '../../planner/change.js';
import {
  checkEdit,
  checkEmptied,
  checkImmutable,
  checkMembership,
  checkReplicas,
  checkStrategy,
  checkUnwritten,
} from '../../planner/manifests/edit-checks.js';
import type { Edit } from '../../planner/manifests/edits.js';
import { checkImageVersion } from '../../planner/manifests/machine-checks.js';
import { checkRounds } from '../../planner/manifests/rounds.js';
import { checkVersions, type VersionPlan } from '../../planner/manifests/versions.js';
import { placeIn, type Scope } from '../../planner/scope.js';
import { sameJson, valueAt } from '../../support/json.js';
import { count } from '../../support/words.js';
import type { GroupPlan } from './group.js';
import { type ClusterPlan, undescribedGroups } from './rounds.js';

/** All the checks of a plain cluster's plan. `place` is for findings that belong to no single field. */
export function* checkCluster(plan: ClusterPlan, rounds: Round[], place: FindingPlace): Generator<Finding> {
  const { scope, name, live, edits, groups } = plan;
  for (const group of groups) {
    yield* checkGroup(group, name);
    yield* checkMachineInputs(scope, group);
  }
  yield* edits.flatMap(checkEdit);
  const leftAlone = undescribedGroups(plan).map(unchangedGroup);
  const versions = [
    ...groups.map(versionPlan),
    ...leftAlone.map(({ target, live }) => ({ ...target, live, place })),
  ];
  yield* checkVersions(versions, rounds);
  const described = [...edits, ...groups.map(({ edit }) => edit)];
  for (const group of undescribedGroups(plan)) yield* checkLeftAlone(name, group, described);
  yield* checkRounds(scope, { live, written: described.map(({ next }) => next) }, rounds, place);
  if (scope.gitOps) yield* checkTemplatesCommitted(plan);
}

function* checkGroup(plan: GroupPlan, cluster: string): Generator<Finding> {
  const { role, edit, poolParts, after, roll } = plan;
  const { document, next } = edit;
  const view = groupViewOf(next);
  const strategyPath = view.pathOf(document.object, 'strategy');
  const places = {
    replicas: placeIn(document, view.pathOf(next, 'replicas')),
    strategy: placeIn(document, strategyPath),
  };
  // The view would read a value of the wrong type as absent.
  const written = (field: 'replicas' | 'strategy') => valueAt(next, view.pathOf(next, field));
  yield* plan.findings;
  yield* checkReferencesKept(edit, role);
  for (const each of [edit, ...poolParts]) yield* checkUnwritten(each);
  yield* checkImmutable(edit);
  yield* checkEmptied(edit);
  yield* checkReplicas(written('replicas'), places.replicas);
  if (role === 'control-plane') return yield* rulesFor(next).checkSize?.(next, places) ?? [];
  yield* checkMembership(edit, cluster);
  const inStrategy = (path: string) => placeIn(document, `${strategyPath}.${path}`);
  yield* checkStrategy(written('strategy'), clusterApiVersionOf(next), inStrategy);
  if (roll && after.strategy.type === 'OnDelete') {
    const message = `${after.name} rolls only as its Machines are deleted, so refit will delete them one at a time.`;
    yield note('strategy-on-delete', message, places.strategy);
  }
}

/** Checks that new machines could join. A group that builds none is skipped, since its faults do no harm yet. */
function* checkMachineInputs(scope: Scope, plan: GroupPlan): Generator<Finding> {
  const { live, after, edit, templates, poolParts, roll } = plan;
  const builds = !live || roll || after.replicas > live.replicas || unchangedGroup(live).roll;
  if (!builds) return;
  const isImageOrVersionNew =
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
    const at = (path: string) => ({ ...placeIn(document, path), object: subject });
    for (const { code, path, problem } of settingFaultsIn(object, after.version))
      yield blocker(code, `In ${subject}, ${problem}.`, at(path));
    if (isImageOrVersionNew && after.version && object.kind === after.infrastructureTemplate?.kind)
      yield* checkImageVersion(object, after.version, at('spec.template.spec'));
  }
  // The rest of the plan would build machines from a template that may not be what the file says.
  for (const finding of plan.findings.filter(({ code }) => code === 'api-versions-differ')) {
    const message = `${groupLabel({ role: plan.role, group: after.name })} would get new machines from ${finding.object}, which could not be compared with its file. Write the file in the cluster's API version, or give the template a new name.`;
    yield { ...finding, severity: 'error', message };
  }
}

/** A group without its template would drain machines that it cannot build again. */
function* checkReferencesKept({ document, live, next }: Edit, role: Role): Generator<Finding> {
  const hasBootstrapData = workersView.read(next).bootstrapSecret !== undefined;
  for (const [index, path] of referencePaths(next, role).entries()) {
    const old = live && referenceAt(live, path);
    if (!old || referenceAt(next, path) || (hasBootstrapData && path.endsWith('configRef'))) continue;
    const written = referencePaths(document.object, role)[index];
    const message = `${written} no longer gives the kind and name of a ${old.kind}. Put the reference back.`;
    yield blocker('template-missing', message, placeIn(document, written));
  }
}

function versionPlan({ role, live, after, edit }: GroupPlan): VersionPlan {
  const path = groupViewOf(after.object).pathOf(after.object, 'version');
  const written = valueAt(after.object, path);
  // YAML reads an unquoted 1.34 as a number.
  const version = after.version ?? (written === undefined ? undefined : JSON.stringify(written));
  return { role, group: after.name, live, after, version, place: placeIn(edit.document, path) };
}

function* checkTemplatesCommitted({ scope, groups }: ClusterPlan): Generator<Finding> {
  for (const { wanted, name } of groups.flatMap(({ templates }) => templates)) {
    if (name === wanted.name) continue;
    const message = `${scope.gitOps} would write ${objectName(wanted)} under that name, which replaces no machine if it is accepted at all. Commit it under a new name, such as ${name}, along with every reference to it.`;
    yield blocker('gitops-template-edited', message, placeIn(scope.documentFor(wanted), 'metadata.name'));
  }
}

const PACEABLE = ['RollingUpdate', 'OnDelete', 'Provider', 'Stepwise', 'Unbraked'];

/** Reports a live group that the files do not describe. Its pending rollout is still finished. */
function* checkLeftAlone(cluster: string, group: Group, described: Edit[]): Generator<Finding> {
  const { target, strategy, roll } = unchangedGroup(group);
  const place = { cluster, object: objectName(group.object) };
  if (roll && !PACEABLE.includes(strategy.type)) {
    const message = `refit cannot pace the strategy ${strategy.type} of ${groupLabel(target)}. Use RollingUpdate or OnDelete.`;
    yield blocker('strategy-unsupported', message, place);
  }
  const fact = `The files do not describe ${place.object} of ${cluster}`;
  const pruner = prunerOf(group, described);
  if (pruner && (group.replicas > 0 || group.machines.length > 0)) {
    const message = `${fact}, which ${pruner} applies along with them. If it prunes, the merge deletes ${count(group.replicas, 'machine')} at once. Give refit all of the cluster's files. To remove a worker group, first commit and apply replicas: 0.`;
    yield blocker('gitops-group-dropped', message, place);
  } else if (group.role === 'control-plane') {
    yield note('group-left-alone', `${fact}, which refit leaves alone.`, place);
  } else {
    const message = pruner
      ? `${fact}, which has no machines. ${pruner} deletes it if it prunes.`
      : `${fact}, which refit leaves alone. To remove it, scale it to 0 and then delete it with kubectl.`;
    yield warning('group-left-alone', message, place);
  }
}

/** The GitOps tool that may prune the group: one that applied it from the same source as the files' objects. */
function prunerOf({ object }: Group, described: Edit[]): string | undefined {
  const owner = gitOpsOwnerOf(object);
  const isFromSameSource = described.some(({ live }) => live && sameJson(gitOpsOwnerOf(live), owner));
  return isFromSameSource && !isKeptFromPruning(object) ? owner?.tool : undefined;
}
