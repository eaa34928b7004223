import type { Helm, RegistryLogin } from '../../../helm/helm.js';

export const DEFAULT_BACKUP_DIRECTORY = 'refit-backups';

export interface StackOptions {
  /** A plan with chart steps cannot be applied without it. It must reach the same cluster as the API. */
  helm?: Helm;
  /** The milliseconds that `helm` waits for a release. An unfinished revision older than that is abandoned. */
  helmTimeout?: number;
  /** What booting hosts log in to the registry mirror with, where neither the release nor the cluster says. */
  registryLogin?: RegistryLogin;
  /** Where objects are saved before a step that could lose them. */
  backupDirectory?: string;
}
