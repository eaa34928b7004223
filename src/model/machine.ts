import { Annotation } from '../kube/names.js';
import { conditionOf, hasCondition, type KubeObject } from '../kube/objects.js';
import { annotationOf, Mark } from './marks.js';

/** A Cluster API Machine. */
export interface Machine {
  name: string;
  object: KubeObject;
  version?: string;
  infrastructure?: KubeObject;
  /** Its bootstrap config, where its control plane is compared with that. */
  config?: KubeObject;
  /** The id of the host it has claimed, where its provider has an inventory. */
  host?: string;
  node?: string;
  /** It has a Node, or is provisioned and is not meant to have one. */
  hasJoined: boolean;
  kubeletVersion?: string;
  deleting: boolean;
  /** It has a healthy Node, and is not being deleted. */
  healthy: boolean;
  /** Built from what its group asks for now. */
  upToDate: boolean;
}

/** What is about to be drained: a Machine, or a Node of a MachinePool that has none. */
export type Outgoing = Pick<Machine, 'name' | 'host' | 'node'>;

export function ownerName(object: KubeObject, kind: string): string | undefined {
  return object.metadata.ownerReferences?.find((owner) => owner.kind === kind)?.name;
}

export function templateOf(machine: Pick<Machine, 'infrastructure'>): string | undefined {
  return machine.infrastructure?.metadata.annotations?.[Annotation.clonedFrom];
}

/** What a plan calls it: its host, or its own name where there are no hosts. */
export function nameInPlan(machine: Outgoing): string {
  return machine.host ?? machine.name;
}

/** It has failed a MachineHealthCheck, so it will be replaced whatever the plan says. */
export function needsRemediation({ object }: Machine): boolean {
  return hasCondition(object, 'HealthCheckSucceeded', 'False');
}

/** The other reasons for an unknown health say only that Cluster API could not look at the Node. */
const UNREACHABLE_REASONS = ['NodeHealthyUnknown', 'NodeConditionsFailed'];

/** Its kubelet has stopped reporting, which is how a dead host shows. */
export function isNodeUnreachable({ object, node }: Machine): boolean {
  const { status, reason } = conditionOf(object, 'NodeHealthy') ?? {};
  return node !== undefined && status === 'Unknown' && UNREACHABLE_REASONS.some((each) => each === reason);
}

/** Its Node is unhealthy. Even disk pressure counts. */
export function hasFailed(machine: Machine): boolean {
  return (
    needsRemediation(machine) ||
    isNodeUnreachable(machine) ||
    (machine.node !== undefined && hasCondition(machine.object, 'NodeHealthy', 'False'))
  );
}

/** It has no Node, or one that has failed and was never seen healthy. A run lifts the shield when it first sees that. */
export function hasNeverServed(machine: Machine): boolean {
  const isShielded = annotationOf(machine.object, Mark.shield) !== undefined;
  return !machine.hasJoined || (isShielded && hasFailed(machine));
}

/** Such a Machine claims the first spare that matches it. */
export function isWaitingForHost({ host, hasJoined, deleting }: Machine): boolean {
  return !host && !hasJoined && !deleting;
}

export function isBraked(machine: Machine): boolean {
  return annotationOf(machine.object, Mark.brake) !== undefined;
}

/** Marked for deletion, and stopped by its brake. No brake stops a Machine without a Node. */
export function isAtBrake(machine: Machine): boolean {
  return machine.deleting && machine.node !== undefined && isBraked(machine);
}

/** Outdated, or marked for deletion and left at a brake by an earlier run. */
export function isDueToGo(machine: Machine): boolean {
  return !machine.upToDate || (machine.deleting && isBraked(machine));
}
