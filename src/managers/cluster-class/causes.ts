import { rulesFor } from '../../control-planes/planners.js';
import { instanceKind, type KubeObject, objectName } from '../../kube/objects.js';
import { classOf, slotIn } from '../../model/cluster-class.js';
import type { Group } from '../../model/group.js';
import { classSettings, topologySettings } from '../../model/topology.js';
import type { Certainty, Reason } from '../../plan/steps/base.js';
import { causeOf, causeOfSetting, isBlankChange, rollOf } from '../../planner/manifests/triggers.js';
import { tokenFor } from '../../planner/manifests/unknowns.js';
import type { Cause } from '../../planner/rollout-rules.js';
import type { Scope } from '../../planner/scope.js';
import { unique } from '../../support/collections.js';
import { diffFields, type FieldChange, isWithin } from '../../support/fields.js';
import {
  applyMergePatch,
  type Json,
  type JsonObject,
  sameJson,
  valueAt,
  withValue,
} from '../../support/json.js';
import { listOf } from '../../support/words.js';
import { type Backlog, backlogCauses } from './backlog.js';
import {
  certaintyOf,
  changesBetween,
  type Generated,
  type GroupSource,
  generated,
  outerChanges,
  ownVariables,
  type Part,
  partsOf,
  slotIdOf,
  versionFor,
} from './rendering.js';
import { CONTROL_PLANE_SETTINGS, classView, WORKER_PARTS } from './views.js';

/** A group before a round, and after it. */
export interface Sides {
  scope: Scope;
  before: GroupSource;
  after: GroupSource;
  /** The group as it is today. */
  live?: Group;
  backlog?: Backlog;
}

export type CausesByPart = Partial<Record<Part, Cause[]>>;

const possibly = (message: string): Cause => ({ certainty: 'possible', message });

/** Why the group's machines may be replaced, and which of its generated objects each reason touches. */
export function predict(sides: Sides): { causes: Cause[]; parts: CausesByPart } {
  const first = causesByPart(sides);
  // A patch may read the name of the group's other template, which the controller renames when it changes.
  const names = { ...sides.after.names };
  for (const part of WORKER_PARTS) {
    const certainty = rollOf(first[part] ?? [])?.certainty;
    if (certainty) names[part] = certainty === 'certain' ? `${names[part]}-next` : tokenFor('renamed');
  }
  const isRenamed = !sameJson(names, { ...sides.after.names }) && sides.after.entry?.list !== 'machinePools';
  const parts = isRenamed ? causesByPart({ ...sides, after: { ...sides.after, names } }) : first;
  return { parts, causes: [...topologyCauses(sides), ...Object.values(parts).flat()] };
}

function causesByPart(sides: Sides): CausesByPart {
  const parts: CausesByPart = {};
  for (const part of partsOf(sides.after)) {
    parts[part] = causesIn(sides, part).map((cause) => ({
      ...cause,
      ...likeliestEdit(sides, part),
      // A pool's objects are patched in place, which leaves the MachinePool itself as it is.
      certainty: sides.after.entry?.list === 'machinePools' ? 'possible' : cause.certainty,
    }));
  }
  return parts;
}

function causesIn(sides: Sides, part: Part): Cause[] {
  const { before } = sides;
  if (before.version !== versionFor(before, before.entry))
    return [possibly('it has been waiting for its version, and other changes may have waited with that')];
  return backlogCauses(sides, part) ?? [...templateCauses(sides, part)];
}

/** The group's settings in a field path, as the plan's diffs spell it. */
function settingsPath({ entry }: GroupSource): string {
  return entry ? `spec.topology.workers.${entry.list}[${entry.name}]` : CONTROL_PLANE_SETTINGS;
}

function settingsInForce({ cluster, blueprint, entry }: GroupSource): JsonObject {
  return applyMergePatch(classSettings(blueprint?.object, entry), topologySettings(cluster, entry));
}

/** The settings before the round. After a stall, those that replace machines are read from the group itself. */
function settingsBefore({ before, backlog, live }: Sides): JsonObject {
  const settings = settingsInForce(before);
  if (!backlog?.isStalled || !live) return settings;
  const reached = {
    failureDomain: 'spec.template.spec.failureDomain',
    failureDomains: 'spec.failureDomains',
    'rollout.after': 'spec.rollout.after',
  };
  return Object.entries(reached).reduce(
    (result, [setting, path]) => withValue(result, setting, valueAt(live.object, path)),
    settings,
  );
}

function* topologyCauses(sides: Sides): Generator<Cause> {
  const { before, after, backlog } = sides;
  const object = objectName(after.cluster);
  if (before.version !== after.version) {
    const message = `the version changes from ${before.version} to ${after.version}`;
    yield { certainty: 'certain', message, object, field: 'spec.topology.version' };
  }
  const root = settingsPath(after);
  for (const change of diffFields(settingsBefore(sides), settingsInForce(after), root)) {
    const cause = causeOfSetting(change, root, sides.live);
    if (cause) yield { ...cause, object, certainty: backlog?.isStalled ? 'possible' : cause.certainty };
  }
}

