import { KubeadmKind, TinkerbellKind } from '../../kube/kinds.js';
import { EksaAnnotation } from '../../kube/names.js';
import type { ObjectRef, ResourceType } from '../../kube/objects.js';
import type { Group } from '../../model/group.js';
import { annotationOf } from '../../model/marks.js';
import { numberAt } from '../../support/json.js';
import type { Cause } from './causes.js';
import { blindSpots, type Comparison, machineDifferences, type Parts } from './live-templates.js';
import { isReconciled } from './objects.js';
import { controllerVersion, isNewer } from './releases.js';
import { findNodeGroup, type NodeGroup, nameOf } from './specs.js';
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
  const address = annotationOf(current.cluster.object, EksaAnnotation.bootstrapIp);
  const isRendered = !group.template || current.datacenter.spec.isoBoot;
  if (!address || !isRendered || context.snapshot.assumed) return false;
  const template = context.fleet.objects.get(live.infrastructureTemplate);
  return !JSON.stringify(template?.spec ?? {}).includes(`//${address}:`);
}

/**
 * The controller compares its rendering with the live templates, not with the old spec. So in the first
 * round, the edits' effects are corrected for all that is known to lie between those two.
 */
export function withDrift(subject: Subject, comparison: Comparison, edits: Cause[]): Cause[] {
  const { live } = comparison;
  const { objects } = subject.context.fleet;
  const differences = machineDifferences(comparison);
  const unseen = unseenEdits(subject, comparison);
  const isBehind = isUnreconciled(subject) || unrenderedCauses(subject, live).length > 0;
  const corrected = isBehind
    ? edits.map((edit) => overEarlierEdit(edit, comparison, differences, unseen))
    : edits;
  const explained = corrected.some(({ machine }) => machine === 'certain');
  const causes = [
    ...corrected,
    ...(explained ? [] : differences),
    ...latentCauses(subject, comparison, unseen),
  ];

  // A template that is gone is made again under its old name, which replaces no machine.
  const isGone = (ref: ObjectRef | undefined, kind: ResourceType) =>
    ref !== undefined && objects.ofType(kind).length > 0 && !objects.get(ref);
  const gone = {
    machine: isGone(live.infrastructureTemplate, TinkerbellKind.machineTemplate),
    config: isGone(live.bootstrapTemplate, KubeadmKind.bootstrapTemplate),
  };
  return causes.map((cause) => lessCertain(cause, gone));
}

/** How the group's template differs from the stored specs, as after an edit that the controller ignored. */
export function unrenderedCauses({ context, current }: Subject, live: Group): Cause[] {
  const group = findNodeGroup(current, live.name);
  return group ? machineDifferences({ specs: current, group, live, context }) : [];
}

/** The parts that an unreconciled edit may change in ways that refit cannot see. */
function unseenEdits(subject: Subject, comparison: Comparison): Parts {
  if (!isUnreconciled(subject)) return { machine: false, config: false };
  const { object } = subject.current.cluster;
  const isClusterEdited = numberAt(object, 'status.reconciledGeneration') !== object.metadata.generation;
  return isClusterEdited ? { machine: true, config: true } : blindSpots(comparison);
}

/** An edit that undoes one that was never rendered changes nothing. */
function overEarlierEdit(edit: Cause, comparison: Comparison, differences: Cause[], unseen: Parts): Cause {
  const isSure = differences.some(({ machine }) => machine === 'certain');
  const doubted = lessCertain(edit, { machine: !isSure, config: unseen.config });
  if (edit.unknown || edit.reason.object === nameOf(comparison.specs.cluster)) return doubted;
  const blind = blindSpots(comparison);
  return {
    ...doubted,
    machine: unseen.machine || blind.machine || differences.length > 0 ? doubted.machine : undefined,
    config: unseen.config || blind.config ? doubted.config : undefined,
  };
}

/** What is waiting for the controller's next pass, whichever edit brings that about. */
function* latentCauses(subject: Subject, { group, live }: Comparison, unseen: Parts): Generator<Cause> {
  const anything = { machine: 'possible', config: 'possible' } as const;
  if (unseen.machine || unseen.config) {
    yield {
      machine: unseen.machine ? 'possible' : undefined,
      config: unseen.config ? 'possible' : undefined,
      reason: { message: 'an earlier edit has not been reconciled' },
    };
  }
  const controller = newerController(subject);
  if (controller) {
    const message = `EKS Anywhere ${controller} renders this cluster for the first time`;
    yield { ...anything, reason: { message } };
  }
  if (awaitsBootstrapIp(subject, group, live)) {
    const message = `the Cluster's annotation ${EksaAnnotation.bootstrapIp} has yet to reach its template`;
    yield { machine: 'possible', reason: { message } };
  }
}

/** The cause, with its effects on these parts no more than possible. */
function lessCertain(cause: Cause, parts: Parts): Cause {
  return {
    ...cause,
    machine: parts.machine && cause.machine ? 'possible' : cause.machine,
    config: parts.config && cause.config ? 'possible' : cause.config,
  };
}
