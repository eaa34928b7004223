import { groupViewOf } from '../../control-planes/registry.js';
import { type KubeObject, keyOf, objectKey, objectName } from '../../kube/objects.js';
import { type Cluster, groupsOf } from '../../model/cluster.js';
import type { Group } from '../../model/group.js';
import type { ObjectWrite } from '../../plan/write.js';
import { type GroupChange, type Round, type TemplateChange, unchangedGroup } from '../../planner/change.js';
import { distinctWrites, type Edit, writeOf } from '../../planner/manifests/edits.js';
import { preconditionsOf } from '../../planner/manifests/rounds.js';
import { removalOf } from '../../planner/manifests/templates.js';
import {
  buildRounds,
  carriesEdits,
  type DraftRound,
  replicasAt,
  type Span,
  type Stage,
  stagingFor,
  UNTOUCHED,
  untouchedGroup,
} from '../../planner/rounds.js';
import type { Scope } from '../../planner/scope.js';
import { isDefined } from '../../support/collections.js';
import { sameJson, withValue } from '../../support/json.js';
import { type GroupPlan, groupWith, type TemplatePlan } from './group.js';

/** What the files do to one cluster's objects, before that is cut into rounds. */
export interface ClusterPlan {
  /** With the GitOps tool that writes this cluster, if any. */
  scope: Scope;
  name: string;
  live?: Cluster;
  /** The infrastructure cluster and the Cluster itself. */
  edits: Edit[];
  groups: GroupPlan[];
}

export function undescribedGroups({ live, groups }: ClusterPlan): Group[] {
  return (live ? groupsOf(live) : []).filter((group) => !groups.some((plan) => plan.live === group));
}

/** `inUse`: the keys of the templates that are still named once the whole plan is done. Clusters can share one. */
export function roundsOf(plan: ClusterPlan, inUse: ReadonlySet<string>): Round[] {
  const isPending =
    plan.live !== undefined && groupsOf(plan.live).some((group) => unchangedGroup(group).roll);
  const staging = stagingFor({
    shrinks: plan.groups.some(({ live, after }) => live && after.replicas < live.replicas),
    grows: plan.groups.some(({ live, after }) => !live || after.replicas > live.replicas),
    rolls: isPending || plan.groups.some(({ roll }) => roll),
    rollsAtOnce: isPending,
  });
  return buildRounds(staging, (span, earlier) => [roundOf(plan, inUse, span, earlier)]);
}

function roundOf(
  plan: ClusterPlan,
  inUse: ReadonlySet<string>,
  span: Span,
  earlier: readonly DraftRound[],
): DraftRound {
  const { scope } = plan;
  const parts = plan.groups.flatMap((group) => groupRound(scope, group, inUse, span, earlier) ?? []);
  const leftAlone = undescribedGroups(plan).map((live) => untouchedGroup(live, earlier));
  const isWorker = ({ target }: GroupChange) => Number(target.role === 'worker');
  const changes = [...parts.map(({ change }) => change), ...leftAlone];
  const groups = withSharedTemplatesOnce(changes).sort((a, b) => isWorker(a) - isWorker(b));
  const ownWrites = carriesEdits(span) ? plan.edits.map((edit) => writeOf(edit)) : [];
  const groundwork = plan.groups.flatMap((group) => group.groundwork);
  // The write to a template that is edited in place has its own record of it.
  const rewritten = new Set(groundwork.map(({ object }) => objectKey(object)));
  const templates = plan.groups
    .flatMap((group) => group.templates.flatMap(({ object }) => object ?? []))
    .filter((template) => !rewritten.has(keyOf(template)));
  const controlPlane = plan.groups.find(({ role }) => role === 'control-plane');
  return {
    writes: distinctWrites([
      ...(span.from === UNTOUCHED ? groundwork : []),
      ...ownWrites,
      ...parts.flatMap(({ writes }) => writes),
    ]),
    preconditions: preconditionsOf(scope, plan.live, templates),
    groups,
    controlPlane: controlPlane ? objectBy(scope, controlPlane, span.to) : plan.live?.controlPlane?.object,
  };
}

