import { type KubeObject, objectKey, objectName, refTo } from '../../kube/objects.js';
import { pathsOf } from '../../model/api-versions.js';
import { type Cluster, groupsOf } from '../../model/cluster.js';
import type { Group } from '../../model/group.js';
import type { ObjectWrite } from '../../plan/write.js';
import { isDefined } from '../../support/collections.js';
import { sameJson } from '../../support/json.js';
import { type GroupChange, type Round, type TemplateChange, unchangedGroup } from '../change.js';
import { distinctWrites, type Edit, type Scope, unchanged, withField, writeOf } from './edits.js';
import { describeEdit, type GroupPlan, groupWith, type TemplatePlan } from './group.js';
import { hasPendingRollout, replicasAt, type Stage, stagesOf, titleOf, UNTOUCHED } from './stages.js';
import { removalOf } from './templates.js';

export interface ClusterPlan {
  live?: Cluster;
  /** The infrastructure cluster and the Cluster itself. */
  edits: Edit[];
  groups: GroupPlan[];
  /** Of every cluster in the files, since clusters can share a template. */
  allGroups: GroupPlan[];
}

export function undescribedGroups({ live, groups }: ClusterPlan): Group[] {
  return (live ? groupsOf(live) : []).filter((group) => !groups.some((plan) => plan.live === group));
}

interface Span {
  from: Stage;
  to: Stage;
}

export function roundsOf(scope: Scope, plan: ClusterPlan): Round[] {
  const isPending = plan.live !== undefined && hasPendingRollout(plan.live);
  const stages = stagesOf({
    shrinks: plan.groups.some(({ live, after }) => live && after.replicas < live.replicas),
    grows: plan.groups.some(({ live, after }) => !live || after.replicas > live.replicas),
    rolls: isPending || plan.groups.some(({ roll }) => roll),
    rollsAtOnce: isPending,
  });
  return stages
    .map((to, index) => roundOf(scope, plan, { from: stages[index - 1] ?? UNTOUCHED, to }))
    .filter(({ writes, groups }) => writes.length > 0 || groups.some(({ roll }) => roll));
}

function roundOf(scope: Scope, plan: ClusterPlan, span: Span): Round {
  const parts = plan.groups.flatMap((group) => groupRound(scope, plan, group, span) ?? []);
  const leftAlone = undescribedGroups(plan).map((live) => ({
    ...unchangedGroup(live),
    roll: pendingRoll(live, span),
  }));
  const isWorker = ({ target }: GroupChange) => Number(target.role === 'worker');
  const groups = withSharedTemplatesOnce([...parts.map(({ change }) => change), ...leftAlone]).sort(
    (a, b) => isWorker(a) - isWorker(b),
  );
  const ownWrites = carriesEdits(span) ? plan.edits.map((edit) => writeOf(scope, edit)) : [];
  const controlPlane = plan.groups.find(({ role }) => role === 'control-plane');
  return {
    title: titleOf(groups),
    writes: distinctWrites([...ownWrites, ...parts.flatMap(({ writes }) => writes)]),
    preconditions: unchanged(
      scope,
      plan.groups.flatMap(({ templates }) => templates.map(({ object }) => object)),
    ),
    groups,
    controlPlane: controlPlane ? objectBy(scope, controlPlane, span.to) : plan.live?.controlPlane?.object,
  };
}

const carriesEdits = ({ from, to }: Span) => to.changed && !from.changed;

function pendingRoll(live: Group | undefined, { from }: Span): GroupChange['roll'] {
  return live && from === UNTOUCHED ? unchangedGroup(live).roll : undefined;
}

/** A new group comes into being with the round that grows. */
function objectBy(scope: Scope, plan: GroupPlan, stage: Stage): KubeObject | undefined {
  const { live, after } = plan;
  if (stage.grown) return after.object;
  if (!live || stage === UNTOUCHED) return live?.object;
  const base = stage.changed ? after : live;
  const replicas = replicasAt(stage, live.replicas, after.replicas);
  const object = replicas === base.replicas ? base.object : withField(base.object, 'spec.replicas', replicas);
  // The webhook lets a control plane go without surge only from three replicas up.
  const mustSurge =
    plan.role === 'control-plane' && replicas < 3 && groupWith(scope, plan, object).strategy.maxSurge === 0;
  return mustSurge
    ? withField(object, `${pathsOf(object).controlPlaneStrategy}.rollingUpdate.maxSurge`, 1)
    : object;
}

