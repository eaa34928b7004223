import * as z from 'zod';
import type { ClusterId } from '../model/cluster.js';
import { clusterSteps } from './steps/cluster.js';
import { hardwareSteps } from './steps/hardware.js';
import { kubeadmSteps } from './steps/kubeadm.js';
import { nodeSteps } from './steps/nodes.js';
import { providerSteps } from './steps/providers.js';
import { releaseSteps } from './steps/release.js';
import { stackSteps } from './steps/stack.js';

export const anyStepSchema = z.discriminatedUnion('kind', [
  ...clusterSteps,
  ...nodeSteps,
  ...hardwareSteps,
  ...kubeadmSteps,
  ...stackSteps,
  ...providerSteps,
  ...releaseSteps,
]);

export type Step = z.infer<typeof anyStepSchema>;
export type StepKind = Step['kind'];
export type StepOf<Kind extends StepKind> = Extract<Step, { kind: Kind }>;

export type ClusterStep = Extract<Step, { cluster: string; namespace: string }>;

export function isClusterStep(step: Step): step is ClusterStep {
  return 'cluster' in step;
}

export function clusterOf(step: ClusterStep): ClusterId {
  return { namespace: step.namespace, name: step.cluster };
}

/** Each step after the one before it. The first needs `needs`. */
export function chained<Some extends Step>(steps: readonly Some[], needs: string[] = []): Some[] {
  return steps.map((step, index) => {
    const previous = steps[index - 1];
    return { ...step, needs: previous ? [previous.id] : needs };
  });
}
