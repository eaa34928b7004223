import { STRATEGY } from '../../api/cluster-api.js';
import type { ClusterApiVersion } from '../../api/versions.js';
import { parseFields } from '../../api/view.js';
import { MOST_NODES } from '../../model/cluster.js';
import { blocker, type Finding, type FindingPlace } from '../../plan/finding.js';
import type { Json } from '../../support/json.js';

function isCount(value: Json): boolean {
  return typeof value === 'number' && Number.isInteger(value) && value >= 0 && value <= MOST_NODES;
}

export function* checkReplicas(replicas: Json | undefined, place: FindingPlace): Generator<Finding> {
  if (replicas === undefined || isCount(replicas)) return;
  const message = `replicas must be a whole number from 0 to ${MOST_NODES}, without quotes.`;
  yield blocker('replicas-invalid', message, place);
}

/** A worker group's strategy, wherever it is written. `placeOf` takes a path under the strategy. */
export function* checkStrategy(
  strategy: Json | undefined,
  generation: ClusterApiVersion,
  placeOf: (path: string) => FindingPlace,
): Generator<Finding> {
  const { type = 'RollingUpdate', maxSurge = 1, maxUnavailable = 0 } = parseFields(STRATEGY, strategy);
  if (type === 'OnDelete') return;
  if (type !== 'RollingUpdate') {
    const message = `refit cannot pace the strategy ${type}. Use RollingUpdate or OnDelete.`;
    yield blocker('strategy-unsupported', message, placeOf('type'));
    return;
  }
  for (const [field, value] of Object.entries({ maxSurge, maxUnavailable })) {
    if (isCount(value) || (typeof value === 'string' && /^\d+%$/.test(value))) continue;
    const message = `${field} must be a whole number without quotes, or a percentage such as 25%.`;
    yield blocker('strategy-invalid', message, placeOf(`rollingUpdate.${field}`));
  }
  // Under v1beta1 the webhook lets that through, and the controller takes maxUnavailable for 1.
  if (maxSurge === 0 && maxUnavailable === 0 && generation === 'v1beta2') {
    const message =
      'maxSurge and maxUnavailable cannot both be 0. To roll without a spare, set maxUnavailable to 1.';
    yield blocker('strategy-invalid', message, placeOf('rollingUpdate.maxSurge'));
  }
}
