import type { Chart, ReleaseId } from '../plan/steps/stack.js';
import type { JsonObject } from '../support/json.js';

export interface Installation {
  release: ReleaseId;
  chart: Chart;
  /** With their secrets. They replace the installed values whole. */
  values: JsonObject;
  skipCrds?: boolean;
}

/** What refit asks of helm. Releases are read from their Secrets instead, which needs no helm. */
export interface Helm {
  /** The manifest that an upgrade would store, so without hooks. Fetches the chart once, and touches no cluster. */
  render(installation: Installation): Promise<string>;
  /** Installs or upgrades, and waits until the release is ready. */
  upgrade(installation: Installation): Promise<void>;
  uninstall(release: ReleaseId): Promise<void>;
}

export interface RegistryLogin {
  username: string;
  password: string;
}

export function chartName({ repository }: Chart): string {
  return repository.slice(repository.lastIndexOf('/') + 1);
}
