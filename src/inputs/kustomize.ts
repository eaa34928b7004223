import { execFile } from 'node:child_process';
import { devNull } from 'node:os';
import { basename, dirname, extname, resolve } from 'node:path';
import { promisify } from 'node:util';
import { MINUTE } from '../support/duration.js';
import { RefitError } from '../support/errors.js';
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
  /** Nobody named it or its folder. */
  isFound?: boolean;
  /** It lies under another. */
  isKustomized?: boolean;
}

/** Which of these to build, since a base or a component is only part of another, and the absolute paths that they use. */
export function layoutOf(kustomizations: readonly Kustomization[]): {
  built: Set<string>;
  used: Set<string>;
} {
  const all = kustomizations.map((each) => {
    const folder = resolve(dirname(each.path));
    const [content = {}] = parseYaml(each.text, each.path);
    // Any of a dozen fields may name a file, a generator's after a key.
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
  // A component is there to be left out, so its files count as used.
  const used = new Set(
    [...roots, ...all.filter(({ isComponent }) => isComponent)].map(({ folder }) => folder),
  );
  for (const path of used) for (const listed of byFolder.get(path) ?? []) used.add(listed);
  return { built: new Set(roots.map(({ path }) => path)), used };
}

/** What kustomize makes of a kustomization's folder. Lines are counted in that output, so `file` names the command. */
export async function build(kustomization: string): Promise<{ file: string; text: string }> {
  const folder = dirname(kustomization);
  const refusal = (message: string) =>
    new RefitError('bad-input', message, { location: { file: kustomization } });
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
