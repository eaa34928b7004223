import { readFiles } from '../inputs/files.js';
import { isForAnotherProgram, takesVariables } from '../inputs/inputs.js';
import { lookUp, type Variables, type VariableUse, variablesIn } from '../inputs/variables.js';
import { readClusterctlConfig } from '../observe/clusterctl.js';
import { UNKNOWN } from '../secrets/places.js';
import { redactAt } from '../secrets/redact.js';
import { groupBy, sortedBy } from '../support/collections.js';
import { type ClassListOptions, classFilesOf } from './classes.js';

export interface VariableOptions {
  /** For Cluster API files, in place of the environment and clusterctl's config. `false` fills in none. */
  variables?: Variables | false;
  /** clusterctl's config file, when it is not where clusterctl looks. */
  config?: string;
}

export type ListedVariable = VariableUse & { isSet: boolean };

export async function variablesFor({ variables, config }: VariableOptions): Promise<Variables | false> {
  return variables ?? (await readClusterctlConfig({ path: config })).variables;
}

/** The variables that the files use. Their values are left out, since any may be a secret. */
export async function listVariables(
  files: readonly string[],
  options: VariableOptions & ClassListOptions,
): Promise<ListedVariable[]> {
  const templates = (await readFiles(files)).filter(
    (file) => !file.isUnlisted && !isForAnotherProgram(file) && takesVariables(file),
  );
  const variables = (await variablesFor(options)) || {};
  const all = [...templates, ...(await classFilesOf(templates, variables, options))];
  const found = all.flatMap(({ text, file }) => variablesIn(text, file));
  const uses = groupBy(found, ({ name }) => name);
  return sortedBy(uses, ([name]) => name).map(([name, all]) => {
    // One file that gives no default makes the variable required.
    const fallback = all.every((use) => use.default !== undefined) ? all[0]?.default : undefined;
    const isSet = lookUp(variables, name) !== undefined;
    return { name, default: fallback && redactAt(UNKNOWN.at(name), fallback), isSet };
  });
}
