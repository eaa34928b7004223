import { type ClusterApiVersion, pathsOf } from '../../api/versions.js';
import { KubeadmKind } from '../../kube/kinds.js';
import { isType, type KubeObject } from '../../kube/objects.js';
import { MOST_NODES } from '../../model/cluster.js';
import { blocker, type Finding, type FindingPlace } from '../../plan/finding.js';
import { type Json, objectAt, textAt, valueAt } from '../../support/json.js';

export const ETCD = 'spec.kubeadmConfigSpec.clusterConfiguration.etcd';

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
  const type = textAt(strategy, 'type') ?? 'RollingUpdate';
  if (type === 'OnDelete') return;
  if (type !== 'RollingUpdate') {
    const message = `refit cannot pace the strategy ${type}. Use RollingUpdate or OnDelete.`;
    yield blocker('strategy-unsupported', message, placeOf('type'));
    return;
  }
  const maxSurge = valueAt(strategy, 'rollingUpdate.maxSurge') ?? 1;
  const maxUnavailable = valueAt(strategy, 'rollingUpdate.maxUnavailable') ?? 0;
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

/** What the KubeadmControlPlane's webhook demands of its size and surge. */
export function* checkControlPlaneSize(
  object: KubeObject,
  places: { replicas: FindingPlace; strategy: FindingPlace },
): Generator<Finding> {
  if (!isType(object, KubeadmKind.controlPlane)) return;
  const replicas = Number(valueAt(object, 'spec.replicas') ?? 1);
  const badSize = (message: string) => blocker('replicas-invalid', message, places.replicas);
  if (replicas < 1) yield badSize('A control plane needs at least one replica.');
  else if (replicas % 2 === 0 && !objectAt(object, `${ETCD}.external`)) {
    yield badSize('A control plane that runs etcd needs an odd number of replicas.');
  }

  const strategy = valueAt(object, pathsOf(object).controlPlaneStrategy);
  const maxSurge = String(valueAt(strategy, 'rollingUpdate.maxSurge') ?? 1);
  const badStrategy = (message: string) => blocker('strategy-invalid', message, places.strategy);
  if ((textAt(strategy, 'type') ?? 'RollingUpdate') !== 'RollingUpdate') {
    yield badStrategy('The only strategy for a control plane is RollingUpdate.');
  }
  if (maxSurge !== '0' && maxSurge !== '1') {
    yield badStrategy(
      "A control plane's maxSurge must be 0 or 1. Its controller would take a percentage for 0.",
    );
  }
  if (maxSurge === '0' && replicas < 3) {
    yield badStrategy('A control plane needs three replicas to roll with maxSurge 0. Set it to 1.');
  }
}
