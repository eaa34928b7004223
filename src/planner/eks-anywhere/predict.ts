import { Kind } from '../../kube/kinds.js';
import type { KubeObject } from '../../kube/objects.js';
import type { Group } from '../../model/group.js';
import { isHeldByRefit } from '../../model/marks.js';
import type { GroupTarget } from '../../plan/cluster.js';
import type { Certainty, Reason } from '../../plan/steps/base.js';
import { unique } from '../../support/collections.js';
import { sameJson, textAt } from '../../support/json.js';
import { minorOf } from '../../support/version.js';
import { type GroupChange, type TemplateChange, unchangedGroup } from '../change.js';
import type { Cause } from './causes.js';
import { type NodeGroup, selectorOf } from './specs.js';
import { sizeOf } from './stages.js';

/** A group's Cluster API object between two rounds. */
export interface GroupState {
  version?: string;
  replicas: number;
  autoscaled: boolean;
  /** The names that each template may have: more than one after a rotation that was only possible. */
  machineTemplates: string[];
  bootstrapTemplates: string[];
}

/** All that decides what one round does to one group. */
export interface GroupInput {
  group: NodeGroup;
  /** Its spec before the write. */
  old?: NodeGroup;
  /** Absent when the round creates it. */
  state?: GroupState;
  live?: Group;
  isFirstRound: boolean;
  causes: Cause[];
  /** Absent when the release cannot be read. */
  fullVersion?: string;
}

interface Verdict {
  certainty: Certainty;
  reasons: Reason[];
}

export function imageOfTemplate(template: KubeObject | undefined): string | undefined {
  const workflow = textAt(template, 'spec.template.spec.templateOverride') ?? '';
  return /\bIMG_URL"?: *["']?([^\s"']+)/.exec(workflow)?.[1];
}

function nextName(name: string): string {
  const [, stem = `${name}-`, number = '0'] = /^(.*-)(\d+)$/.exec(name) ?? [];
  return `${stem}${BigInt(number) + 1n}`;
}

function namesAfter(names: string[], rotation: Verdict | undefined): string[] {
  if (!rotation) return names;
  return rotation.certainty === 'certain' ? names.map(nextName) : unique([...names, ...names.map(nextName)]);
}

/** The strongest of several verdicts, with the reasons for all that are as strong. */
function strongest(verdicts: (Verdict | undefined)[]): Verdict | undefined {
  for (const certainty of ['certain', 'possible'] as const) {
    const reasons = verdicts.flatMap((verdict) => (verdict?.certainty === certainty ? verdict.reasons : []));
    if (reasons.length > 0) return { certainty, reasons: unique(reasons) };
  }
  return undefined;
}

function verdictOn(part: 'machine' | 'config', causes: Cause[]): Verdict | undefined {
  return strongest(
    causes.map(({ [part]: certainty, reason }) => certainty && { certainty, reasons: [reason] }),
  );
}

function versionAfter({ group, causes, fullVersion }: GroupInput, from: string | undefined) {
  const edits = causes.filter((cause) => cause.isVersion).map((cause) => cause.reason);
  const version = fullVersion ?? group.minor;
  const keepsMinor = minorOf(from ?? '') === group.minor;
  if (keepsMinor && (fullVersion === undefined || from === group.minor)) {
    // Without the release, a new one may or may not bring another patch.
    const reasons = edits.filter(({ field }) => !field?.endsWith('kubernetesVersion'));
    return reasons.length > 0
      ? { version, verdict: { certainty: 'possible' as const, reasons } }
      : { version: from };
  }
  if (version === from) return { version };
  const reasons =
    edits.length > 0 ? edits : [{ message: `its spec asks for ${version}, and it is at ${from}` }];
  return { version, verdict: { certainty: 'certain' as const, reasons } };
}

function templateChange(
  templateKind: string,
  names: string[],
  rotation: Verdict | undefined,
): TemplateChange[] {
  const from = names.length === 1 ? names[0] : undefined;
  return rotation ? [{ templateKind, from, to: from && nextName(from), ...rotation }] : [];
}

