import { readClusterctlConfig } from '../inputs/clusterctl.js';
import type { InputFile } from '../inputs/files.js';
import { type InputOptions, type Inputs, inputsFrom } from '../inputs/inputs.js';
import { type Variables, variablesIn } from '../inputs/variables.js';
import type { Snapshot } from '../model/snapshot.js';
import { fetchClasses, missingClasses, releasesFor, withClasses } from '../observe/classes.js';
import { observeFiles } from '../observe/files.js';
import { RefitError } from '../support/errors.js';
import { type ClusterOptions, snapshot } from './snapshot.js';

export interface ClassOptions {
  /** The infrastructure provider that a missing ClusterClass is taken from, as `name` or `name:version`. */
  classFrom?: string;
  /** clusterctl's config file, when it is not where clusterctl looks. */
  config?: string;
}

export type Observe = (inputs: Inputs, needsProviders?: boolean) => Promise<Snapshot>;

const namesVersion = ({ classFrom }: ClassOptions) => classFrom?.includes(':') === true;

/** A fetched class brings kinds and secrets of its own, so the current side is then observed again. */
export async function observeWithClasses(
  inputs: Inputs,
  observe: Observe,
  options: ClassOptions & InputOptions,
): Promise<{ inputs: Inputs; snapshot: Snapshot }> {
  const first = await observe(inputs);
  const missing = missingClasses(inputs.desired, first);
  if (missing.length === 0) return { inputs, snapshot: first };
  const releases = releasesFor(
    options.classFrom,
    namesVersion(options) ? first : await observe(inputs, true),
  );
  const files = await fetchClasses(missing, releases, await readClusterctlConfig({ path: options.config }));
  const complete = withClasses(inputs, files, options);
  return { inputs: complete, snapshot: await observe(complete) };
}

export type ClassListOptions = ClassOptions & ClusterOptions & { current?: readonly string[] };

/** The class files that a plan of these templates would pull in, though some variables may not be set yet. */
export async function classFilesOf(
  templates: InputFile[],
  variables: Variables,
  options: ClassListOptions,
): Promise<InputFile[]> {
  if (!templates.some(({ text }) => /\btopology["']?:/.test(text))) return [];
  const required = templates
    .flatMap(({ text, file }) => variablesIn(text, file))
    .filter((use) => use.default === undefined);
  const standIns = Object.fromEntries(required.map(({ name }) => [name, variables[name] ?? 'unset']));
  const { desired } = inputsFrom(templates, { variables: { ...variables, ...standIns } });
  if (missingClasses(desired).length === 0) return [];
  const current = namesVersion(options) ? undefined : await currentSide(options, variables);
  const config = await readClusterctlConfig({ path: options.config });
  const files = await fetchClasses(
    missingClasses(desired, current),
    releasesFor(options.classFrom, current),
    config,
  );
  return files.map(({ file }) => ({ file: file.origin, text: file.text }));
}

async function currentSide(options: ClassListOptions, variables: Variables): Promise<Snapshot | undefined> {
  try {
    return await (options.current ? observeFiles(options.current, { variables }) : snapshot(options));
  } catch (error) {
    if (!(error instanceof RefitError) || error.code !== 'no-connection') throw error;
    options.onWarning?.(
      'The cluster was not reached, so the variables of its ClusterClass are left out. Pass --class-from name:version to list them.',
    );
    return undefined;
  }
}
