import { Annotation } from '../../kube/names.js';
import type { KubeObject } from '../../kube/objects.js';
import { keysOf } from '../../model/desired.js';
import type { Group } from '../../model/group.js';
import { annotationOf } from '../../model/marks.js';
import { blocker, type Finding, type FindingPlace, note, warning } from '../../plan/finding.js';
import type { Edit } from '../../planner/manifests/edits.js';
import { lastFileOf, recordedFields } from '../../planner/manifests/field-record.js';
import { placeIn } from '../../planner/scope.js';
import { type Json, numberAt, objectAt, valueAt } from '../../support/json.js';

const REPLICAS = 'spec.replicas';

/** How many machines a group will have, and what to say where that is not simply the number in its file. */
interface Size {
  replicas: Json | undefined;
  findings: Finding[];
}

/** `next` is the group with the rest of its file applied. */
export function sizeOf({ document, gitOps }: Edit, next: Group, live: Group | undefined): Size {
  if (next.isHosted) return { replicas: valueAt(next.object, REPLICAS), findings: [] };
  const written = valueAt(document.object, REPLICAS);
  const place = placeIn(document, REPLICAS);
  // `checkReplicas` reports a value of the wrong type.
  if (written !== undefined && typeof written !== 'number') return { replicas: written, findings: [] };
  if (!live) return { replicas: written ?? rangeOf(next.object)?.min, findings: [] };
  if (written === undefined) {
    const isLeftEmpty = document.sourceText(keysOf(REPLICAS)) !== undefined;
    if (!isLeftEmpty || next.autoscaled || live.replicas === 1)
      return withoutReplicas(gitOps, next, live, place);
    const message = `replicas is empty, which means 1, and ${place.object} has ${live.replicas}. Write the number that you mean.`;
    return { replicas: live.replicas, findings: [blocker('replicas-invalid', message, place)] };
  }
  if (written === live.replicas) return { replicas: written, findings: [] };
  if (next.autoscaled) return againstAutoscaler(gitOps, written, live, place);
  const message = `Somebody scaled ${place.object} to ${live.replicas} by hand, and the plan takes it to the file's ${written}. To keep it, write ${live.replicas} in the file.`;
  const findings = isScaledByHand(live.object, written) ? [warning('scaled-by-hand', message, place)] : [];
  return { replicas: written, findings };
}

function rangeOf(object: KubeObject): { min: number; max: number } | undefined {
  const bound = (annotation: string) => Number.parseInt(annotationOf(object, annotation) ?? '', 10);
  const [min, max] = [bound(Annotation.autoscalerMin), bound(Annotation.autoscalerMax)];
  return Number.isNaN(min + max) ? undefined : { min, max };
}

/**
 * The size of a group whose file has no `replicas`. refit leaves the field alone, but a GitOps tool that set it
 * before removes it, and the webhook defaults it. See `calculateMachineDeploymentReplicas` in Cluster API's
 * `webhooks/machinedeployment.go`.
 */
function withoutReplicas(gitOps: Edit['gitOps'], next: Group, live: Group, place: FindingPlace): Size {
  const range = next.role === 'worker' ? rangeOf(next.object) : undefined;
  const reset = range ? Math.min(Math.max(live.replicas, range.min), range.max) : 1;
  const kept = { replicas: live.replicas, findings: [] };
  if (reset === live.replicas) return kept;
  if (gitOps && valueAt(recordedFields(live.object, true), REPLICAS) !== undefined) {
    const message = `${place.object} no longer has replicas in its file, so when ${gitOps} applies that it goes from ${live.replicas} to ${reset}. To keep its size, write replicas: ${live.replicas}.`;
    return { replicas: reset, findings: [warning('replicas-reset', message, place)] };
  }
  if (next.autoscaled) return kept;
  const message = `${place.object} has ${live.replicas} replicas and its file gives none, which means 1. refit leaves it at ${live.replicas}, and another tool may not. Write replicas: ${live.replicas}.`;
  return { ...kept, findings: [warning('replicas-unlisted', message, place)] };
}

/** An autoscaled group keeps its size, unless a GitOps tool applies the file's `replicas` over the autoscaler's. */
function againstAutoscaler(gitOps: Edit['gitOps'], written: number, live: Group, place: FindingPlace): Size {
  const isEdited = (numberAt(lastFileOf(live.object), REPLICAS) ?? written) !== written;
  const fact = `An autoscaler has ${place.object} at ${live.replicas}`;
  // Argo CD is usually told to ignore that difference. Flux cannot be.
  if (gitOps === 'Flux' || (gitOps && isEdited)) {
    const message = `${fact}, and ${gitOps} sets it to the file's ${written}. Take replicas out of the file.`;
    return { replicas: written, findings: [warning('replicas-autoscaled', message, place)] };
  }
  const message = `${fact}, so the file's ${written} is not written. To resize it, change its autoscaler's range.`;
  return {
    replicas: live.replicas,
    findings: [(isEdited ? warning : note)('replicas-autoscaled', message, place)],
  };
}

function isScaledByHand(live: KubeObject, written: number): boolean {
  const hasManualOwner = live.metadata.managedFields?.some(
    ({ manager, subresource, fieldsV1 }) =>
      (subresource === 'scale' || manager === 'kubectl-edit' || manager === 'kubectl-patch') &&
      objectAt(fieldsV1, 'f:spec.f:replicas'),
  );
  return hasManualOwner || numberAt(lastFileOf(live), REPLICAS) === written;
}
