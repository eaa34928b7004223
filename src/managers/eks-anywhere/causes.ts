import type * as z from 'zod';
import { EksaKind } from '../../kube/kinds.js';
import { objectName } from '../../kube/objects.js';
import type { Objects } from '../../model/objects.js';
import { jsonObjectSchema } from '../../model/snapshot.js';
import type { Reason } from '../../plan/steps/base.js';
import type { ObjectWrite } from '../../plan/write.js';
import { describeChange } from '../../planner/manifests/triggers.js';
import { diffFields, type FieldChange, isWithin } from '../../support/fields.js';
import type { JsonObject } from '../../support/json.js';
import { type Effect, effectOf, type Holder, NO_RULE, type Sides } from './effects.js';
import { releaseChanges } from './releases.js';
import {
  clusterSchema,
  controlPlaneSchema,
  datacenterSchema,
  machineSchema,
  templateSchema,
  workerSchema,
} from './schema.js';
import {
  addOnOf,
  type Config,
  findNodeGroup,
  hasWorkers,
  type NodeGroup,
  nameOf,
  type Specs,
} from './specs.js';

/** One edit, and what it does to one group. */
export interface Cause extends Effect {
  reason: Reason;
  /** The edit chooses the group's Kubernetes version. */
  isVersion?: boolean;
}

/** The part of one object that a group is rendered from. */
interface Input {
  holder: Holder;
  schema: z.ZodType<JsonObject>;
  config: Config;
  prefix: string;
  before: JsonObject;
  after: JsonObject;
}

const SCHEMAS = {
  cluster: clusterSchema,
  datacenter: datacenterSchema,
  machine: machineSchema,
  template: templateSchema,
  identity: jsonObjectSchema,
};
const GROUP_FIELDS = ['spec.controlPlaneConfiguration', 'spec.workerNodeGroupConfigurations'];

function inputsOf({ before, after, old, group }: Sides): Input[] {
  // An object that takes another's place is judged by the rule for the reference to it.
  const whole = (holder: keyof typeof SCHEMAS, from?: Config, config?: Config): Input[] =>
    from && config && nameOf(from) === nameOf(config)
      ? [{ holder, schema: SCHEMAS[holder], config, prefix: 'spec', before: from.spec, after: config.spec }]
      : [];
  const schema = group.role === 'worker' ? workerSchema : controlPlaneSchema;
  const prefix = group.name
    ? `spec.workerNodeGroupConfigurations[${group.name}]`
    : 'spec.controlPlaneConfiguration';
  return [
    ...whole('cluster', before.cluster, after.cluster),
    { holder: 'group', schema, config: after.cluster, prefix, before: old.spec, after: group.spec },
    ...whole('datacenter', before.datacenter, after.datacenter),
    ...whole('machine', old.machine, group.machine),
    ...whole('template', old.template, group.template),
    ...whole('identity', addOnOf(before, EksaKind.oidcConfig), addOnOf(after, EksaKind.oidcConfig)),
  ];
}

/** The edits from `before` to `after` that a group of `after` is rendered from. A new group has none. */
export function causesOf(before: Specs, after: Specs, group: NodeGroup, objects: Objects): Cause[] {
  const old = findNodeGroup(before, group.name);
  if (!old) return [];
  const sides = {
    before,
    after,
    old,
    group,
    releaseChanges: releaseChanges(before.cluster.spec, after.cluster.spec, objects),
  };
  return inputsOf(sides).flatMap((input) => {
    const { known, unknown } = changesIn(input);
    return [
      ...known.map((change) => causeOf(sides, input, change)),
      ...unknown.map((change) => causeOf(sides, input, change, NO_RULE)),
    ];
  });
}

/** A field that refit does not know is not covered by the rule for the section that holds it. */
function changesIn({ holder, schema, prefix, before, after }: Input) {
  const all = diffFields(before, after, prefix);
  if (all.length === 0) return { known: [], unknown: [] };
  const stripped = (spec: JsonObject) => schema.parse(spec, { jitless: true });
  const known = diffFields(stripped(before), stripped(after), prefix);
  const isKnown = ({ path }: FieldChange) =>
    known.some((each) => isWithin(path, each.path) || isWithin(each.path, path));
  const isOfGroup = ({ path }: FieldChange) =>
    holder === 'cluster' && GROUP_FIELDS.some((field) => isWithin(path, field));
  return { known, unknown: all.filter((change) => !isKnown(change) && !isOfGroup(change)) };
}

function causeOf(
  sides: Sides,
  { holder, config, prefix }: Input,
  change: FieldChange,
  given?: Effect,
): Cause {
  const field = change.path.slice(prefix.length + 1);
  const effect = given ?? effectOf(holder, field, sides);
  const what = isWithin(field, 'workerNodeGroupConfigurations')
    ? `the ${hasWorkers(sides.after) ? 'first worker group is added' : 'last worker group is removed'}`
    : describeChange({ ...change, path: field });
  const message = effect.unknown ? `${what}, and refit has no rule for that field` : what;
  const reason = { message, object: nameOf(config), field: change.path };
  return { ...effect, reason, isVersion: choosesVersion(holder, field, sides) };
}

function choosesVersion(holder: Holder, field: string, { group, releaseChanges }: Sides): boolean {
  if (field === 'kubernetesVersion') return holder === 'group' || group.pin === undefined;
  return releaseChanges && (field === 'eksaVersion' || isWithin(field, 'bundlesRef'));
}

/** Points a reason at the field as the write's diff names it, which can be a parent or child of the parsed one. */
export function spelledAsWritten(reason: Reason, writes: ObjectWrite[]): Reason {
  const { field } = reason;
  const write = writes.find(({ object }) => objectName(object) === reason.object);
  if (!write || field === undefined) return reason;
  const written = diffFields(write.before ?? {}, write.after ?? {}).find(
    ({ path }) => isWithin(path, field) || isWithin(field, path),
  );
  return { ...reason, field: written?.path ?? field };
}
