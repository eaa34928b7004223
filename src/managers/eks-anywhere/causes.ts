import type * as z from 'zod';
import { EksaKind } from '../../kube/kinds.js';
import { isType, objectName } from '../../kube/objects.js';
import { jsonObjectSchema } from '../../model/snapshot.js';
import type { Reason } from '../../plan/steps/base.js';
import type { ObjectWrite } from '../../plan/write.js';
import { diffFields, type FieldChange, isWithin } from '../../support/fields.js';
import type { JsonObject } from '../../support/json.js';
import { type Effect, effectOf, NO_RULE, type Scope, type Sides } from './effects.js';
import {
  clusterSchema,
  controlPlaneSchema,
  datacenterSchema,
  machineSchema,
  templateSchema,
  workerSchema,
} from './schema.js';
import { type Config, hasWorkers, nameOf, type Specs } from './specs.js';

/** One edit, and what it does to one group. */
export interface Cause extends Effect {
  reason: Reason;
  /** The edit chooses the group's Kubernetes version. */
  isVersion?: boolean;
}

/** The part of one object that a group is rendered from. */
interface Input {
  scope: Scope;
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
const LONGEST_QUOTED_VALUE = 24;

function inputsOf({ before, after, old, group }: Sides): Input[] {
  // An object that takes another's place is judged by the rule for the reference to it.
  const whole = (
    scope: keyof typeof SCHEMAS,
    from: Config | undefined,
    config: Config | undefined,
  ): Input[] =>
    from && config && nameOf(from) === nameOf(config)
      ? [{ scope, schema: SCHEMAS[scope], config, prefix: 'spec', before: from.spec, after: config.spec }]
      : [];
  const oidcOf = ({ addOns }: Specs) => addOns.find(({ object }) => isType(object, EksaKind.oidcConfig));
  const prefix = group.name
    ? `spec.workerNodeGroupConfigurations[${group.name}]`
    : 'spec.controlPlaneConfiguration';
  return [
    ...whole('cluster', before.cluster, after.cluster),
    {
      scope: 'group',
      schema: group.role === 'worker' ? workerSchema : controlPlaneSchema,
      config: after.cluster,
      prefix,
      before: old.spec,
      after: group.spec,
    },
    ...whole('datacenter', before.datacenter, after.datacenter),
    ...whole('machine', old.machine, group.machine),
    ...whole('template', old.template, group.template),
    ...whole('identity', oidcOf(before), oidcOf(after)),
  ];
}

/** Every edit between the two sides that the group is rendered from. */
export function causesOf(sides: Sides): Cause[] {
  return inputsOf(sides).flatMap((input) => {
    const { known, unknown } = changesIn(input);
    return [
      ...known.map((change) => causeOf(sides, input, change)),
      ...unknown.map((change) => causeOf(sides, input, change, NO_RULE)),
    ];
  });
}

/** A field that refit does not know is not covered by the rule for the section that holds it. */
function changesIn({
  scope,
  schema,
  prefix,
  before,
  after,
}: Input): Record<'known' | 'unknown', FieldChange[]> {
  const all = diffFields(before, after, prefix);
  if (all.length === 0) return { known: [], unknown: [] };
  const stripped = (spec: JsonObject) => schema.parse(spec, { jitless: true });
  const known = diffFields(stripped(before), stripped(after), prefix);
  const isKnown = ({ path }: FieldChange) =>
    known.some((each) => isWithin(path, each.path) || isWithin(each.path, path));
  const isOfGroup = ({ path }: FieldChange) =>
    scope === 'cluster' && GROUP_FIELDS.some((field) => isWithin(path, field));
  return { known, unknown: all.filter((change) => !isKnown(change) && !isOfGroup(change)) };
}

function causeOf(sides: Sides, { scope, config, prefix }: Input, change: FieldChange, given?: Effect): Cause {
  const field = change.path.slice(prefix.length + 1);
  const effect = given ?? effectOf(scope, field, sides);
  const what = isWithin(field, 'workerNodeGroupConfigurations')
    ? describeWorkerChange(sides)
    : describeChange(field, change);
  const message = effect.unknown ? `${what}, and refit has no rule for that field` : what;
  const reason = { message, object: nameOf(config), field: change.path };
  return { ...effect, reason, isVersion: choosesVersion(scope, field, sides) };
}

function choosesVersion(scope: Scope, field: string, { group, releaseChanges }: Sides): boolean {
  if (field === 'kubernetesVersion') return scope === 'group' || group.pin === undefined;
  return releaseChanges && (field === 'eksaVersion' || isWithin(field, 'bundlesRef'));
}

function describeWorkerChange({ after }: Sides): string {
  return hasWorkers(after) ? 'the first worker group is added' : 'the last worker group is removed';
}

function describeChange(field: string, change: FieldChange): string {
  if (change.before === undefined) return `${field} is set`;
  if (change.after === undefined) return `${field} is removed`;
  const values = [change.before, change.after];
  const isShort = values.every((value) => typeof value === 'string' && value.length <= LONGEST_QUOTED_VALUE);
  return isShort ? `${field} changes from ${values.join(' to ')}` : `${field} changes`;
}

/** A write's diff is of the spec as it is stored, so it can name a field's parent or child instead. */
export function spelledAsWritten(reason: Reason, writes: ObjectWrite[]): Reason {
  const { field } = reason;
  const write = writes.find(({ object }) => objectName(object) === reason.object);
  if (!write || field === undefined) return reason;
  const written = diffFields(write.before ?? {}, write.after ?? {}).find(
    ({ path }) => isWithin(path, field) || isWithin(field, path),
  );
  return { ...reason, field: written?.path ?? field };
}
