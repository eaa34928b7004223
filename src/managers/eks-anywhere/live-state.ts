import { EksaKind } from '../../kube/kinds.js';
import { keyOf, objectKey } from '../../kube/objects.js';
import { groupsOf, pausableIn } from '../../model/cluster.js';
import { isPausedByOthers } from '../../plan/checks.js';
import { blocker, type Finding, warning } from '../../plan/finding.js';
import { listOf } from '../../support/words.js';
import { isUnreconciled, newerController, unrenderedCauses } from './drift.js';
import { childrenOf } from './objects.js';
import { describeGroup, findNodeGroup, nameOf, placeOf, type Subject } from './specs.js';
import { statusView } from './views.js';
import { editedConfigs } from './writes.js';

/** Conditions of the live cluster that block any work on it, or make the prediction less certain. */
export function* checkLiveState(subject: Subject): Generator<Finding> {
  const { live, current } = subject;
  const stored = current.cluster.object;
  const place = { object: nameOf(current.cluster) };

  for (const object of pausableIn(live).filter(isPausedByOthers)) {
    const name = nameOf({ object });
    const message = `${name} in namespace ${object.metadata.namespace} is paused, and not by refit, which lifts only its own pauses. Find out why, and unpause it.`;
    yield blocker('cluster-paused', message, { object: name });
  }
  if (stored.metadata.deletionTimestamp) {
    yield blocker('cluster-deleting', `${place.object} is being deleted.`, place);
  }
  if (isUnreconciled(subject)) {
    const failure = statusView.read(stored).failureReason;
    const message =
      `EKS Anywhere has not finished with an earlier edit${failure ? `, and reports ${failure}` : ''}. ` +
      'This plan paces it, and counts on spares for each group that it could have changed unseen. To take back an ' +
      'edit to the Cluster without those spares, restore the old values with kubectl.';
    yield warning('unreconciled-edit', message, place);
  }
  const controller = newerController(subject);
  if (controller) {
    const message =
      `The controller is at ${controller} and this cluster at ${current.cluster.spec.eksaVersion}. Any edit makes ` +
      'the newer controller render the cluster afresh, which may replace every node.';
    yield warning('latent-rollout', message, place);
  }
}

/** Differences between the stored specs and the running cluster, which the controller's next pass would act on. */
export function* checkLatentChanges(subject: Subject): Generator<Finding> {
  if (isUnreconciled(subject)) return;
  for (const live of groupsOf(subject.live)) {
    const [stored, wanted] = [subject.current, subject.desired].map((specs) =>
      findNodeGroup(specs, live.name),
    );
    if (!stored || !wanted) continue;
    const place = { object: nameOf(live) };
    if (!stored.autoscaling && ![stored, wanted].some(({ spec }) => spec.count === live.replicas)) {
      const message =
        `Somebody has scaled ${describeGroup(stored)} to ${live.replicas} by hand, and its count is ${stored.spec.count}. ` +
        `Any edit to the cluster's specs undoes that. To keep it, write count: ${live.replicas}.`;
      yield warning('scaled-by-hand', message, place);
    }
    const reasons = unrenderedCauses(subject, live).map(({ reason }) => reason.message);
    if (reasons.length > 0) {
      const message = `EKS Anywhere has overlooked an earlier edit to ${describeGroup(stored)}: ${listOf(reasons)}. Any edit to the cluster's specs may replace its nodes.`;
      yield warning('latent-rollout', message, place);
    }
  }
}

/** Blocks an edit to a config that another cluster also uses. */
export function* checkSharedConfigs(subject: Subject): Generator<Finding> {
  const { objects } = subject.context.fleet;
  const own = subject.current.cluster.object;
  const neighbours = objects
    .ofType(EksaKind.cluster)
    .filter((cluster) => cluster !== own && cluster.metadata.namespace === own.metadata.namespace)
    .map((cluster) => ({ name: cluster.metadata.name, keys: childrenOf(cluster, objects).map(objectKey) }));

  for (const config of editedConfigs(subject)) {
    const key = keyOf(config.object);
    const users = neighbours.filter(({ keys }) => keys.includes(key)).map(({ name }) => name);
    if (users.length === 0) continue;
    const message = `${nameOf(config)} is also used by ${listOf(users.sort())}, whose nodes this edit could replace with nothing to pace them. Give each cluster a config of its own.`;
    yield blocker('config-shared', message, placeOf(config));
  }
}
