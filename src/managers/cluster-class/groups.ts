import { pathsOf } from '../../api/versions.js';
import { groupViewOf, profileOf, readerOf } from '../../control-planes/registry.js';
import { Kind } from '../../kube/kinds.js';
import { Label } from '../../kube/names.js';
import { isType, type KubeObject } from '../../kube/objects.js';
import type { Cluster } from '../../model/cluster.js';
import { slotIn } from '../../model/cluster-class.js';
import type { Group } from '../../model/group.js';
import { POOL_STRATEGY, type Strategy, workerStrategy } from '../../model/strategy.js';
import {
  classSettings,
  defaultedSize,
  type Entry,
  entriesOf,
  isDeferred,
  sameEntryIn,
  topologySettings,
} from '../../model/topology.js';
import type { GroupTarget, TemplateName } from '../../plan/cluster.js';
import { type GroupChange, type TemplateChange, unchangedGroup } from '../../planner/change.js';
import { rollOf } from '../../planner/manifests/triggers.js';
import { isUncertain } from '../../planner/manifests/unknowns.js';
import type { Cause } from '../../planner/rollout-rules.js';
import { type DraftRound, removedGroup, untouchedGroup } from '../../planner/rounds.js';
import type { Scope } from '../../planner/scope.js';
import { type Json, sameJson, valueAt } from '../../support/json.js';
import type { Backlog } from './backlog.js';
import type { GeneratedNames } from './builtins.js';
import { type CausesByPart, predict, type Sides } from './causes.js';
import { effectsOn } from './effects.js';
import { hostsAfter, hostsFor, newOutsideTemplate } from './hosts.js';
import { asBuilt, type GroupSource, generated, type State, versionFor } from './rendering.js';
import { readGroupSettings } from './views.js';

/** What one round changes. */
export interface StateChange {
  scope: Scope;
  live?: Cluster;
  /** Absent for a cluster that the round creates. */
  before?: State;
  after: State;
  /** A hop after the first, which has none of the file's other edits. */
  isLaterHop?: boolean;
  /** What the workers were last rendered from, if they have waited through hops since. */
  workersBefore?: State;
  /** Only for the round that makes the controller catch up. */
  backlog?: Backlog;
}

/** Every group in the order in which the controller hands out a version, then those that are removed. */
export function groupChanges(change: StateChange, earlier: readonly DraftRound[] = []): GroupChange[] {
  const { live, before, after } = change;
  const removed = entriesOf(before?.cluster).filter((entry) => !sameEntryIn(after.cluster, entry));
  const known = [live?.object, before?.cluster, after.cluster].flatMap(entriesOf);
  const unlisted = live?.workers.filter((group) => !known.some((entry) => isGroupOf(group, entry))) ?? [];
  return [
    ...[undefined, ...entriesOf(after.cluster)].map((entry) =>
      groupChange(change, entry, earlier.at(-1)?.groups),
    ),
    ...removed.flatMap((entry) => liveGroup(live, entry) ?? []).map((group) => removedGroup(group)),
    ...unlisted.flatMap((group) => unlistedGroupChange(group, earlier)),
  ];
}

/** A group that the topology does not list. The controller deletes one of its own, and leaves anybody else's. */
function unlistedGroupChange(group: Group, earlier: readonly DraftRound[]): GroupChange[] {
  const { deletionTimestamp, labels = {} } = group.object.metadata;
  if (deletionTimestamp || Label.topologyOwned in labels)
    return earlier.length === 0 ? [removedGroup(group)] : [];
  return [untouchedGroup(group, earlier)];
}

function isGroupOf(group: Group, { name, list }: Entry): boolean {
  return group.name === name && isType(group.object, Kind.machinePool) === (list === 'machinePools');
}

/** No entry means the control plane. */
export function liveGroup(live: Cluster | undefined, entry: Entry | undefined): Group | undefined {
  return entry ? live?.workers.find((group) => isGroupOf(group, entry)) : live?.controlPlane;
}

export function namesOf(live: Group | undefined): GeneratedNames {
  return {
    group: live?.object.metadata.name,
    infrastructure: live?.infrastructureTemplate?.name,
    bootstrap: live?.bootstrapTemplate?.name,
  };
}

function groupChange(change: StateChange, entry: Entry | undefined, previous?: GroupChange[]): GroupChange {
  const live = liveGroup(change.live, entry);
  const names = namesOf(live);
  const after = { ...change.after, entry, names, version: versionFor(change.after, entry) };
  const unchanged = groupBeforeRound(live, entry, previous);
  if (!unchanged || !change.before) return createdGroup(after);
  const { version } = unchanged.target;
  // A group that waits for its version is given no other change either.
  if (entry && (after.hop || isDeferred(after.cluster, entry)) && version !== after.version) return unchanged;
  const state = (entry && change.workersBefore) ?? change.before;
  const oldEntry = entry && (sameEntryIn(state.cluster, entry) ?? entry);
  const before = { ...state, entry: oldEntry, names, version };
  return editedGroup(unchanged, { scope: change.scope, before, after, live, backlog: change.backlog });
}

/** The group as the previous round left it, as a change that does nothing. */
function groupBeforeRound(live?: Group, entry?: Entry, previous?: GroupChange[]): GroupChange | undefined {
  const last = previous?.find(({ target }) => target.group === entry?.name);
  if (!last) return live && unchangedGroup(live);
  const { target, replicas, strategy, selector, inventory } = last;
  return {
    target: { ...target, edited: 'no' },
    live,
    replicas: { from: replicas.to, to: replicas.to },
    strategy,
    selector,
    inventory,
    templates: [],
  };
}

const isHosted = (source: GroupSource) => !source.entry && profileOf(controlPlaneTypeOf(source))?.isHosted;