function targetOf(
  group: NodeGroup,
  state: GroupState,
  edited: GroupTarget['edited'],
  image?: string,
): GroupTarget {
  const oneOf = (names: string[]) => (names.length > 0 ? { oneOf: names } : undefined);
  return {
    role: group.role,
    group: group.name,
    edited,
    version: state.version,
    replicas: state.autoscaled ? undefined : state.replicas,
    infrastructureTemplate: oneOf(state.machineTemplates),
    bootstrapTemplate: oneOf(state.bootstrapTemplates),
    image: group.template ? undefined : image,
  };
}

/** A group that was parked before it could scale has its new `replicas`, but still its old machines. */
export function presentSize(live: Group): number {
  const isParkedAtRest =
    isHeldByRefit(live.object) && !live.autoscaled && live.machines.every(({ current }) => current);
  return isParkedAtRest ? live.machines.length : live.replicas;
}

function commonParts({ group, live, state, isFirstRound }: GroupInput) {
  return {
    live,
    replicas: {
      from: isFirstRound && live ? presentSize(live) : (state?.replicas ?? 0),
      to: sizeOf(group, state),
    },
    strategy: group.strategy,
    selector: selectorOf(group),
  };
}

export interface Prediction {
  change: GroupChange;
  state: GroupState;
}

export function predictNewGroup(input: GroupInput, cluster: string): Prediction {
  const { group, fullVersion } = input;
  const common = commonParts(input);
  const name = `${cluster}-${group.name}-1`;
  const state = {
    version: fullVersion ?? group.minor,
    replicas: common.replicas.to,
    autoscaled: group.autoscaling !== undefined,
    machineTemplates: [name],
    bootstrapTemplates: [name],
  };
  const templates = [Kind.machineTemplate, Kind.bootstrapTemplate].map(
    ({ kind }): TemplateChange => ({
      templateKind: kind,
      to: name,
      certainty: 'certain',
      reasons: [{ message: 'the group is new' }],
    }),
  );
  return {
    state,
    change: { ...common, target: targetOf(group, state, 'created', group.imageUrl), templates },
  };
}

export function predictGroup(input: GroupInput, before: GroupState): Prediction {
  const { group, old, causes, live } = input;
  const common = commonParts(input);
  const { version, verdict: upgrade } = versionAfter(input, before.version);
  const [machine, config] = [verdictOn('machine', causes), verdictOn('config', causes)];
  const bootstrap = group.role === 'worker' ? config : undefined;
  const state = {
    version,
    replicas: common.replicas.to,
    autoscaled: group.autoscaling !== undefined,
    machineTemplates: namesAfter(before.machineTemplates, machine),
    bootstrapTemplates: namesAfter(before.bootstrapTemplates, bootstrap),
  };

  const rendering = strongest([upgrade, machine, config]);
  const isResized = !state.autoscaled && state.replicas !== before.replicas;
  const isRetuned =
    !sameJson(old?.spec.upgradeRolloutStrategy, group.spec.upgradeRolloutStrategy) ||
    !sameJson(old?.autoscaling, group.autoscaling);
  let edited: GroupTarget['edited'] = rendering || isRetuned ? 'maybe' : 'no';
  if (isResized || rendering?.certainty === 'certain') edited = 'yes';

  // An in-place upgrade swaps the Kubernetes binaries and nothing else.
  const cause = group.strategy.type === 'InPlace' ? upgrade : rendering;
  const pending = input.isFirstRound && live ? unchangedGroup(live).roll : undefined;
  const hasMachines = Math.min(before.replicas, state.replicas) > 0;
  const hasNewImage = machine?.certainty === 'certain' && old?.imageUrl !== group.imageUrl;
  return {
    state,
    change: {
      ...common,
      target: targetOf(group, state, edited, hasNewImage ? group.imageUrl : undefined),
      roll: hasMachines ? (cause ?? pending) : undefined,
      templates: [
        ...templateChange(Kind.machineTemplate.kind, before.machineTemplates, machine),
        ...templateChange(Kind.bootstrapTemplate.kind, before.bootstrapTemplates, bootstrap),
      ],
    },
  };
}

export function predictRemoval(live: Group, replicas: number): GroupChange {
  return {
    ...unchangedGroup(live),
    target: { role: live.role, group: live.name, edited: 'removed', replicas: 0 },
    replicas: { from: replicas, to: 0 },
    roll: undefined,
  };
}
