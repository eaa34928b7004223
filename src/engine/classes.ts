import type { InputFile } from '../inputs/files.js';
import { type InputOptions, type Inputs, inputsFrom } from '../inputs/inputs.js';
import { type Variables, variablesIn } from '../inputs/variables.js';
import type { ObjectRef } from '../kube/objects.js';
import type { Snapshot } from '../model/snapshot.js';
import { fetchClasses, missingClasses, releasesFor, withClasses } from '../observe/classes.js';
import { readClusterctlConfig } from '../observe/clusterctl.js';
import { observeFiles } from '../observe/files.js';
import { RefitError } from '../support/errors.js';
import type { CurrentOptions } from './options.js';
import { type ClusterOptions, snapshot } from './snapshot.js';
import type { VariableOptions } from './variables.js';

export interface ClassOptions extends Pick<VariableOptions, 'config'> {
  /** The infrastructure provider that a missing ClusterClass is taken from, as `name` or `name:version`. */
  classFrom?: string;
}

export type Observe = (inputs: Inputs, needsProviders?: boolean) => Promise<Snapshot>;

const namesVersion = ({ classFrom }: ClassOptions) => classFrom?.includes(':') === true;

async function fetchMissing(missing: ObjectRef[], current: Snapshot | undefined, options: ClassOptions) {
  const releases = releasesFor(options.classFrom, current);
  return fetchClasses(missing, releases, await readClusterctlConfig({ path: options.config }));
}

/** Observes the current side, and fetches any missing class. That adds kinds to read, so it then observes again. */
export async function observeWithClasses(
  inputs: Inputs,
  observe: Observe,
  options: ClassOptions & InputOptions,
): Promise<{ inputs: Inputs; snapshot: Snapshot }> {
  const first = await observe(inputs);
  const missing = missingClasses(inputs.desired, first);
  if (missing.length === 0) return { inputs, snapshot: first };
  const files = await fetchMissing(
    missing,
    namesVersion(options) ? first : await observe(inputs, true),
    options,
  );
  const complete = withClasses(inputs, files, options);
  return { inputs: complete, snapshot: await observe(complete) };
}

export type ClassListOptions = ClassOptions & ClusterOptions & CurrentOptions;

/** The class files that a plan of these templates would fetch. It works even while some variables are unset. */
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
  const files = await fetchMissing(missingClasses(desired, current), current, options);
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