const firstMatching = (changes: FieldChange[], pattern: RegExp) =>
  changes.find(({ path }) => pattern.test(path))?.path;

/** The edit that is likeliest to be behind a change to a generated template, for views to mark. */
function likeliestEdit({ before, after }: Sides, part: Part): Pick<Reason, 'object' | 'field'> {
  const cluster = objectName(after.cluster);
  const isForOtherGroup = ({ path }: FieldChange) =>
    /^spec\.topology\.(workers|controlPlane)/.test(path) && !isWithin(path, settingsPath(after));
  const inCluster = diffFields(before.cluster.spec, after.cluster.spec, 'spec').filter(
    (change) => !isForOtherGroup(change),
  );
  const rebase = firstMatching(inCluster, /\.class(Namespace|Ref\.\w+)?$/);
  if (rebase) return { object: cluster, field: rebase };

  const [old, next] = [before, after].map((source) =>
    source.blueprint?.templates.get(slotIdOf(source, part)),
  );
  if (next && old?.metadata.name !== next.metadata.name) return { object: objectName(next) };

  const input =
    firstMatching(inCluster, /\.variables\b/) ?? firstMatching(inCluster, /\.(version|replicas)$/);
  if (input || !after.blueprint) return { object: cluster, field: input };

  const inClass = diffFields(before.blueprint?.object.spec, after.blueprint.object.spec, 'spec');
  return {
    object: objectName(after.blueprint.object),
    field: firstMatching(inClass, /^spec\.(patches|variables)/),
  };
}

/** Why one of a group's generated objects may change in a way that replaces machines. */
export function* templateCauses(sides: Sides, part: Part): Generator<Cause> {
  const { before, after } = sides;
  const [old, next] = [generated(before, part), generated(after, part)];
  if (!old || !next) {
    if (sameJson(inputsOf(before, part), inputsOf(after, part))) return;
    const unseen = after.blueprint ? `a template of ${objectName(after.blueprint.object)}` : 'its class';
    yield possibly(`refit has not seen ${unseen}, so cannot tell what the change does`);
    return;
  }

  yield* fieldCauses(sides, part, old, next);
  if (old.external !== next.external)
    yield possibly('an external patch is given other input, and refit cannot run it');
}

/** What one changed field does. Any change makes the controller replace a group's template, and so its machines. */
function effectOf(
  change: FieldChange,
  part: Part,
  template: KubeObject,
  live?: Group,
): Certainty | undefined {
  if (part === 'controlPlane') return causeOf(instanceKind(template), change, live)?.certainty;
  return isBlankChange(change) ? 'possible' : 'certain';
}

/** One cause for the fields that are sure to replace machines, and one for those that may. */
function fieldCauses({ scope, live }: Sides, part: Part, old: Generated, next: Generated): Cause[] {
  const { template, external } = next;
  const changes = [
    ...changesBetween(old, next),
    ...(part === 'controlPlane' ? [] : outerChanges(old.template, template)),
  ];
  const effects = changes.flatMap((change): Cause[] => {
    const [difference, effect] = [certaintyOf(scope, change), effectOf(change, part, template, live)];
    if (!difference || !effect) return [];
    const certainty = difference === 'certain' && !external ? effect : 'possible';
    return [{ certainty, message: '', field: change.path }];
  });
  const judged =
    (part === 'controlPlane' && live && rulesFor(template).refineCauses?.(effects, live)) || effects;
  return (['certain', 'possible'] as const).flatMap((certainty) => {
    const fields = judged
      .filter((cause) => cause.certainty === certainty)
      .map(({ field = '' }) => field.replace(/^spec\./, ''));
    const doubts = unique([...old.doubts, ...next.doubts]);
    const why = certainty === 'possible' && doubts.length > 0 ? `: ${doubts.join('; ')}` : '';
    const message = `its ${template.kind} ${certainty === 'certain' ? 'changes' : 'may change'} in ${listOf(fields, 3)}${why}`;
    return fields.length > 0 ? [{ certainty, message }] : [];
  });
}

/** All that a generated object depends on. It is compared when refit has not seen the class or the template. */
function inputsOf(source: GroupSource, part: Part): Json {
  const { blueprint, cluster, entry } = source;
  const slot = slotIn(blueprint?.object, slotIdOf(source, part));
  if (blueprint && !slot) return null;
  return {
    template: slot?.template?.name ?? `${classOf(cluster)?.name}/${entry?.class}`,
    patches: blueprint && classView.read(blueprint.object).patches.map(({ written }) => written),
    variables: ownVariables(source, part),
  };
}
