import { execFile } from 'node:child_process';
import { devNull } from 'node:os';
import { basename, dirname, resolve } from 'node:path';
import { promisify } from 'node:util';
import { MINUTE } from '../support/duration.js';
import { RefitError } from '../support/errors.js';
import { Limit } from './limits.js';

const BUILDERS = [
  ['kustomize', 'build'],
  ['kubectl', 'kustomize'],
] as const;

/** See `RecognizedKustomizationFileNames` in kustomize's api/konfig/general.go. */
export function isKustomization(path: string): boolean {
  return /^(kustomization\.ya?ml|Kustomization)$/.test(basename(path));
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
