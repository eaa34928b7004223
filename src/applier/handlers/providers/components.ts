import type { KubeObject } from '../../../kube/objects.js';
import { assignmentOf, type Release } from '../../../model/provider-inputs.js';
import { readClusterctlConfig } from '../../../observe/clusterctl.js';
import { unique } from '../../../support/collections.js';
import { RefitError } from '../../../support/errors.js';
import { diffFields } from '../../../support/fields.js';
import { listOf } from '../../../support/words.js';
import type { Run } from '../../handler.js';
import { bindingsOf } from '../../secrets.js';
import { fetchBundled } from '../release/content.js';
import type { Installation } from './installation.js';
import { placeComponents } from './placement.js';
import { standIns } from './stand-ins.js';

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

async function fetchConfigured(installation: Installation, run: Run): Promise<KubeObject[]> {
  const { label, version } = installation;
  const config = await run.once('clusterctl', () => readClusterctlConfig(run.options.clusterctl));
  const { fetchComponents } = await import('../../../repository/components.js');
  const { objects, release } = await fetchComponents(config, label, version);
  const bindings = await bindingsOf(run);
  const edited = Object.entries(installation.release.assignments ?? {})
    .filter(([name, planned]) => !bindings.match(assignmentOf(name, config.variables), planned)?.isSure)
    .map(([name]) => name);
  checkAgainstPlan(release, installation, edited);
  return objects;
}

async function plannedComponents(installation: Installation, run: Run): Promise<KubeObject[]> {
  const { digest, bundled } = installation.release;
  const objects = await (bundled
    ? fetchBundled(installation.label, { digest, bundled }, run)
    : fetchConfigured(installation, run));
  return placeComponents(objects, installation, await run.once('served kinds', () => run.api.discover()));
}

/** The objects to write, in order. They are fetched once a run, before its first write. */
export function componentsOf(installation: Installation, run: Run): Promise<KubeObject[]> {
  return run.once(`components of ${installation.title}`, () =>
    run.simulated ? standIns(installation, run) : plannedComponents(installation, run),
  );
}
