import { objectName, refTo } from '../../kube/objects.js';
import { classSettings, topologySettings } from '../../model/topology.js';
import type { Reason } from '../../plan/steps/base.js';
import { diffFields, type FieldChange, isWithin } from '../../support/fields.js';
import { applyMergePatch, type JsonObject, textAt } from '../../support/json.js';
import { type Cause, causeOfSetting } from '../cluster-api/triggers.js';
import { type GroupSource, type Part, slotIdOf } from './rendering.js';
import { type Sides, templateCauses } from './template-causes.js';

export type CausesByPart = Partial<Record<Part, Cause[]>>;

/** Why the group's machines may be replaced, and which of its generated objects each reason touches. */
export function predict(sides: Sides): { causes: Cause[]; parts: CausesByPart } {
  const { entry } = sides.after;
  const parts: CausesByPart = {};
  for (const part of ['infrastructure', entry ? 'bootstrap' : 'controlPlane'] as const) {
    parts[part] = causesIn(sides, part).map((cause) => ({
      ...cause,
      ...likeliestEdit(sides, part),
      // A pool's objects are patched in place, which leaves the MachinePool itself as it is.
      certainty: entry?.list === 'machinePools' ? 'possible' : cause.certainty,
    }));
  }
  return { parts, causes: [...topologyCauses(sides), ...Object.values(parts).flat()] };
}

/** There is no telling what a group was last built from if its cluster has stalled, or it waits for its version. */
function causesIn(sides: Sides, part: Part): Cause[] {
  const { cluster, version, stalled } = sides.before;
  if (stalled) {
    const message =
      "its cluster's variables do not fit the class, and changes to the class may have waited for that";
    return [{ certainty: 'possible', message }];
  }
  if (version === textAt(cluster, 'spec.topology.version')) return [...templateCauses(sides, part)];
  const message = 'it has been waiting for its version, and other changes may have waited with that';
  return [{ certainty: 'possible', message }];
}

/** The group's settings in a field path, as views name them. */
function settingsPath({ entry }: GroupSource): string {
  return entry ? `spec.topology.workers.${entry.list}[${entry.name}]` : 'spec.topology.controlPlane';
}

function settingsInForce({ cluster, blueprint, entry }: GroupSource): JsonObject {
  return applyMergePatch(classSettings(blueprint?.object, entry), topologySettings(cluster, entry));
}

function* topologyCauses({ before, after }: Sides): Generator<Cause> {
  const object = objectName(refTo(after.cluster));
  if (before.version !== after.version) {
    const message = `the version changes from ${before.version} to ${after.version}`;
    yield { certainty: 'certain', message, object, field: 'spec.topology.version' };
  }
  const root = settingsPath(after);
  for (const change of diffFields(settingsInForce(before), settingsInForce(after), root)) {
    const cause = causeOfSetting(change, root);
    if (cause) yield { ...cause, object };
  }
}

const firstMatching = (changes: FieldChange[], pattern: RegExp) =>
  changes.find(({ path }) => pattern.test(path))?.path;

/** The edit that is likeliest to be behind a change to a generated template, for views to mark. */
function likeliestEdit({ before, after }: Sides, part: Part): Pick<Reason, 'object' | 'field'> {
  const cluster = objectName(refTo(after.cluster));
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
  if (next && old?.metadata.name !== next.metadata.name) return { object: objectName(refTo(next)) };

  const input =
    firstMatching(inCluster, /\.variables\b/) ?? firstMatching(inCluster, /\.(version|replicas)$/);
  if (input || !after.blueprint) return { object: cluster, field: input };

  const inClass = diffFields(before.blueprint?.object.spec, after.blueprint.object.spec, 'spec');
  return {
    object: objectName(refTo(after.blueprint.object)),
    field: firstMatching(inClass, /^spec\.(patches|variables)/),
  };
}
