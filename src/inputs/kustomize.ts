import { execFile } from 'node:child_process';
import { devNull } from 'node:os';
import { basename, dirname, extname, resolve } from 'node:path';
import { promisify } from 'node:util';
import { MINUTE } from '../support/duration.js';
import { badInput } from '../support/errors.js';
import { textsOf } from '../support/fields.js';
import { textAt } from '../support/json.js';
import { Limit } from './limits.js';
import { parseYaml } from './yaml.js';

const BUILDERS = [
  ['kustomize', 'build'],
  ['kubectl', 'kustomize'],
] as const;

/** See `RecognizedKustomizationFileNames` in kustomize's api/konfig/general.go. */
export function isKustomization(path: string): boolean {
  return /^(kustomization\.ya?ml|Kustomization)$/.test(basename(path));
}

const TAKES_FOLDERS = /^(resources|bases|components|generators|transformers|validators)\[/;

interface Kustomization {
  path: string;
  text: string;
  /** It was found in a subfolder, and not named by the user. */
  isFound?: boolean;
  /** It lies under another. */
  isKustomized?: boolean;
}

/** Returns the kustomizations to build, which excludes bases and components, and the absolute paths that they use. */
export function layoutOf(kustomizations: readonly Kustomization[]): Record<'built' | 'used', Set<string>> {
  const all = kustomizations.map((each) => {
    const folder = resolve(dirname(each.path));
    const [content = {}] = parseYaml(each.text, each.path);
    // Many fields can name a file. A generator writes it as `key=file`.
    const listed = [...textsOf(content)]
      .filter(([field, text]) => TAKES_FOLDERS.test(field) || extname(text) !== '')
      .map(([, text]) => resolve(folder, text.replace(/^.*=/, '')));
    return { ...each, folder, listed, isComponent: textAt(content, 'kind') === 'Component' };
  });
  const parts = new Set(all.flatMap(({ folder, listed }) => listed.filter((path) => path !== folder)));
  const roots = all.filter(
    ({ isFound, isKustomized, isComponent, folder }) =>
      !isFound || !(isKustomized || isComponent || parts.has(folder)),
  );
  const byFolder = new Map(all.map((each) => [each.folder, each.listed]));
  // Components are optional, so their files count as used even if nothing includes them.
  const used = new Set(
    [...roots, ...all.filter(({ isComponent }) => isComponent)].map(({ folder }) => folder),
  );
  for (const path of used) for (const listed of byFolder.get(path) ?? []) used.add(listed);
  return { built: new Set(roots.map(({ path }) => path)), used };
}

/** Runs kustomize on the folder. Line numbers then refer to its output, so `file` names the command. */
export async function build(kustomization: string): Promise<{ file: string; text: string }> {
  const folder = dirname(kustomization);
  const refusal = (message: string) => badInput(message, { file: kustomization });
  for (const [program, verb] of BUILDERS) {
    const command = `${program} ${verb} ${folder}`;
    try {
      // An absolute path cannot be taken for a flag or for a repository to fetch.
      const { stdout } = await promisify(execFile)(program, [verb, resolve(folder)], {
        env: { ...process.env, KUBECONFIG: devNull },
        maxBuffer: Limit.textBytes,
        timeout: 2 * MINUTE,
      });
      return { file: `(${command})`, text: stdout };
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code === 'ENOENT') continue;
      throw refusal(
        `this kustomization could not be built. Run "${command}" to see why: its message may quote a Secret, so it is not repeated here.`,
      );
    }
  }
  throw refusal(
    'a kustomization is built with kustomize or kubectl, and neither is on the PATH. Install one ' +
      '(https://kubernetes.io/docs/tasks/tools/), or build it elsewhere and give refit the output.',
  );
}
