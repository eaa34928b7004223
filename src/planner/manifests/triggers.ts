import { KEPT_WHEN_BLANK } from '../../api/conversion.js';
import { rulesFor } from '../../control-planes/planners.js';
import type { Group } from '../../model/group.js';
import type { Certainty, Reason } from '../../plan/steps/base.js';
import { uniqueBy } from '../../support/collections.js';
import { diffFields, type FieldChange, isWithin } from '../../support/fields.js';
import { isObject, keysOfBoth } from '../../support/json.js';
import { type Cause, MACHINE_SETTINGS, type RolloutRule, SCHEDULED, under } from '../rollout-rules.js';
import { isBlank } from './merge.js';

export const POOL_PROVIDER_DECIDES = "and the pool's provider decides what follows";

const WORKER_SETTINGS: RolloutRule = {
  effect: 'in-place',
  fields: [
    ...['replicas', 'paused', 'strategy', 'rollout.strategy', 'deletion', 'remediation', 'minReadySeconds'],
    ...['revisionHistoryLimit', 'progressDeadlineSeconds', 'machineNamingStrategy', 'machineNaming'],
    'template.metadata',
    ...under('template.spec', [
      ...MACHINE_SETTINGS,
      'infrastructureRef.namespace',
      'bootstrap.configRef.namespace',
    ]),
  ],
};

/** What a topology and its class say of a group. Its templates and variables are judged by what they generate. */
const TOPOLOGY_GROUP: RolloutRule[] = [
  ...SCHEDULED,
  {
    effect: 'in-place',
    fields: [
      ...MACHINE_SETTINGS,
      ...['name', 'class', 'replicas', 'metadata', 'strategy', 'rollout.strategy'],
      ...['machineHealthCheck', 'healthCheck', 'namingStrategy', 'naming'],
      ...['variables', 'template', 'ref', 'templateRef'],
      ...['infrastructure', 'machineInfrastructure', 'bootstrap'],
    ],
  },
  { effect: 'certain', fields: ['failureDomain'] },
  { effect: 'possible', fields: ['failureDomains'], why: POOL_PROVIDER_DECIDES },
];

const RULES: Record<string, RolloutRule[]> = {
  MachineDeployment: [
    ...SCHEDULED,
    WORKER_SETTINGS,
    { effect: 'in-place', fields: ['template.spec.providerID'] },
    {
      effect: 'certain',
      fields: under('template.spec', ['version', 'failureDomain', 'infrastructureRef', 'bootstrap']),
    },
  ],
  MachinePool: [
    WORKER_SETTINGS,
    { effect: 'possible', fields: ['template', 'failureDomains'], why: POOL_PROVIDER_DECIDES },
  ],
};

const UNKNOWN: RolloutRule = { effect: 'possible', why: 'and refit has no rule for that field' };

/** Splits the addition or removal of a whole section into one change for each field in it. */
export function leavesOf(change: FieldChange): FieldChange[] {
  const { path, before = {}, after = {} } = change;
  if (!isObject(before) || !isObject(after)) return [change];
  return keysOfBoth(before, after)
    .flatMap((key) => diffFields(before[key], after[key], `${path}.${key}`))
    .flatMap(leavesOf);
}

/** `spec.version changes from v1.33.1 to v1.34.0`, or without the values where they would not read well. */
export function describeChange({ path, before, after }: FieldChange): string {
  if (before !== undefined && after === undefined) return `${path} is removed`;
  if (before === undefined && after !== undefined) return `${path} is added`;
  const isShort = (value: unknown) =>
    typeof value !== 'object' && /^[\w.+-]{1,64}$/.test(String(value ?? ''));
  return isShort(before) && isShort(after) ? `${path} changes from ${before} to ${after}` : `${path} changes`;
}

/** From nothing to a blank value, or back. */
export function isBlankChange({ before, after }: FieldChange): boolean {
  return before !== after && [before, after].every((value) => value === undefined || isBlank(value));
}

/**
 * The controller ignores some empty values, but never `false`. See `dropOmittableFields` in the control plane's
 * `filters.go`.
 */
function mayCountAsUnset(change: FieldChange): boolean {
  const { path, before, after } = change;
  return isBlankChange(change) && ![before, after].includes(false) && !KEPT_WHEN_BLANK.test(path);
}

/** What one change to a group's spec does to its machines. Nothing, if it is applied in place. */
export function causeOf(kind: string, change: FieldChange, live?: Group): Cause | undefined {
  return judge(change, RULES[kind] ?? rulesFor({ kind }).rolloutRules, 'spec', live);
}

/** The same for a group's settings in a topology, which stand at `root`. */
export function causeOfSetting(change: FieldChange, root: string, live?: Group): Cause | undefined {
  return judge(change, TOPOLOGY_GROUP, root, live);
}

function judge(change: FieldChange, rules: RolloutRule[], root: string, live?: Group): Cause | undefined {
  const causes = leavesOf(change).flatMap((leaf): Cause[] => {
    const covers = ({ fields, when }: RolloutRule) =>
      (fields?.some((field) => isWithin(leaf.path, `${root}.${field}`)) ?? true) &&
      (when?.(leaf, live) ?? true);
    const { effect, why } = rules.find(covers) ?? UNKNOWN;
    if (effect === 'in-place') return [];
    const isDoubtful = effect === 'certain' && mayCountAsUnset(leaf);
    const doubt = isDoubtful ? 'and its controller may treat an empty value as unset' : why;
    const message = doubt ? `${describeChange(leaf)}, ${doubt}` : describeChange(leaf);
    return [{ certainty: isDoubtful ? 'possible' : effect, message, field: change.path }];
  });
  return causes.find(({ certainty }) => certainty === 'certain') ?? causes[0];
}

export function rollOf(causes: Cause[]): { certainty: Certainty; reasons: Reason[] } | undefined {
  if (causes.length === 0) return undefined;
  const isCertain = causes.some(({ certainty }) => certainty === 'certain');
  const reasons = uniqueBy(causes, ({ message }) => message).map(
    ({ certainty: _certainty, ...reason }) => reason,
  );
  return { certainty: isCertain ? 'certain' : 'possible', reasons };
}
