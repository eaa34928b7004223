import { Annotation } from '../../kube/names.js';
import { keyOf, objectKey, objectName, refTo } from '../../kube/objects.js';
import { groupsOf } from '../../model/cluster.js';
import { annotationOf, isHeldByRefit } from '../../model/marks.js';
import { redactedPaths } from '../../model/secrets.js';
import { blocker, type Finding, note, warning } from '../../plan/finding.js';
import type { ObjectWrite } from '../../plan/write.js';
import { textAt, valueAt } from '../../support/json.js';
import { listOf } from '../../support/words.js';
import { isUnreconciled, newerController } from './drift.js';
import { configsOf, nameOf, placeOf } from './specs.js';
import type { Subject } from './stages.js';

/** Annotations that EKS Anywhere's CLI and kubectl keep for themselves. */
const TOOL_ANNOTATIONS =
  /\/(management-components-version|managed-by(-cli)?|skip-ip-check|tinkerbell-bootstrap-ip|last-applied-configuration)$/;

/** What about the live cluster stands in the way of any work on it, or makes that work less certain. */
export function* checkLiveState(subject: Subject): Generator<Finding> {
  const { live, current, desired } = subject;
  const stored = current.cluster.object;
  const place = { object: nameOf(desired.cluster) };

  const paused = [
    ...(annotationOf(stored, Annotation.eksaPaused) === 'true' ? [stored] : []),
    ...(valueAt(live.object, 'spec.paused') || annotationOf(live.object, Annotation.paused) !== undefined
      ? [live.object]
      : []),
    ...groupsOf(live).flatMap(({ held, object }) => (held || valueAt(object, 'spec.paused') ? [object] : [])),
  ];
  for (const object of paused.filter((object) => !isHeldByRefit(object))) {
    const name = objectName(refTo(object));
    const message = `${name} in namespace ${object.metadata.namespace} is paused, and not by refit, which lifts only its own pauses. Find out why, and unpause it.`;
    yield blocker('cluster-paused', message, { object: name });
  }
  if (stored.metadata.deletionTimestamp)
    yield blocker('cluster-deleting', `${place.object} is being deleted.`, place);

  if (isUnreconciled(subject)) {
    const failure = textAt(stored, 'status.failureReason');
    const message =
      `EKS Anywhere has not finished with an earlier edit${failure ? `, and reports ${failure}` : ''}. ` +
      'What that edit changed is not known, so every group may be replaced.';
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

/** What the files say that a plan can neither write nor compare. */
export function* checkCoverage({ context, desired }: Subject): Generator<Finding> {
  for (const config of configsOf(desired)) {
    const { object, stored, document } = config;
    if (!document || !stored) continue;
    for (const part of ['labels', 'annotations'] as const) {
      const unwritten = Object.entries(object.metadata[part] ?? {})
        .filter(
          ([key, value]) => stored.object.metadata[part]?.[key] !== value && !TOOL_ANNOTATIONS.test(key),
        )
        .map(([key]) => key);
      if (unwritten.length === 0) continue;
      const message = `refit writes only the spec of ${nameOf(config)}. Set these ${part} with kubectl: ${listOf(unwritten)}.`;
      yield warning('metadata-not-written', message, placeOf(config, 'metadata', part));
    }
    const storedSecrets = redactedPaths(stored.spec, 'spec');
    const secrets = redactedPaths(config.spec, 'spec').filter((path) => storedSecrets.includes(path));
    if (secrets.length > 0 && !context.snapshot.secretDifferences[keyOf(object)]) {
      const message = `${nameOf(config)}: the secret in ${listOf(secrets)} could not be compared, and is taken to be unchanged.`;
      yield note('secrets-not-compared', message, placeOf(config, 'spec'));
    }
  }
  const { cluster } = desired;
  const bootstrapIp = annotationOf(cluster.object, Annotation.eksaBootstrapIp);
  if (bootstrapIp && bootstrapIp !== annotationOf(cluster.stored?.object, Annotation.eksaBootstrapIp)) {
    const message =
      `${Annotation.eksaBootstrapIp} is not written. It names the machine that created the cluster, and on a ` +
      'running one it would replace every node with one that boots from there. Remove it from the file.';
    yield warning('no-effect', message, placeOf(cluster, 'metadata', 'annotations'));
  }
  if (valueAt(cluster.object, 'spec.bundlesRef') && !cluster.spec.bundlesRef) {
    const message = `bundlesRef is ignored: the cluster goes by eksaVersion ${cluster.spec.eksaVersion}, which cannot be unset.`;
    yield warning('no-effect', message, placeOf(cluster, 'spec', 'bundlesRef'));
  }
}

/** Writes that would reach another cluster. */
export function* checkReach(
  { desired }: Subject,
  writes: ObjectWrite[],
  usersOf: (key: string) => string[],
): Generator<Finding> {
  const { name } = desired.cluster.object.metadata;
  const written = new Set(writes.map(({ object }) => objectKey(object)));
  for (const config of configsOf(desired).filter(({ object }) => written.has(keyOf(object)))) {
    const others = usersOf(keyOf(config.object)).filter((user) => user !== name);
    if (others.length > 0) {
      const message = `${nameOf(config)} is also used by ${listOf(others)}, whose nodes this edit could replace with nothing to pace them. Give each cluster a config of its own.`;
      yield blocker('config-shared', message, placeOf(config));
    }
  }
}
