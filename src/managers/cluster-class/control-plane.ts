import { rulesFor } from '../../control-planes/planners.js';
import { groupViewOf } from '../../control-planes/registry.js';
import { instanceKind, type KubeObject } from '../../kube/objects.js';
import { blocker, type Finding, type FindingPlace } from '../../plan/finding.js';
import { immutableFields } from '../../planner/manifests/edit-checks.js';
import { isKnown, isUncertain, renderedAt } from '../../planner/manifests/unknowns.js';
import { type FieldChange, isWithin, rebase } from '../../support/fields.js';
import { numberAt, valueAt, withValue } from '../../support/json.js';
import { changesBetween, type GroupSource, generated } from './rendering.js';
import { type Sides, templateCauses } from './template-causes.js';

const REPLICAS = 'spec.topology.controlPlane.replicas';

/** The live control plane with what the class and topology change in it. Nothing if a patch hides the settings that matter. */
export function foreseenControlPlane(live: KubeObject, sides: Sides): KubeObject | undefined {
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

/** The topology controller's own write to the control plane would be refused, and retried for ever. */
export function* checkControlPlane(
  live: KubeObject | undefined,
  { before, after, isStalled }: { before?: GroupSource; after: GroupSource; isStalled?: boolean },
  at: (path: string) => FindingPlace,
): Generator<Finding> {
  const object = generatedControlPlane(after) ?? live;
  const replicas = numberAt(after.cluster, REPLICAS) ?? numberAt(live, 'spec.replicas');
  const places = { replicas: at(REPLICAS), strategy: at(REPLICAS) };
  if (object) yield* rulesFor(object).checkSize?.(withValue(object, 'spec.replicas', replicas), places) ?? [];

  const [old, next] = [before && generated(before, 'controlPlane'), generated(after, 'controlPlane')];
  // What stalled the controller never reached the control plane, so taking it back changes nothing there.
  const changes = changesBetween(isStalled && live?.metadata.uid ? { spec: live.spec } : old, next);
  for (const path of immutableFields(next?.template.kind ?? '', changes.filter(isKnown))) {
    const message = `The class would change ${path} of ${after.cluster.metadata.name}'s control plane, which cannot change once the cluster exists. Put it back as it was.`;
    yield blocker('immutable-field', message, at(''));
  }
}
