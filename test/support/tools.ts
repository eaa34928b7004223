import { execFileSync } from 'node:child_process';
import { existsSync } from 'node:fs';
import { homedir } from 'node:os';
import { delimiter, join } from 'node:path';

const PACKAGES = {
  'kube-apiserver': 'kubernetes-server=1.34.3',
  kubectl: 'kubernetes-client=1.34.3',
  etcd: 'etcd=3.4.16',
  helm: 'kubernetes-helm=4.2.0',
};
const CACHE = join(process.env.XDG_CACHE_HOME || join(homedir(), '.cache'), 'refit', 'tools');
const FOLDERS = [
  process.env.KUBEBUILDER_ASSETS,
  ...(process.env.PATH ?? '').split(delimiter),
  join(CACHE, 'bin'),
];

/** A PATH on which the tools are found: KUBEBUILDER_ASSETS, then the user's own, then the cache. */
export const toolsPath = [...new Set(FOLDERS)].filter(Boolean).join(delimiter);

export function findTool(name: string): string | undefined {
  return toolsPath
    .split(delimiter)
    .map((folder) => join(folder, name))
    .find((file) => existsSync(file));
}

const missingTools = () => Object.keys(PACKAGES).filter((name) => !findTool(name));

export const hasServerTools = missingTools().length === 0;

/** Installs what is missing into the cache. Throws, saying what to do, when that cannot be done. */
export function installTools(): void {
  const missing = missingTools();
  if (missing.length === 0) return;
  const problem = `Not found: ${missing.join(', ')}. Put them on PATH or in the folder named by KUBEBUILDER_ASSETS`;
  const installer = ['micromamba', 'mamba', 'conda'].map(findTool).find(Boolean);
  if (!installer) throw new Error(`${problem}, or install micromamba, mamba or conda to have them fetched.`);

  console.error(`Installing ${Object.keys(PACKAGES).join(', ')} from conda-forge into ${CACHE}`);
  const verb = existsSync(join(CACHE, 'conda-meta', 'history')) ? 'install' : 'create';
  const options = ['--yes', '--quiet', '--prefix', CACHE, '--override-channels', '--channel', 'conda-forge'];
  try {
    execFileSync(installer, [verb, ...options, ...Object.values(PACKAGES)], { stdio: ['ignore', 2, 2] });
  } catch (cause) {
    throw new Error(`${problem}: ${installer} could not install them.`, { cause });
  }
}
