import { Kind } from '../../kube/kinds.js';
import { isType, type KubeObject } from '../../kube/objects.js';
import type { Cluster } from '../../model/cluster.js';
import type { Group } from '../../model/group.js';
import type { GroupTarget, TemplateName } from '../../plan/cluster.js';
import { numberAt, sameJson, textAt } from '../../support/json.js';
import { type GroupChange, type TemplateChange, unchangedGroup } from '../change.js';
import { type Cause, rollOf } from '../cluster-api/triggers.js';
import { type CausesByPart, inPlaceSettings, predict, type SecretChanges, strategyOf } from './causes.js';
import type { Blueprint } from './classes.js';
import { type GroupSource, type Part, settingsOf } from './rendering.js';
import { autoscalerBounds, type Entry, entriesOf, isDeferred, twinIn } from './topology.js';

/** A Cluster and its class, between two rounds. */
export interface State {
  cluster: KubeObject;
  blueprint?: Blueprint;
}

export interface Passage extends SecretChanges {
  live?: Cluster;
  /** Absent for a cluster that the round creates. */
  before?: State;
  after: State;
  /** The groups as the previous round left them. Absent in the first. */
  previous?: GroupChange[];
}

/** Every group in the order in which the controller hands out a version, then those that are removed. */
export function groupChanges(passage: Passage): GroupChange[] {
  const { live, before, after } = passage;
  const entries = entriesOf(after.cluster);
  const removed = entriesOf(before?.cluster).filter((entry) => !twinIn(after.cluster, entry));
  const known = [live?.object, before?.cluster, after.cluster].flatMap(entriesOf);
  const strangers = live?.workers.filter((group) => !known.some((entry) => isGroupOf(group, entry))) ?? [];
  return [
    groupChange(passage),
    ...entries.map((entry) => groupChange(passage, entry)),
    ...removed.flatMap((entry) => removal(liveGroup(live, entry))),
    ...strangers.map((group) => ({ ...unchangedGroup(group), ...(passage.previous && { roll: undefined }) })),
  ];
}

function isGroupOf(group: Group, { name, list }: Entry): boolean {
  return group.name === name && isType(group.object, Kind.machinePool) === (list === 'machinePools');
}

export function liveGroup(live: Cluster | undefined, entry: Entry | undefined): Group | undefined {
  return entry ? live?.workers.find((group) => isGroupOf(group, entry)) : live?.controlPlane;
}

function removal(live: Group | undefined): GroupChange[] {
  if (!live) return [];
  const target: GroupTarget = { role: 'worker', group: live.name, edited: 'removed', replicas: 0 };
  return [{ target, live, replicas: { from: live.replicas, to: 0 }, strategy: live.strategy, templates: [] }];
}

function groupChange(passage: Passage, entry?: Entry): GroupChange {
  const live = liveGroup(passage.live, entry);
  const id = { role: entry ? 'worker' : 'control-plane', group: entry?.name } as const;
  const previous = passage.previous?.find(
    ({ target }) => target.role === id.role && target.group === id.group,
  );
  const standing = previous ?? (live && unchangedGroup(live));
  const version = textAt(passage.after.cluster, 'spec.topology.version');
  const after: GroupSource = { ...passage.after, entry, version };
  const wanted = numberAt(settingsOf(after), 'replicas');
  if (!standing || !passage.before) {
    const to = wanted ?? initialSize(after);
    const target: GroupTarget = { ...id, edited: 'created', version, replicas: wanted };
    return { target, replicas: { from: 0, to }, strategy: strategyOf(after, to), templates: [] };
  }

  const from = standing.replicas.to;
  const pending = previous ? undefined : standing.roll;
  // A group that waits for its version is given no other change either.
  if (entry && isDeferred(after.cluster, entry) && standing.target.version !== version) {
    return {
      ...standing,
      target: { ...standing.target, edited: 'no' },
      replicas: { from, to: from },
      roll: pending,
      templates: [],
    };
  }
  const before: GroupSource = {
    ...passage.before,
    entry: entry && (twinIn(passage.before.cluster, entry) ?? entry),
    version: standing.target.version,
  };
  const to = wanted ?? from;
  const { parts, causes } = predict(passage, before, after);
  const roll = from > 0 ? rollOf(causes) : undefined;
  const isEdited = to !== from || causes.some(({ certainty }) => certainty === 'certain');
  const mayBeEdited = causes.length > 0 || !sameJson(inPlaceSettings(before), inPlaceSettings(after));
  const strategy = mayBeEdited || isEdited ? strategyOf(after, to, before, live) : standing.strategy;
  const isPool = entry?.list === 'machinePools';
  const nameAfter = (part: Part, known: TemplateName | undefined) =>
    isPool ? undefined : templateName(known, parts[part]);
  return {
    target: {
      ...id,
      edited: isEdited ? 'yes' : mayBeEdited ? 'maybe' : 'no',
      version,
      replicas: wanted,
      infrastructureTemplate: nameAfter('infrastructure', standing.target.infrastructureTemplate),
      bootstrapTemplate: nameAfter('bootstrap', standing.target.bootstrapTemplate),
    },
    live,
    replicas: { from, to },
    strategy,
    roll: roll ? { ...roll, ...(isPool && { certainty: 'possible' }) } : pending,
    templates: isPool ? [] : templateChanges(live, parts),
  };
}

/** An autoscaled group starts at its lower bound. */
function initialSize({ entry, blueprint }: GroupSource): number {
  const bounds = entry && autoscalerBounds(entry, blueprint?.object);
  return bounds && Number.isInteger(bounds.min) ? bounds.min : 1;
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