function groupRound(scope: Scope, cluster: ClusterPlan, plan: GroupPlan, span: Span) {
  const [from, to] = [objectBy(scope, plan, span.from), objectBy(scope, plan, span.to)];
  if (!to) return undefined;
  const group = groupWith(scope, plan, to);
  const isEdited = !from || carriesEdits(span);
  const isAutoscaled = group.autoscaled && plan.after.autoscaled;
  const volatile = ['providerIDList', ...(isAutoscaled ? ['replicas'] : [])];
  const write = writeOf(scope, plan.edit, { from, to, scalesOnly: !isEdited, volatile });
  const templates = isEdited
    ? plan.templates.flatMap((template) => templateChange(scope, cluster, plan, template))
    : [];
  const named = (template?: { name: string }) => template && { oneOf: [template.name] };
  const isRevert = isEdited && plan.reverted !== undefined;
  const change: GroupChange = {
    target: {
      role: plan.role,
      group: group.name,
      edited: editedBy(write),
      version: group.version,
      replicas: group.autoscaled ? undefined : group.replicas,
      infrastructureTemplate: named(group.infrastructureTemplate),
      bootstrapTemplate: named(group.bootstrapTemplate),
    },
    live: isRevert ? plan.reverted : plan.live,
    replicas: { from: from ? groupWith(scope, plan, from).replicas : 0, to: group.replicas },
    strategy: group.strategy,
    selector: group.selector,
    roll:
      (isEdited ? plan.roll : undefined) ?? (isSettledBy(group) ? undefined : pendingRoll(plan.live, span)),
    templates: scope.gitOps ? [] : templates,
  };
  // Flux creates a new template along with everything else, so it is one of the writes to wait for.
  const arriving = scope.gitOps ? templates.map(({ create }) => create) : [];
  return { change, writes: [...arriving, ...(isEdited ? plan.sideWrites : []), write].filter(isDefined) };
}

/** Every machine fits the spec, as it does when a rollout is taken back before it has built anything. */
function isSettledBy(group: Group): boolean {
  return group.machines.every(({ current }) => current);
}

function editedBy(write: ObjectWrite | undefined): GroupChange['target']['edited'] {
  if (!write) return 'no';
  if (!write.before) return 'created';
  // Labels and annotations alone leave an object's generation where it was.
  return write.secrets || !sameJson(write.before.spec, write.after?.spec) ? 'yes' : 'maybe';
}

function templateChange(
  scope: Scope,
  cluster: ClusterPlan,
  plan: GroupPlan,
  template: TemplatePlan,
): TemplateChange[] {
  const { current, wanted, name, create, edited, path } = template;
  const isSame = current !== undefined && objectKey(current) === objectKey({ ...wanted, name });
  if (!create && (isSame || !current)) return [];
  const namesOld = (group: Group | undefined) =>
    [group?.infrastructureTemplate, group?.bootstrapTemplate].some(
      (ref) => ref && current && objectKey(ref) === objectKey(current),
    );
  // Each cluster that leaves a shared template plans its deletion. Apply leaves that to the last of them.
  const leaving = cluster.allGroups
    .filter(({ live, after }) => namesOld(live) && !namesOld(after))
    .flatMap(({ live }) => live?.object ?? []);
  const message = edited.length > 0 ? describeEdit(template) : `the files name ${objectName(wanted)}`;
  const reason = { message, object: objectName(refTo(plan.after.object)), field: `${path}.name` };
  return [
    {
      templateKind: wanted.kind,
      from: current?.name,
      to: name,
      certainty: 'certain',
      reasons: [reason],
      create,
      remove: removalOf(scope, current, template, leaving),
    },
  ];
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
