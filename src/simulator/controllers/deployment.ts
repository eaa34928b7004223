import { Kind } from '../../kube/kinds.js';
import { hasCondition } from '../../kube/objects.js';
import { numberAt, objectsAt, textAt } from '../../support/json.js';
import { controllerOf } from './common.js';

/**
 * Stands in for Kubernetes' Deployment controller, for the providers' own Deployments. It only writes the status, after
 * a fraction of the time that a node takes to join, and makes no Pod.
 */
export const deploymentController = controllerOf(Kind.deployment, async (deployment, pass) => {
  const { generation } = deployment.metadata;
  const wanted = numberAt(deployment, 'spec.replicas') ?? 1;
  const running = numberAt(deployment, 'status.replicas') ?? 0;
  const isAvailable = hasCondition(deployment, 'Available', 'True');
  const isSeen = numberAt(deployment, 'status.observedGeneration') === generation;
  if (isSeen && isAvailable && running === wanted) return;

  const images = objectsAt(deployment, 'spec.template.spec.containers').map((each) => textAt(each, 'image'));
  const isBroken = [...pass.faults.badImages].some((bad) => images.some((image) => image?.includes(bad)));
  const hasSettled = pass.waited(`generation ${generation}`, pass.timing.join / 4);
  const isUp = wanted === 0 || (hasSettled && !isBroken);
  const condition = isUp
    ? { status: 'True', reason: 'MinimumReplicasAvailable' }
    : { status: 'False', reason: 'MinimumReplicasUnavailable' };
  const status = {
    observedGeneration: generation,
    replicas: hasSettled ? wanted : Math.max(running, wanted),
    updatedReplicas: wanted,
    readyReplicas: isUp ? wanted : 0,
    availableReplicas: isUp ? wanted : 0,
    conditions: [{ type: 'Available', ...condition }],
  };
  await pass.patch(deployment, { status }, 'status');
});
