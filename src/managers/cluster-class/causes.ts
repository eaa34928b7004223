import { objectName } from '../../kube/objects.js';
import { classSettings, topologySettings } from '../../model/topology.js';
import type { Reason } from '../../plan/steps/base.js';
import { causeOfSetting, rollOf } from '../../planner/manifests/triggers.js';
import { tokenFor } from '../../planner/manifests/unknowns.js';
import type { Cause } from '../../planner/rollout-rules.js';
import { diffFields, type FieldChange, isWithin } from '../../support/fields.js';
import {
  applyMergePatch,
  type JsonObject,
  sameJson,
  textAt,
  valueAt,
  withValue,
} from '../../support/json.js';
import { backlogCauses } from './backlog.js';
import { type GroupSource, type Part, partsOf, slotIdOf } from './rendering.js';
import { type Sides, templateCauses } from './template-causes.js';

export type CausesByPart = Partial<Record<Part, Cause[]>>;

/** Why the group's machines may be replaced, and which of its generated objects each reason touches. */
export function predict(sides: Sides): { causes: Cause[]; parts: CausesByPart } {
  const first = causesByPart(sides);
  // A patch may read the name of the group's other template, which the controller renames when it changes.
  const names = { ...sides.after.names };
  for (const part of ['infrastructure', 'bootstrap'] as const) {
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
  if (before.version !== textAt(before.cluster, 'spec.topology.version')) {
    const message = 'it has been waiting for its version, and other changes may have waited with that';
    return [{ certainty: 'possible', message }];
  }
  return backlogCauses(sides, part) ?? [...templateCauses(sides, part)];
}

/** The group's settings in a field path, as views name them. */
function settingsPath({ entry }: GroupSource): string {
  return entry ? `spec.topology.workers.${entry.list}[${entry.name}]` : 'spec.topology.controlPlane';
}

function settingsInForce({ cluster, blueprint, entry }: GroupSource): JsonObject {
  return applyMergePatch(classSettings(blueprint?.object, entry), topologySettings(cluster, entry));
}

/** After a stall, only the group's own object shows which of these settings have reached it. */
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
    const cause = causeOfSetting(change, root);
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
