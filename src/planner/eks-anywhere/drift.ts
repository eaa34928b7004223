import { Kind } from '../../kube/kinds.js';
import { Annotation } from '../../kube/names.js';
import type { ObjectRef, ResourceType } from '../../kube/objects.js';
import { isReconciled } from '../../model/eks-anywhere.js';
import type { Group } from '../../model/group.js';
import { annotationOf } from '../../model/marks.js';
import { numberAt } from '../../support/json.js';
import type { Cause } from './causes.js';
import { imageOfTemplate } from './predict.js';
import { controllerVersion, isNewer } from './releases.js';
import type { NodeGroup } from './specs.js';
import type { Subject } from './subject.js';

/** Whether the specs hold an edit that the controller has not yet carried through to every group. */
export function isUnreconciled({ context, current }: Subject): boolean {
  const { object } = current.cluster;
  const hasStatus = numberAt(object, 'status.reconciledGeneration') !== undefined;
  return hasStatus && !isReconciled(object, context.fleet.objects);
}

/** The controller's release, if it is newer than the one that the cluster was rendered by. */
export function newerController(subject: Subject): string | undefined {
  const controller = controllerVersion(subject);
  return isNewer(controller, subject.current.cluster.spec.eksaVersion) ? controller : undefined;
}

/** An annotation wakes no controller, so one that was set by hand waits for the next edit. */
function awaitsBootstrapIp({ context, current }: Subject, group: NodeGroup, live: Group): boolean {
  const address = annotationOf(current.cluster.object, Annotation.eksaBootstrapIp);
  const isRendered = !group.template || current.datacenter.spec.isoBoot;
  if (!address || !isRendered || context.snapshot.assumed) return false;
  const template = context.fleet.objects.get(live.infrastructureTemplate);
  return !JSON.stringify(template?.spec ?? {}).includes(`//${address}:`);
}

/**
 * The controller compares its rendering with the live templates, not with the old spec. So in the first
 * round, the edits' effects are corrected for all that is known to lie between those two.
 */
export function withDrift(subject: Subject, group: NodeGroup, live: Group, edits: Cause[]): Cause[] {
  const { objects } = subject.context.fleet;
  const builtFrom = imageOfTemplate(objects.get(live.infrastructureTemplate));
  const hasOtherImage = Boolean(
    !group.template && group.imageUrl && builtFrom && builtFrom !== group.imageUrl,
  );

  // An edit that undoes an unreconciled one changes nothing.
  const known = isUnreconciled(subject)
    ? edits.map((edit) => lessCertain(edit, { machine: !hasOtherImage, config: true }))
    : edits;
  const causes = [...known, ...latentCauses(subject, group, live)];
  if (hasOtherImage && !causes.some(({ machine }) => machine === 'certain')) {
    const message = 'its template names another image than its spec';
    causes.push({ machine: 'certain', reason: { message } });
  }

  // A template that is gone is made again under its old name, which replaces no machine.
  const isGone = (ref: ObjectRef | undefined, kind: ResourceType) =>
    ref !== undefined && objects.ofType(kind).length > 0 && !objects.get(ref);
  const gone = {
    machine: isGone(live.infrastructureTemplate, Kind.machineTemplate),
    config: isGone(live.bootstrapTemplate, Kind.bootstrapTemplate),
  };
  return causes.map((cause) => lessCertain(cause, gone));
}

/** What is waiting for the controller's next pass, whichever edit brings that about. */
function* latentCauses(subject: Subject, group: NodeGroup, live: Group): Generator<Cause> {
  const anything = { machine: 'possible', config: 'possible' } as const;
  if (isUnreconciled(subject)) {
    yield { ...anything, reason: { message: 'an earlier edit has not been reconciled' } };
  }
  const controller = newerController(subject);
  if (controller) {
    const message = `EKS Anywhere ${controller} renders this cluster for the first time`;
    yield { ...anything, reason: { message } };
  }
  if (awaitsBootstrapIp(subject, group, live)) {
    const message = `the Cluster's annotation ${Annotation.eksaBootstrapIp} has yet to reach its template`;
    yield { machine: 'possible', reason: { message } };
  }
}

/** The cause, with its effects on these parts no more than possible. */
function lessCertain(cause: Cause, parts: { machine: boolean; config: boolean }): Cause {
  return {
    ...cause,
    machine: parts.machine && cause.machine ? 'possible' : cause.machine,
    config: parts.config && cause.config ? 'possible' : cause.config,
  };
}
