import type { Chart, ReleaseId } from '../plan/steps/stack.js';
import type { JsonObject } from '../support/json.js';

export interface Installation {
  release: ReleaseId;
  chart: Chart;
  /** Includes secrets. Replaces all the installed values. */
  values: JsonObject;
  skipCrds?: boolean;
}

/** The helm operations that refit uses. It reads releases from their Secrets, so planning needs no helm. */
export interface Helm {
  /** Returns the manifest that an upgrade would store, which excludes hooks. Contacts no cluster. */
  render(installation: Installation): Promise<string>;
  /** Installs or upgrades, and waits until the release is ready. */
  upgrade(installation: Installation, signal?: AbortSignal): Promise<void>;
  uninstall(release: ReleaseId, signal?: AbortSignal): Promise<void>;
}

export interface RegistryLogin {
  username: string;
  password: string;
}

export function chartName({ repository }: Chart): string {
  return repository.slice(repository.lastIndexOf('/') + 1);
}
