import { rulesFor } from '../../control-planes/planners.js';
import { groupViewOf } from '../../control-planes/registry.js';
import { instanceKind, type KubeObject } from '../../kube/objects.js';
import { topologySettings } from '../../model/topology.js';
import { blocker, type Finding, type FindingPlace } from '../../plan/finding.js';
import { immutableFields } from '../../planner/manifests/edit-checks.js';
import { isKnown, isUncertain, renderedAt } from '../../planner/manifests/unknowns.js';
import { type FieldChange, isWithin, rebase } from '../../support/fields.js';
import { valueAt, withValue } from '../../support/json.js';
import { type Sides, templateCauses } from './causes.js';
import { changesBetween, type GroupSource, generated } from './rendering.js';
import type { TopologyPlan } from './rounds.js';
import { CONTROL_PLANE_SETTINGS, readGroupSettings } from './views.js';

/** The live control plane with what the class and topology change in it. Nothing if a patch hides the settings that matter. */
export function predictedControlPlane(live: KubeObject, sides: Sides): KubeObject | undefined {
  const { before, after } = sides;
  const path = rulesFor(live).followUp?.path;
  if (!path) return undefined;
  const [old, next] = [generated(before, 'controlPlane'), generated(after, 'controlPlane')];
  const hidesSettings = (change: FieldChange) =>
    !isKnown(change) && (isWithin(change.path, path) || isWithin(path, change.path));
  if (changesBetween(old, next).some(hidesSettings) || old?.external !== next?.external) return undefined;
  if (!next && [...templateCauses(sides, 'controlPlane')].length > 0) return undefined;

  const [from, to] = [old, next].map((side) => valueAt({ spec: side?.spec }, path));
  const settings = rebase(valueAt(live, path), from, to);
  return withValue(withValue(live, 'spec.version', after.version), path, settings);
}

/** The control plane that the class would generate, unless a patch hides what its size is judged by. */
function generatedControlPlane(source: GroupSource): KubeObject | undefined {
  const made = generated(source, 'controlPlane');
  if (!made || made.external) return undefined;
  const object = { ...made.template, kind: instanceKind(made.template), spec: made.spec };
  const decisive = [...(rulesFor(object).sizePaths ?? []), groupViewOf(object).pathOf(object, 'strategy')];
  return decisive.some((path) => isUncertain(renderedAt(object, path))) ? undefined : object;
}

/** Checks that the control plane's webhook accepts what the topology controller would write. It retries for ever. */
export function* checkControlPlane(
  plan: TopologyPlan,
  at: (path: string) => FindingPlace,
): Generator<Finding> {
  const { name, today, wanted, backlog } = plan;
  const live = plan.live?.controlPlane?.object;
  const object = generatedControlPlane(wanted) ?? live;
  const replicas =
    readGroupSettings(topologySettings(wanted.cluster)).replicas ??
    (live && groupViewOf(live).readField(live, 'replicas'));
  const place = at(`${CONTROL_PLANE_SETTINGS}.replicas`);
  const places = { replicas: place, strategy: place };
  if (object) yield* rulesFor(object).checkSize?.(withValue(object, 'spec.replicas', replicas), places) ?? [];

  const [old, next] = [today, wanted].map((state) => state && generated(state, 'controlPlane'));
  // The edit that stalled the controller never reached the control plane, so undoing it changes nothing there.
  const changes = changesBetween(backlog?.isStalled && live?.metadata.uid ? { spec: live.spec } : old, next);
  for (const path of immutableFields(next?.template.kind ?? '', changes.filter(isKnown))) {
    const message = `The class would change ${path} of ${name}'s control plane, which cannot change once the cluster exists. Put it back as it was.`;
    yield blocker('immutable-field', message, at(''));
  }
}
