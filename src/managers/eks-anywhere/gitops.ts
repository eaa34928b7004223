// What differs when Flux or Argo CD writes the specs, and refit only waits for them.
import { objectName } from '../../kube/objects.js';
import { blocker, type Finding } from '../../plan/finding.js';
import type { ObjectWrite } from '../../plan/write.js';
import type { Round } from '../../planner/change.js';
import { isBlank } from '../../planner/manifests/merge.js';
import { checkSkippedByFlux } from '../../planner/manifests/rounds.js';
import { diffFields } from '../../support/fields.js';
import { isObject, type Json, objectAt } from '../../support/json.js';
import { listOf } from '../../support/words.js';
import { configsOf, nameOf, placeOf, type Subject } from './specs.js';
import { eksaClusterView } from './views.js';

/** A GitOps tool sends the files as they are, in one write. */
export function* checkGitOps(subject: Subject, rounds: Round[]): Generator<Finding> {
  const { context, gitOps } = subject;
  const { cluster } = subject.desired;
  if (!gitOps) return;
  // Upstream's CLI switches Flux off during an upgrade, and one that fails leaves it so.
  const awaited = rounds.flatMap(({ writes }) =>
    writes.flatMap(({ object }) => context.fleet.objects.get(object) ?? []),
  );
  yield* checkSkippedByFlux(awaited, placeOf(cluster));
  const [first, ...later] = rounds;
  if (first && later.length > 0) {
    const titles = rounds.map(({ title }) => title).join(', then ');
    const message =
      `${gitOps} applies a merge in one write, and this change needs ${rounds.length} (${titles}). ` +
      `First commit only ${listOf(first.writes.flatMap(describeEdits))}. Apply that, then plan the rest.`;
    yield blocker('gitops-several-rounds', message, placeOf(cluster));
  }
  // refit's own write would replace `cni` with `cniConfig`.
  if (cluster.document && eksaClusterView.read(cluster.object).cni) {
    const message = `The webhook would refuse ${gitOps}'s write for holding both cni and the stored cniConfig. Replace cni with cniConfig: {cilium: {}}.`;
    yield blocker('spec-invalid', message, placeOf(cluster, 'spec', 'clusterNetwork', 'cni'));
  }
}

function describeEdits({ object, before, after }: ObjectWrite): string[] {
  if (before === null) return [`the new ${objectName(object)}`];
  return diffFields(before, after ?? {}).map(({ path, after: value }) => {
    const field = `${objectName(object)} ${path}`;
    if (value === undefined) return `${field} removed`;
    return typeof value === 'object' ? field : `${field}: ${value}`;
  });
}

const FLUX = 'kustomize-controller';
/** Flux takes these managers' fields over. See `fieldManagers` in kustomize-controller's `kustomization_controller.go`. */
const YIELDS_TO_FLUX = /^(kubectl|before-first-apply|kustomize-controller)/;

/** A server-side apply removes only the fields that nobody else owns, and EKS Anywhere's CLI owns all that it wrote. */
export function* checkSharedFields({ desired, gitOps }: Subject): Generator<Finding> {
  for (const config of configsOf(desired)) {
    const entries = config.stored?.object.metadata.managedFields ?? [];
    if (!gitOps || !entries.some(({ manager }) => manager === FLUX)) continue;
    for (const { manager, fieldsV1 } of entries) {
      if (YIELDS_TO_FLUX.test(String(manager))) continue;
      const paths = droppedAmong(objectAt(fieldsV1, 'f:spec'), config.stored?.spec, config.spec, 'spec');
      if (paths.length === 0) continue;
      const message =
        `The files drop ${listOf(paths)} of ${nameOf(config)}, which ${manager} also owns, so Flux would leave it. ` +
        "Delete that manager's entry from the object's metadata.managedFields with a JSON patch, which changes no value, and plan again.";
      yield blocker('field-kept', message, placeOf(config, 'spec'));
    }
  }
}

/** The paths among a manager's fields that have a value now and are to have none. Lists are replaced whole. */
function droppedAmong(
  owned: Json | undefined,
  stored: Json | undefined,
  next: Json | undefined,
  path: string,
): string[] {
  if (!isObject(owned) || stored === undefined || isBlank(stored)) return [];
  // Owning only the section is enough: the server refuses an apply that takes out all of its members.
  if (next === undefined) return [path];
  if (!isObject(stored) || !isObject(next)) return [];
  return Object.keys(stored).flatMap((key) =>
    droppedAmong(owned[`f:${key}`], stored[key], next[key], `${path}.${key}`),
  );
}