/** The group's object by the end of a stage. A new group is created by the round that grows. */
function objectBy(scope: Scope, plan: GroupPlan, stage: Stage): KubeObject | undefined {
  const { live, after } = plan;
  if (stage.grown) return after.object;
  if (!live || stage === UNTOUCHED) return live?.object;
  const base = stage.changed ? after : live;
  const replicas = replicasAt(stage, live.replicas, after.replicas);
  const object = replicas === base.replicas ? base.object : withValue(base.object, 'spec.replicas', replicas);
  // The webhook refuses maxSurge 0 on a control plane of fewer than three replicas.
  const { type, maxSurge } = groupWith(scope, plan, object).strategy;
  const mustSurge =
    plan.role === 'control-plane' && replicas < 3 && type === 'RollingUpdate' && maxSurge === 0;
  return mustSurge
    ? withValue(object, `${groupViewOf(object).pathOf(object, 'strategy')}.rollingUpdate.maxSurge`, 1)
    : object;
}

function groupRound(
  scope: Scope,
  plan: GroupPlan,
  inUse: ReadonlySet<string>,
  span: Span,
  earlier: readonly DraftRound[],
) {
  const [from, to] = [objectBy(scope, plan, span.from), objectBy(scope, plan, span.to)];
  if (!to) return undefined;
  const group = groupWith(scope, plan, to);
  const isEdited = !from || carriesEdits(span);
  const replicas = { from: from ? groupWith(scope, plan, from).replicas : 0, to: group.replicas };
  const isLeftToAutoscaler = group.autoscaled && plan.after.autoscaled && replicas.from === replicas.to;
  const volatile = isLeftToAutoscaler ? ['providerIDList', 'replicas'] : ['providerIDList'];
  const write = writeOf(plan.edit, { from, to, scalesOnly: !isEdited, volatile });
  // A round that only scales has none of these.
  const { templates = [], sideWrites = [], roll, reverted }: Partial<GroupPlan> = isEdited ? plan : {};
  const templateChanges = templates.flatMap((template) => templateChange(scope, plan, template, inUse) ?? []);
  const live = reverted ?? plan.live;
  const change: GroupChange = {
    target: { ...unchangedGroup(group).target, edited: editedBy(write) },
    live,
    replicas,
    strategy: group.strategy,
    selector: group.selector,
    inventory: group.inventory,
    roll: roll ?? (live && untouchedGroup(live, earlier).roll),
    templates: scope.gitOps ? [] : templateChanges,
  };
  // A merge brings a new template along with everything else, so it is one of the writes to wait for.
  const arriving = scope.gitOps ? templateChanges.map(({ create }) => create) : [];
  return { change, writes: [...arriving, ...sideWrites, write].filter(isDefined) };
}

function editedBy(write: ObjectWrite | undefined): GroupChange['target']['edited'] {
  if (!write) return 'no';
  if (!write.before) return 'created';
  // Labels and annotations alone leave an object's generation where it was.
  return sameJson(write.before.spec, write.after?.spec) ? 'maybe' : 'yes';
}

function templateChange(
  scope: Scope,
  plan: GroupPlan,
  template: TemplatePlan,
  inUse: ReadonlySet<string>,
): TemplateChange | undefined {
  const { current, wanted, name, create, difference, path } = template;
  const isRepointed = current !== undefined && objectKey(current) !== objectKey({ ...wanted, name });
  if (!create && !isRepointed) return undefined;
  const message = difference ?? `the files name ${objectName(wanted)}`;
  return {
    templateKind: wanted.kind,
    from: current?.name,
    to: name,
    certainty: 'certain',
    reasons: [{ message, object: objectName(plan.after.object), field: `${path}.name` }],
    create,
    // Each cluster that leaves a shared template plans its deletion. Apply leaves that to the last of them.
    remove: removalOf(scope, current, template, inUse),
  };
}

/** A template that groups share is created and removed by the first of them. */
function withSharedTemplatesOnce(groups: GroupChange[]): GroupChange[] {
  const seen = new Set<string>();
  const once = (write: ObjectWrite | undefined) => {
    if (!write || seen.has(objectKey(write.object))) return undefined;
    seen.add(objectKey(write.object));
    return write;
  };
  return groups.map((group) => ({
    ...group,
    templates: group.templates.map((change) => ({
      ...change,
      create: once(change.create),
      remove: once(change.remove),
    })),
  }));
}
