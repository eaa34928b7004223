import * as z from 'zod';
import type { ClusterId } from '../model/cluster.js';
import { clusterSteps } from './steps/cluster.js';
import { hardwareSteps } from './steps/hardware.js';
import { kubeadmSteps } from './steps/kubeadm.js';
import { nodeSteps } from './steps/nodes.js';
import { providerSteps } from './steps/providers.js';
import { stackSteps } from './steps/stack.js';

export const anyStepSchema = z.discriminatedUnion('kind', [
  ...clusterSteps,
  ...nodeSteps,
  ...hardwareSteps,
  ...kubeadmSteps,
  ...stackSteps,
  ...providerSteps,
]);

export type Step = z.infer<typeof anyStepSchema>;
export type StepKind = Step['kind'];
export type StepOf<Kind extends StepKind> = Extract<Step, { kind: Kind }>;

/** The steps that drain or wipe hosts. */
export type NodeStep = StepOf<'nodes.rollout' | 'nodes.scale'>;
export type DrainingStep = NodeStep | StepOf<'nodes.discard'>;
export type HardwareStep = StepOf<'hardware.add' | 'hardware.update' | 'hardware.remove'>;
export type ClusterStep = Extract<Step, { cluster: string; namespace: string }>;

export function isNodeStep(step: Step): step is NodeStep {
  return step.kind === 'nodes.rollout' || step.kind === 'nodes.scale';
}

export function isDrainingStep(step: Step): step is DrainingStep {
  return isNodeStep(step) || step.kind === 'nodes.discard';
}

export function isHardwareStep(step: Step): step is HardwareStep {
  return step.kind.startsWith('hardware.');
}

/** Its nodes are not drained through Machines, so refit cannot hold them back one by one. */
export function hasNoBrakes(step: Step): boolean {
  return step.kind === 'nodes.rollout' && (step.strategy === 'InPlace' || step.strategy === 'Provider');
}

/** A control plane is never parked, and a group with no brakes cannot be. */
export function runsToItsEnd(step: Step): boolean {
  return isNodeStep(step) && (step.role === 'control-plane' || hasNoBrakes(step));
}

/** Its `mayWipe`, whatever its kind. */
export function hostsAtRisk(step: Step): string[] {
  return ('mayWipe' in step && step.mayWipe) || [];
}

export function isClusterStep(step: Step): step is ClusterStep {
  return 'cluster' in step;
}

export function clusterOf(step: ClusterStep): ClusterId {
  return { namespace: step.namespace, name: step.cluster };
}
