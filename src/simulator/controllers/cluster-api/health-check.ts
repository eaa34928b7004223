import { Kind } from '../../../kube/kinds.js';
import { Annotation } from '../../../kube/names.js';
import { hasCondition, type KubeObject } from '../../../kube/objects.js';
import { annotationOf } from '../../../model/marks.js';
import type { Pass } from '../../engine/pass.js';
import { condition, controllerOf } from '../common.js';
import { isInitialized } from './cluster.js';
import { awaitsRemediation, clusterOf, hasHealthyNode, hasNode, isDeleting, isPaused } from './machines.js';
import { report } from './status.js';

/** Why the Machine should be replaced, if it has been in trouble for long enough. */
function verdictOn(machine: KubeObject, pass: Pass): string | undefined {
  const { nodeStartupTimeout, unhealthyTimeout } = pass.settings.timing;
  if (hasHealthyNode(machine)) {
    pass.notes.delete('unhealthy');
    return undefined;
  }
  if (hasNode(machine)) return pass.waited('unhealthy', unhealthyTimeout) ? 'UnhealthyNode' : undefined;
  // The count starts again when the host has been provisioned.
  const stage = hasCondition(machine, 'InfrastructureReady', 'True') ? 'joining' : 'provisioning';
  return pass.waited(stage, nodeStartupTimeout) ? 'NodeStartupTimeout' : undefined;
}

/** Stands in for a MachineHealthCheck over every group. It only condemns: the Machine's owner does the deleting. */
export const healthCheckController = controllerOf(Kind.machine, async (machine, pass) => {
  const cluster = clusterOf(machine, pass);
  if (!pass.settings.healthChecks || isDeleting(machine) || !isInitialized(cluster)) return;
  const verdict = verdictOn(machine, pass);
  if (isPaused(machine, cluster) || annotationOf(machine, Annotation.skipRemediation) !== undefined) return;
  const passes = hasHealthyNode(machine);
  if (passes ? hasCondition(machine, 'HealthCheckSucceeded', 'True') : !verdict) return;
  const conditions = [condition('HealthCheckSucceeded', passes, verdict)];
  if (verdict || awaitsRemediation(machine))
    conditions.push(condition('OwnerRemediated', passes, verdict && 'WaitingForRemediation'));
  await report(machine, { conditions, v1beta1: { conditions } }, pass);
});
