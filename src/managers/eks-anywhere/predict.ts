import { tinkerbell } from '../../hosts/tinkerbell/inventory.js';
import { KubeadmKind, TinkerbellKind } from '../../kube/kinds.js';
import { hasCondition, type ResourceType } from '../../kube/objects.js';
import type { Group } from '../../model/group.js';
import { templateOf } from '../../model/machine.js';
import type { GroupTarget } from '../../plan/cluster.js';
import type { GroupChange, TemplateChange } from '../../planner/change.js';
import { unique } from '../../support/collections.js';
import { sameJson } from '../../support/json.js';
import { minorOf } from '../../support/version.js';
import type { Cause } from './causes.js';
import { sizeOf } from './sizes.js';
import { type NodeGroup, selectorOf } from './specs.js';

/** A group's Cluster API object between two rounds. */
export interface GroupState {
  version?: string;
  replicas: number;
  /** Differs from `replicas` in a group that was parked before it could scale. */
  machines: number;
  autoscaled: boolean;
  /** The names that each template may have: more than one after a rotation that was only possible. */
  machineTemplates: string[];
  bootstrapTemplates: string[];
}

/** All that decides what one round does to one group. */
interface GroupInput {
  group: NodeGroup;
  /** Its spec before the write. */
  old?: NodeGroup;
  /** Absent when the round creates it. */
  state?: GroupState;
  live?: Group;
  isFirstRound: boolean;
  /** What an earlier run left for this round to finish. */
  pending: GroupChange['roll'];
  causes: Cause[];
  /** Absent when the release cannot be read. */
  fullVersion?: string;
}

/** How sure it is that something happens, and why. */
type Verdict = Pick<TemplateChange, 'certainty' | 'reasons'>;

/** See pkg/clusterapi/name.go. */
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

/** The group's version after the round, and why it changes if it does. */
function versionAfter(
  { group, causes, fullVersion }: GroupInput,
  from: string | undefined,
): { version?: string; upgrade?: Verdict } {
  const edits = causes.filter((cause) => cause.isVersion).map((cause) => cause.reason);
  const version = fullVersion ?? group.minor;
  const arePatchesKnown = fullVersion !== undefined && from !== group.minor;
  if (minorOf(from ?? '') === group.minor && !arePatchesKnown) {
    // A new release may or may not bring another patch.
    const reasons = edits.filter(({ field }) => !field?.endsWith('kubernetesVersion'));
    return reasons.length > 0 ? { version, upgrade: { certainty: 'possible', reasons } } : { version: from };
  }
  if (version === from) return { version };
  const reasons =
    edits.length > 0 ? edits : [{ message: `its spec asks for ${version}, and it is at ${from}` }];
  return { version, upgrade: { certainty: 'certain', reasons } };
}

/** InPlace leaves machines on the template that they were built from, and RollingUpdate then finds them outdated. */
function leavingInPlace({ group, old, live }: GroupInput): Verdict | undefined {
  if (!live || old?.strategy.type !== 'InPlace' || group.strategy.type === 'InPlace') return undefined;
  const template = live.infrastructureTemplate?.name;
  const hasOldMachines = live.machines.some(
    (machine) =>
      (templateOf(machine) ?? template) !== template || hasCondition(machine.object, 'UpToDate', 'False'),
  );
  const message = 'InPlace left machines on older templates or settings, which RollingUpdate does not accept';
  return hasOldMachines ? { certainty: 'possible', reasons: [{ message }] } : undefined;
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

function commonParts({ group, live, state }: GroupInput) {
  return {
    live,
    replicas: { from: state?.machines ?? 0, to: sizeOf(group, state) },
    strategy: group.strategy,
    selector: selectorOf(group),
    inventory: tinkerbell,
    machineTemplate: group.template && { ...group.template.object, spec: group.template.spec },
    workflowPath: group.template && 'spec.template',
  };
}

function sizeAfter({ group, state }: GroupInput): Pick<GroupState, 'replicas' | 'machines' | 'autoscaled'> {
  const replicas = sizeOf(group, state);
  return { replicas, machines: replicas, autoscaled: group.autoscaling !== undefined };
}

/** What one round does to one group, and all that decided it. */
export interface Prediction extends GroupInput {
  change: GroupChange;
  /** The group once the round is over. */
  next: GroupState;
}

/** The regeneration of the group's template of that kind, if the round has one. */
export function rotationOf({ change }: Prediction, { kind }: ResourceType): TemplateChange | undefined {
  return change.templates.find(({ templateKind }) => templateKind === kind);
}

export function predictNewGroup(input: GroupInput, cluster: string): Prediction {
  const { group, fullVersion } = input;
  const name = `${cluster}-${group.name}-1`;
  const next = {
    ...sizeAfter(input),
    version: fullVersion ?? group.minor,
    machineTemplates: [name],
    bootstrapTemplates: [name],
  };
  const verdict: Verdict = { certainty: 'certain', reasons: [{ message: 'the group is new' }] };
  const kinds = [TinkerbellKind.machineTemplate, KubeadmKind.bootstrapTemplate];
  const templates = kinds.map(({ kind }) => ({ templateKind: kind, to: name, ...verdict }));
  const target = targetOf(group, next, 'created', group.imageUrl);
  return { ...input, next, change: { ...commonParts(input), target, templates, startsWithSpec: true } };
}

export function predictGroup(input: GroupInput, before: GroupState): Prediction {
  const { group, old, causes, pending } = input;
  const { version, upgrade } = versionAfter(input, before.version);
  const machine = verdictOn('machine', causes);
  const config = verdictOn('config', causes);
  // A control plane has no bootstrap template: its settings are edited in place.
  const bootstrap = group.role === 'worker' ? config : undefined;
  const next = {
    ...sizeAfter(input),
    version,
    machineTemplates: namesAfter(before.machineTemplates, machine),
    bootstrapTemplates: namesAfter(before.bootstrapTemplates, bootstrap),
  };
  const templates = [
    ...templateChange(TinkerbellKind.machineTemplate.kind, before.machineTemplates, machine),
    ...templateChange(KubeadmKind.bootstrapTemplate.kind, before.bootstrapTemplates, bootstrap),
  ];

  const rendering = strongest([upgrade, machine, config]);
  const hasNewImage = machine?.certainty === 'certain' && old?.imageUrl !== group.imageUrl;
  const edited = editedBy(input, rendering, before, next);
  const target = targetOf(group, next, edited, hasNewImage ? group.imageUrl : undefined);

  // Under InPlace, whatever would replace a node runs the upgrader on it, even at the same version.
  const cause = strongest([rendering, leavingInPlace(input)]);
  const roll = before.machines > 0 && next.machines > 0 ? (cause ?? pending) : undefined;
  return { ...input, next, change: { ...commonParts(input), target, roll, templates } };
}

/** Whether the controller rewrites the group's Cluster API object. */
function editedBy(
  { group, old }: GroupInput,
  rendering: Verdict | undefined,
  before: GroupState,
  next: GroupState,
): GroupTarget['edited'] {
  const isResized = !next.autoscaled && next.replicas !== before.replicas;
  if (isResized || rendering?.certainty === 'certain') return 'yes';
  const hasOtherSettings =
    !sameJson(old?.spec.upgradeRolloutStrategy, group.spec.upgradeRolloutStrategy) ||
    !sameJson(old?.autoscaling, group.autoscaling);
  return rendering || hasOtherSettings ? 'maybe' : 'no';
}
