import { Kind } from '../../kube/kinds.js';
import { EksaAnnotation } from '../../kube/names.js';
import { typeKey } from '../../kube/objects.js';
import { annotationOf } from '../../model/marks.js';
import { blocker, type Finding, warning } from '../../plan/finding.js';
import { valueAt } from '../../support/json.js';
import { listOf } from '../../support/words.js';
import { MIRROR_LOGIN } from './objects.js';
import { CONTROL_PLANE_UNAVAILABLE } from './schema.js';
import { type Config, configsOf, hasWorkers, nameOf, placeOf, type Subject } from './specs.js';
import { eksaClusterView } from './views.js';

/** Annotations that EKS Anywhere's CLI and kubectl keep for themselves. */
const TOOL_ANNOTATIONS =
  /\/(management-components-version|managed-by(-cli)?|skip-ip-check|tinkerbell-bootstrap-ip|last-applied-configuration)$/;

/** Warns of the parts of the files that a plan does not write. */
export function* checkUnwritable({ desired, gitOps }: Subject): Generator<Finding> {
  for (const config of configsOf(desired).filter(({ document, stored }) => document && stored)) {
    yield* unwrittenMetadata(config, gitOps);
  }
  const { cluster } = desired;
  const bootstrapIp = annotationOf(cluster.object, EksaAnnotation.bootstrapIp);
  if (bootstrapIp && bootstrapIp !== annotationOf(cluster.stored?.object, EksaAnnotation.bootstrapIp)) {
    const message =
      `${EksaAnnotation.bootstrapIp} ${gitOps ? `would be written by ${gitOps}` : 'is not written'}. It names the machine that created the cluster, and on a ` +
      'running one it would replace every node with one that boots from there. Remove it from the file.';
    const place = placeOf(cluster, 'metadata', 'annotations');
    yield gitOps ? blocker('spec-invalid', message, place) : warning('no-effect', message, place);
  }
  if (eksaClusterView.read(cluster.object).bundlesRef && !cluster.spec.bundlesRef) {
    const message = `bundlesRef is ignored: the cluster uses eksaVersion ${cluster.spec.eksaVersion}, which cannot be unset.`;
    yield warning('no-effect', message, placeOf(cluster, 'spec', 'bundlesRef'));
  }
  if (cluster.document && valueAt(cluster.object, CONTROL_PLANE_UNAVAILABLE) !== undefined) {
    const message = 'A control plane has no maxUnavailable, so it is not written. Remove it from the file.';
    yield warning('no-effect', message, placeOf(cluster, ...CONTROL_PLANE_UNAVAILABLE.split('.')));
  }
}

function* unwrittenMetadata(config: Config, gitOps: Subject['gitOps']): Generator<Finding> {
  for (const part of ['labels', 'annotations'] as const) {
    const wanted = config.object.metadata[part] ?? {};
    const stored = config.stored?.object.metadata[part] ?? {};
    const keys = Object.keys(wanted).filter(
      (key) => wanted[key] !== stored[key] && !TOOL_ANNOTATIONS.test(key),
    );
    if (keys.length === 0) continue;
    const advice = gitOps
      ? `It does not check that ${gitOps} sets these ${part}`
      : `Set these ${part} with kubectl`;
    const message = `refit writes only the spec of ${nameOf(config)}. ${advice}: ${listOf(keys)}.`;
    yield warning('metadata-not-written', message, placeOf(config, 'metadata', part));
  }
}

/** Edits that cost more than they seem to, or depend on something that refit cannot see. */
export function* checkPrerequisites({ current, desired }: Subject): Generator<Finding> {
  const { cluster } = desired;
  const [old, next] = [current.cluster.spec, cluster.spec];
  const at = (...path: string[]) => placeOf(cluster, 'spec', ...path);

  if (hasWorkers(current) !== hasWorkers(desired) && old.kubernetesVersion !== next.kubernetesVersion) {
    const message =
      `${hasWorkers(desired) ? 'Adding the first' : 'Removing the last'} worker group replaces the control plane, and EKS Anywhere ` +
      'refuses that in the write that changes the version. So the control plane is replaced once more than the upgrade needs.';
    yield warning('control-plane-rolls-twice', message, at('workerNodeGroupConfigurations'));
  }
  // Arguments that are stored have passed the webhook, so the flag is on.
  if (
    next.controlPlaneConfiguration.apiServerExtraArgs &&
    !old.controlPlaneConfiguration.apiServerExtraArgs
  ) {
    const message =
      "apiServerExtraArgs needs its feature flag on EKS Anywhere's controller. Without it, apply stops at its dry run.";
    yield warning('feature-flag', message, at('controlPlaneConfiguration', 'apiServerExtraArgs'));
  }
}

/** Without the Secret the controller applies nothing, and reports no failure. */
export function* checkMirrorLogin({ context, current, desired }: Subject): Generator<Finding> {
  const { snapshot, fleet } = context;
  const [did, does] = [current, desired].map(
    ({ cluster }) => cluster.spec.registryMirrorConfiguration?.authenticate,
  );
  const isSeenMissing =
    snapshot.identity !== undefined && !snapshot.unreadable.includes(typeKey(Kind.secret));
  if (!does || fleet.objects.get(MIRROR_LOGIN) || (did && !isSeenMissing)) return;
  const message =
    `The controller applies nothing until the Secret ${MIRROR_LOGIN.namespace}/${MIRROR_LOGIN.name} holds the mirror's username ` +
    `and password, and ${isSeenMissing ? 'it was not found' : 'that could not be checked'}. refit does not write it, so create it first.`;
  const place = placeOf(desired.cluster, 'spec', 'registryMirrorConfiguration', 'authenticate');
  yield (isSeenMissing ? blocker : warning)('registry-credentials', message, place);
}
