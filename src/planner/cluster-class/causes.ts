import { objectName, refTo } from '../../kube/objects.js';
import { pathsOf } from '../../model/api-versions.js';
import type { Group } from '../../model/group.js';
import { controlPlaneStrategy, type Strategy, workerStrategy } from '../../model/strategy.js';
import type { Reason } from '../../plan/steps/base.js';
import { diffFields, type FieldChange, isWithin } from '../../support/fields.js';
import { type Json, sameJson, valueAt } from '../../support/json.js';
import type { Cause } from '../cluster-api/triggers.js';
import { isUncertain } from './patches.js';
import { compare, type GroupSource, generated, type Part, settingsOf, slotIdOf } from './rendering.js';
import { workerClassIn } from './topology.js';

export interface SecretChanges {
  /** The paths of the secrets that change in a slot's template. */
  changedSecrets(slotId: string): string[];
  /** A secret changes in the Cluster or in the class itself. */
  hasHiddenChange: boolean;
}

export type CausesByPart = Partial<Record<Part, Cause[]>>;

/** Why the group's machines may be replaced, and which of its generated objects each reason touches. */
export function predict(secrets: SecretChanges, before: GroupSource, after: GroupSource) {
  const names: Part[] = after.entry ? ['infrastructure', 'bootstrap'] : ['infrastructure', 'controlPlane'];
  const hidden: Cause[] = secrets.hasHiddenChange
    ? [{ certainty: 'possible', message: 'a secret changes that a patch may use' }]
    : [];
  const parts: CausesByPart = Object.fromEntries(
    names.map((part) => {
      const { causes } = compare(before, after, part, secrets.changedSecrets(slotIdOf(after, part)));
      return [part, [...causes, ...hidden].map((cause) => ({ ...cause, ...origin(before, after, part) }))];
    }),
  );
  const causes = [
    ...versionCause(before, after),
    ...settingCauses(before, after),
    ...Object.values(parts).flat(),
  ];
  return { parts, causes };
}

function versionCause(before: GroupSource, after: GroupSource): Cause[] {
  if (before.version === after.version) return [];
  const message = `the version changes from ${before.version} to ${after.version}`;
  return [
    {
      certainty: 'certain',
      message,
      object: objectName(refTo(after.cluster)),
      field: 'spec.topology.version',
    },
  ];
}

const workerClassOf = ({ blueprint, entry }: GroupSource) =>
  entry ? workerClassIn(blueprint?.object, entry)?.content : valueAt(blueprint?.object, 'spec.controlPlane');

/** What the topology says of the group, or else what its class says. */
function setting(source: GroupSource, path: string): Json | undefined {
  return valueAt(settingsOf(source), path) ?? valueAt(workerClassOf(source), path);
}

function settingCauses(before: GroupSource, after: GroupSource): Cause[] {
  const { entry, cluster } = after;
  const place = entry ? `spec.topology.workers.${entry.list}[${entry.name}]` : 'spec.topology.controlPlane';
  const rules = [
    { path: 'failureDomain', certainty: 'certain', message: 'its failure domain changes' },
    { path: 'failureDomains', certainty: 'possible', message: 'its failure domains change' },
    {
      path: 'rollout.after',
      certainty: 'possible',
      message: 'rollout.after changes, which replaces machines once the time has come',
    },
  ] as const;
  return rules
    .filter(({ path }) => !sameJson(setting(before, path), setting(after, path)))
    .map(({ path, certainty, message }) => ({
      certainty,
      message,
      object: objectName(refTo(cluster)),
      field: `${place}.${path}`,
    }));
}

/** All else that reaches the group's object. */
export function inPlaceSettings(source: GroupSource): Json {
  const control = source.entry ? undefined : generated(source, 'controlPlane');
  const metadata = source.entry
    ? undefined
    : valueAt(source.blueprint?.templates.get('controlPlane'), 'spec.template.metadata');
  return { own: settingsOf(source), ofClass: workerClassOf(source), control: control?.spec, metadata };
}

/** The edit that is likeliest to be behind a change to a generated template, for views to mark. */
function origin(before: GroupSource, after: GroupSource, part: Part): Pick<Reason, 'object' | 'field'> {
  const [old, next] = [before, after].map((source) =>
    source.blueprint?.templates.get(slotIdOf(source, part)),
  );
  const find = (changes: FieldChange[], pattern: RegExp) =>
    changes.find(({ path }) => pattern.test(path))?.path;
  const inCluster = diffFields(before.cluster.spec, after.cluster.spec, 'spec');
  const own = after.entry
    ? `spec.topology.workers.${after.entry.list}[${after.entry.name}]`
    : 'spec.topology.controlPlane';
  const reaching = inCluster.filter(
    ({ path }) => isWithin(path, own) || !/^spec\.topology\.(workers|controlPlane)/.test(path),
  );
  const rebased = find(reaching, /\.class(Namespace|Ref\.\w+)?$/);
  if (!rebased && next && old?.metadata.name !== next.metadata.name)
    return { object: objectName(refTo(next)) };
  const field = rebased ?? find(reaching, /\.variables\b/) ?? find(reaching, /\.(version|replicas)$/);
  if (field || !after.blueprint) return { object: objectName(refTo(after.cluster)), field };
  const inClass = diffFields(before.blueprint?.object.spec, after.blueprint.object.spec, 'spec');
  return {
    object: objectName(refTo(after.blueprint.object)),
    field: find(inClass, /^spec\.(patches|variables)/),
  };
}

function writtenStrategy(source: GroupSource): Json | undefined {
  const paths = pathsOf(source.cluster);
  if (source.entry) return setting(source, paths.workerStrategy.replace(/^spec\./, ''));
  return valueAt({ spec: generated(source, 'controlPlane')?.spec }, paths.controlPlaneStrategy);
}

export function strategyOf(
  after: GroupSource,
  replicas: number,
  before?: GroupSource,
  live?: Group,
): Strategy {
  if (after.entry?.list === 'machinePools') return { type: 'Provider', maxSurge: 0, maxUnavailable: 0 };
  const written = writtenStrategy(after);
  const isUnsaid =
    live && before && (isUncertain(written) || (written ?? writtenStrategy(before)) === undefined);
  const paths = pathsOf(live?.object ?? after.cluster);
  const strategy = isUnsaid
    ? valueAt(live.object, after.entry ? paths.workerStrategy : paths.controlPlaneStrategy)
    : written;
  return after.entry ? workerStrategy(strategy, replicas) : controlPlaneStrategy(strategy);
}
