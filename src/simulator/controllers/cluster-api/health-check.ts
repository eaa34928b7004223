import { Kind } from '../../../kube/kinds.js';
import { Annotation } from '../../../kube/names.js';
import { hasCondition, type KubeObject } from '../../../kube/objects.js';
import { annotationOf } from '../../../model/marks.js';
import type { Pass } from '../../engine/pass.js';
import { condition, controllerOf } from '../common.js';
import { isInitialized } from './cluster.js';
import {
  awaitsRemediation,
  clusterOf,
  getsNoNode,
  hasHealthyNode,
  hasNode,
  isDeleting,
  isPaused,
} from './machines.js';
import { report } from './status.js';

/** Why the Machine should be replaced, if it has been in trouble for long enough. */
function failureOf(machine: KubeObject, pass: Pass): string | undefined {
  const { nodeStartupTimeout, unhealthyTimeout } = pass.timing;
  if (hasHealthyNode(machine)) {
    pass.notes.delete('unhealthy');
    return undefined;
  }
  if (hasNode(machine)) return pass.waited('unhealthy', unhealthyTimeout) ? 'UnhealthyNode' : undefined;
  // The count starts again when the host has been provisioned.
  const stage = hasCondition(machine, 'InfrastructureReady', 'True') ? 'joining' : 'provisioning';
  return pass.waited(stage, nodeStartupTimeout) ? 'NodeStartupTimeout' : undefined;
}

/**
 * Stands in for a MachineHealthCheck over every group. It only sets conditions, and the Machine's owner deletes it. See
 * `internal/controllers/machinehealthcheck/machinehealthcheck_targets.go`.
 */
export const healthCheckController = controllerOf(Kind.machine, async (machine, pass) => {
  const cluster = clusterOf(machine, pass);
  if (pass.settings.healthChecks === false || isDeleting(machine) || !isInitialized(cluster)) return;
  if (getsNoNode(machine, pass)) return;
  const failure = failureOf(machine, pass);
  if (isPaused(machine, cluster) || annotationOf(machine, Annotation.skipRemediation) !== undefined) return;
  const passes = hasHealthyNode(machine);
  if (passes ? hasCondition(machine, 'HealthCheckSucceeded', 'True') : !failure) return;
  const conditions = [condition('HealthCheckSucceeded', passes, failure)];
  if (failure || awaitsRemediation(machine))
    conditions.push(condition('OwnerRemediated', passes, failure && 'WaitingForRemediation'));
  await report(machine, pass, { conditions, v1beta1: { conditions } });
});
