import { machineTemplateView } from '../../api/tinkerbell.js';
import { KubeadmKind, TinkerbellKind } from '../../kube/kinds.js';
import { EksaAnnotation } from '../../kube/names.js';
import type { ObjectRef, ResourceType } from '../../kube/objects.js';
import type { Group } from '../../model/group.js';
import { annotationOf } from '../../model/marks.js';
import { closedPortIn, MetadataPort } from '../../model/stack.js';
import type { PlanContext } from '../../planner/context.js';
import { revealed } from '../../planner/secrets.js';
import type { Cause } from './causes.js';
import { blindSpots, type Comparison, machineDifferences, type Parts } from './live-templates.js';
import { isReconciled } from './objects.js';
import { isNewer, SINCE } from './releases.js';
import { findNodeGroup, type NodeGroup, nameOf, type Subject } from './specs.js';
import { readIf, statusView } from './views.js';

/** Whether the specs hold an edit that the controller has not yet carried through to every group. */
export function isUnreconciled({ context, current }: Subject): boolean {
  const { object } = current.cluster;
  const hasStatus = statusView.read(object).reconciledGeneration !== undefined;
  return hasStatus && !isReconciled(object, context.fleet.objects);
}

/** The controller's release, if it is newer than the one that the cluster was rendered by. */
export function newerController({ controller, current }: Subject): string | undefined {
  return isNewer(controller, current.cluster.spec.eksaVersion) ? controller : undefined;
}

/** The default workflow is compiled into the controller, whichever release the cluster names. */
export function hasOldMetadataPort(context: PlanContext, controller: string, live: Group): boolean {
  if (!isNewer(controller, `${SINCE.newMetadataPort}-0`)) return false;
  const { workflow = '' } = readIf(
    machineTemplateView,
    context.fleet.objects.get(live.infrastructureTemplate),
  );
  return closedPortIn(revealed(context, workflow), MetadataPort.tinkerbell) !== undefined;
}

/** Setting an annotation does not trigger a reconcile, so one that was set by hand takes effect with the next edit. */
function awaitsBootstrapIp({ context, current }: Subject, group: NodeGroup, live: Group): boolean {
  const address = annotationOf(current.cluster.object, EksaAnnotation.bootstrapIp);
  const isRendered = !group.template || current.datacenter.spec.isoBoot;
  if (!address || !isRendered || context.snapshot.assumed) return false;
  const template = context.fleet.objects.get(live.infrastructureTemplate);
  return !JSON.stringify(template?.spec ?? {}).includes(`//${address}:`);
}

/**
 * Corrects the first round's causes for known differences between the stored specs and the live templates. The
 * controller compares its rendering with those templates, not with the old spec: see pkg/clusterapi/workers.go.
 */
export function withDrift(subject: Subject, comparison: Comparison, edits: Cause[]): Cause[] {
  const { live } = comparison;
  const { objects } = subject.context.fleet;
  const differences = machineDifferences(comparison);
  const unseen = unseenEdits(subject, comparison);
  const isBehind = isUnreconciled(subject) || unrenderedCauses(subject, live).length > 0;
  const corrected = isBehind
    ? edits.map((edit) => afterUnrenderedEdit(edit, comparison, differences, unseen))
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
  const isClusterEdited = statusView.read(object).reconciledGeneration !== object.metadata.generation;
  return isClusterEdited ? { machine: true, config: true } : blindSpots(comparison);
}

/** Weakens an edit's effect when an earlier edit was never rendered, since this one may only undo that. */
function afterUnrenderedEdit(
  edit: Cause,
  comparison: Comparison,
  differences: Cause[],
  unseen: Parts,
): Cause {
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

/** The changes that the controller's next pass would make, whichever edit triggers it. */
function* latentCauses(subject: Subject, { group, live }: Comparison, unseen: Parts): Generator<Cause> {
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
    yield { machine: 'possible', config: 'possible', reason: { message } };
  }
  if (controller && !group.template && hasOldMetadataPort(subject.context, controller, live)) {
    const message = `EKS Anywhere ${controller} puts the new metadata port into its workflow`;
    yield { machine: 'certain', reason: { message } };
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
