import { existsSync } from 'node:fs';
import { join } from 'node:path';

/** Cluster API's three managers, each a folder under REFIT_CONTROLLERS. */
export const CLUSTER_API = ['cluster-api', 'control-plane-kubeadm', 'bootstrap-kubeadm'];
export const MANAGER_FILES = ['manager', 'crds', 'webhooks.yaml'];

/** Says which files of these managers are missing from the folder, if any are. */
export function missingFrom(folder, managers) {
  const wanted = managers.flatMap((name) => MANAGER_FILES.map((file) => join(name, file)));
  const missing = wanted.filter((file) => !folder || !existsSync(join(folder, file)));
  if (missing.length === 0) return undefined;
  const problem = folder ? `${folder} lacks:` : 'REFIT_CONTROLLERS must name a folder that holds:';
  return [problem, ...missing.map((file) => `  ${file}`), 'See docs/conformance.md.'].join('\n');
}
