import { EKSA_NAMESPACE, Kind } from '../../kube/kinds.js';
import { Annotation } from '../../kube/names.js';
import { isType, keyOf, objectName } from '../../kube/objects.js';
import type { GitOpsTool } from '../../model/gitops.js';
import { annotationOf } from '../../model/marks.js';
import { redactedPaths } from '../../model/secrets.js';
import { blocker, type Finding, note, warning } from '../../plan/finding.js';
import type { ObjectWrite } from '../../plan/write.js';
import { diffFields } from '../../support/fields.js';
import { sameJson, valueAt } from '../../support/json.js';
import { listOf } from '../../support/words.js';
import type { Round } from '../change.js';
import { type Config, configsOf, hasWorkers, isEdited, nameOf, placeOf } from './specs.js';
import type { Subject } from './subject.js';

const MANAGED_BY = 'anywhere.eks.amazonaws.com/managed-by';

/** Annotations that EKS Anywhere's CLI and kubectl keep for themselves. */
const TOOL_ANNOTATIONS =
  /\/(management-components-version|managed-by(-cli)?|skip-ip-check|tinkerbell-bootstrap-ip|last-applied-configuration)$/;

/** What the files say that a plan can neither write nor compare. */
export function* checkUnwritable({ context, desired }: Subject): Generator<Finding> {
  for (const config of configsOf(desired).filter(({ document, stored }) => document && stored)) {
    yield* unwrittenMetadata(config);
    if (!context.snapshot.secretDifferences[keyOf(config.object)]) yield* uncomparedSecrets(config);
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

function* unwrittenMetadata(config: Config): Generator<Finding> {
  for (const part of ['labels', 'annotations'] as const) {
    const wanted = config.object.metadata[part] ?? {};
    const stored = config.stored?.object.metadata[part] ?? {};
    const keys = Object.keys(wanted).filter(
      (key) => wanted[key] !== stored[key] && !TOOL_ANNOTATIONS.test(key),
    );
    if (keys.length === 0) continue;
    const message = `refit writes only the spec of ${nameOf(config)}. Set these ${part} with kubectl: ${listOf(keys)}.`;
    yield warning('metadata-not-written', message, placeOf(config, 'metadata', part));
  }
}

function* uncomparedSecrets(config: Config): Generator<Finding> {
  const isStored = (path: string) => redactedPaths(config.stored?.spec ?? {}, 'spec').includes(path);
  const secrets = redactedPaths(config.spec, 'spec').filter(isStored);
  if (secrets.length === 0) return;
  const message = `${nameOf(config)}: the secret in ${listOf(secrets)} could not be compared, and is taken to be unchanged.`;
  yield note('secrets-not-compared', message, placeOf(config, 'spec'));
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
  const extraArgs = next.controlPlaneConfiguration.apiServerExtraArgs;
  if (extraArgs && !sameJson(extraArgs, old.controlPlaneConfiguration.apiServerExtraArgs)) {
    const message =
      "apiServerExtraArgs needs its feature flag on EKS Anywhere's controller. Without it, apply stops at its dry run.";
    yield warning('feature-flag', message, at('controlPlaneConfiguration', 'apiServerExtraArgs'));
  }
  if (next.registryMirrorConfiguration?.authenticate && !old.registryMirrorConfiguration?.authenticate) {
    const message =
      `The controller applies nothing until the Secret ${EKSA_NAMESPACE}/registry-credentials holds the mirror's ` +
      'username and password. refit does not write it, so create it before you apply.';
    yield warning('registry-credentials', message, at('registryMirrorConfiguration', 'authenticate'));
  }
  const oidc = desired.addOns.find(({ object }) => isType(object, Kind.oidcConfig));
  if (oidc?.stored && isEdited(oidc) && !annotationOf(oidc.stored.object, MANAGED_BY)) {
    const message = `EKS Anywhere's webhook refuses an edit to ${nameOf(oidc)}, so expect apply to stop at its dry run. Give the edited config a new name, and refer to that.`;
    yield warning('oidc-edit', message, placeOf(oidc, 'spec'));
  }
}

export function* checkOneMerge({ desired }: Subject, rounds: Round[], tool: GitOpsTool): Generator<Finding> {
  const [first] = rounds;
  if (!first || rounds.length === 1) return;
  const titles = rounds.map(({ title }) => title).join(', then ');
  const message =
    `${tool} applies a merge in one write, and this change needs ${rounds.length} (${titles}). ` +
    `First commit only ${listOf(first.writes.flatMap(describeEdits))}. Apply that, then plan the rest.`;
  yield blocker('gitops-several-rounds', message, placeOf(desired.cluster));
}

function describeEdits({ object, before, after }: ObjectWrite): string[] {
  if (before === null) return [`the new ${objectName(object)}`];
  return diffFields(before, after ?? {}).map(({ path, after: value }) => {
    const field = `${objectName(object)} ${path}`;
    if (value === undefined) return `${field} removed`;
    return typeof value === 'object' ? field : `${field}: ${value}`;
  });
}