/** Absent when an autoscaler decides, or they are pods. */
const replicasOf = (source: GroupSource) =>
  isHosted(source) ? undefined : readGroupSettings(topologySettings(source.cluster, source.entry)).replicas;

function machineTemplateOf(source: GroupSource): KubeObject | undefined {
  const made = generated(source, 'infrastructure');
  return made && asBuilt(made, source);
}

function createdGroup(source: GroupSource): GroupChange {
  const { cluster, blueprint, entry, version } = source;
  const to = isHosted(source) ? 0 : defaultedSize(cluster, blueprint?.object, entry);
  const role = entry ? 'worker' : 'control-plane';
  return {
    target: { role, group: entry?.name, edited: 'created', version, replicas: replicasOf(source) },
    replicas: { from: 0, to },
    strategy: strategyFrom(writtenStrategy(source), source, to),
    templates: [],
    ...hostsFor(source),
    machineTemplate: machineTemplateOf(source),
  };
}

function editedGroup(unchanged: GroupChange, sides: Sides): GroupChange {
  const { live, target } = unchanged;
  const { role, group } = target;
  const { before, after } = sides;
  const from = unchanged.replicas.to;
  const isSized = (replicasOf(before) ?? replicasOf(after)) !== undefined;
  const replicas = {
    from,
    to: isSized ? defaultedSize(after.cluster, after.blueprint?.object, after.entry, from) : from,
  };
  const { parts, causes } = predict(sides);
  const edited = editedBy(sides, causes, replicas);
  const roll = replicas.from > 0 ? rollOf(causes) : undefined;
  const change: GroupChange = {
    target: { role, group, edited, version: after.version, replicas: replicasOf(after) },
    live,
    replicas,
    strategy:
      edited === 'no' ? unchanged.strategy : strategyFrom(strategyAfter(sides, live), after, replicas.to),
    roll: roll ?? unchanged.roll,
    effects: roll && effectsOn(sides),
    templates: [],
  };
  // A pool has no templates, and its provider decides what an edit does.
  if (after.entry?.list === 'machinePools')
    return roll ? { ...change, roll: { ...roll, certainty: 'possible' } } : change;
  const outside = newOutsideTemplate(sides);
  const infrastructureTemplate =
    outside?.name ?? templateName(target.infrastructureTemplate, parts.infrastructure);
  const bootstrapTemplate = templateName(target.bootstrapTemplate, parts.bootstrap);
  return {
    ...change,
    target: { ...change.target, infrastructureTemplate, bootstrapTemplate },
    templates: templateChanges(live, parts),
    ...hostsAfter(unchanged, sides, parts.infrastructure),
    machineTemplate: machineTemplateOf(after),
    ...outside?.hosts,
  };
}

function editedBy(
  { before, after, backlog }: Sides,
  causes: Cause[],
  replicas: GroupChange['replicas'],
): GroupTarget['edited'] {
  if (isHosted(after) && before.version !== after.version) return 'yes';
  if (replicas.to !== replicas.from || causes.some(({ certainty }) => certainty === 'certain')) return 'yes';
  return causes.length > 0 || backlog?.isStalled || !sameJson(allSettings(before), allSettings(after))
    ? 'maybe'
    : 'no';
}

/** All that reaches the group's own object, whether or not it replaces machines. */
function allSettings(source: GroupSource): Json {
  const { cluster, blueprint, entry } = source;
  return {
    own: topologySettings(cluster, entry),
    ofClass: classSettings(blueprint?.object, entry),
    controlPlane: entry ? undefined : generated(source, 'controlPlane')?.template.spec,
  };
}

function writtenStrategy(source: GroupSource): Json | undefined {
  const { cluster, blueprint, entry } = source;
  const paths = pathsOf(cluster);
  if (!entry) {
    const made = generated(source, 'controlPlane');
    return valueAt({ spec: made?.spec }, readerOf(made?.template).view.pathOf(cluster, 'strategy'));
  }
  return (
    valueAt(entry.content, paths.entry.strategy) ??
    valueAt(classSettings(blueprint?.object, entry), paths.entry.strategy)
  );
}

/** The group keeps its own where neither class nor topology has ever given one, or a patch hides it. */
function strategyAfter({ before, after }: Sides, live: Group | undefined): Json | undefined {
  const written = writtenStrategy(after);
  const isUnknown = isUncertain(written) || (written ?? writtenStrategy(before)) === undefined;
  if (!live || !isUnknown) return written;
  return groupViewOf(live.object).read(live.object).strategy;
}

const controlPlaneTypeOf = ({ blueprint }: GroupSource) =>
  slotIn(blueprint?.object, 'controlPlane')?.template;

function strategyFrom(written: Json | undefined, source: GroupSource, replicas: number): Strategy {
  const { entry } = source;
  if (!entry) return readerOf(controlPlaneTypeOf(source)).strategyOf(written, replicas);
  return entry.list === 'machinePools' ? POOL_STRATEGY : workerStrategy(written, replicas);
}

/** The controller picks a random name for a template that it regenerates. */
function templateName(known: TemplateName | undefined, causes: Cause[] = []): TemplateName | undefined {
  const certainty = rollOf(causes)?.certainty;
  if (!known || !certainty) return known;
  return { otherThan: certainty === 'certain' && 'oneOf' in known ? known.oneOf : [] };
}

function templateChanges(live: Group | undefined, parts: CausesByPart): TemplateChange[] {
  const references = [
    [live?.infrastructureTemplate, parts.infrastructure],
    [live?.bootstrapTemplate, parts.bootstrap],
  ] as const;
  return references.flatMap(([template, causes = []]) => {
    const roll = rollOf(causes);
    return template && roll ? [{ templateKind: template.kind, from: template.name, ...roll }] : [];
  });
}
