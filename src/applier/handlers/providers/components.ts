import { readClusterctlConfig } from '../../../inputs/clusterctl.js';
import { Kind } from '../../../kube/kinds.js';
import type { KubeObject } from '../../../kube/objects.js';
import { crdVersionsOf } from '../../../model/provider-components.js';
import { assignmentOf, type Release } from '../../../model/provider-inputs.js';
import { containerImages } from '../../../model/provider-settings.js';
import { unique } from '../../../support/collections.js';
import { RefitError } from '../../../support/errors.js';
import { diffFields } from '../../../support/fields.js';
import { withValue } from '../../../support/json.js';
import { listOf } from '../../../support/words.js';
import type { Run } from '../../handler.js';
import { bindingsOf } from '../../secrets.js';
import type { Installation } from './installation.js';
import { placeComponents } from './placement.js';

/** Apply may run on another machine, or in another shell, and must not install what nobody reviewed. */
function checkAgainstPlan(
  found: Release,
  { title, release: pinned, images }: Installation,
  edited: string[],
) {
  if (found.file.digest !== pinned.digest) {
    const message = `${found.file.reference} is not the file that was planned: expected ${pinned.digest}, found ${found.file.digest}. Restore it, or plan again.`;
    throw new RefitError('plan-stale', message);
  }
  const unset = unique([
    ...found.missingVariables,
    ...pinned.variables.filter((name) => !found.variables.includes(name)),
  ]);
  if (unset.length > 0) {
    const message = `${title} was planned with a value for ${listOf(unset, unset.length)}. Set the same again, in the environment or in the file given to --config.`;
    throw new RefitError('bad-input', message);
  }
  const differences = [
    ...diffFields(pinned.deployments, found.deployments).map(
      ({ path, before = 'unset', after = 'unset' }) => `${path} is ${after}, not ${before}`,
    ),
    ...found.variables.filter((name) => !pinned.variables.includes(name)).map((name) => `${name} is now set`),
    ...edited.map((name) => `${name} has another value`),
    ...found.images.filter((image) => !images.includes(image)).map((image) => `it would pull ${image}`),
  ];
  if (differences.length > 0) {
    const message = `${title} does not render as it did for the plan: ${listOf(differences)}. Give apply the same --config and variables, or plan again.`;
    throw new RefitError('plan-stale', message);
  }
}

async function plannedComponents(installation: Installation, run: Run): Promise<KubeObject[]> {
  const { label, version } = installation;
  const config = await run.once('clusterctl', () => readClusterctlConfig(run.options.clusterctl));
  const { fetchComponents } = await import('../../../repository/components.js');
  const { objects, release } = await fetchComponents(config, label, version);
  const bindings = await bindingsOf(run);
  const edited = Object.entries(installation.release.assignments ?? {})
    .filter(([name, planned]) => !bindings.match(assignmentOf(name, config.variables), planned)?.isSure)
    .map(([name]) => name);
  checkAgainstPlan(release, installation, edited);
  return placeComponents(objects, installation, await run.once('served kinds', () => run.api.discover()));
}

/** The objects to write, in order. They are fetched once a run, before its first write. */
export function componentsOf(installation: Installation, run: Run): Promise<KubeObject[]> {
  return run.once(`components of ${installation.title}`, () =>
    run.simulated ? standIns(installation, run) : plannedComponents(installation, run),
  );
}

/** Builds a release's CRDs and Deployments from the plan alone, so that a rehearsal needs no repository and no variable. */
async function standIns(installation: Installation, run: Run): Promise<KubeObject[]> {
  const { title, release, namespace, labels, annotations } = installation;
  const message = `${title}: a rehearsal fetches no components, so bare Deployments stand in for them.`;
  run.emit({ type: 'notice', severity: 'info', message });

  const crds = (await run.api.list(Kind.crd)).flatMap((crd) => {
    const { name, versions } = crdVersionsOf(crd);
    const storage = release.storage[name];
    if (!storage) return [];
    const next = unique([...versions, storage]).map((name) => ({
      name,
      served: true,
      storage: name === storage,
    }));
    return { ...withValue(crd, 'spec.versions', next), metadata: { name, labels, annotations } };
  });
  const deployments = Object.entries(release.deployments).map(([name, settings]) => {
    const containers = [...containerImages(settings)].map(([name, image]) => ({ name, image }));
    return {
      apiVersion: 'apps/v1',
      kind: 'Deployment',
      metadata: { name, namespace, labels, annotations },
      spec: { replicas: Number(settings.replicas), template: { spec: { containers } } },
    };
  });
  return [...crds, ...deployments];
}
