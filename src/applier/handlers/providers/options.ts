import type { ConfigOptions } from '../../../observe/clusterctl.js';

export interface ProviderOptions {
  /** Milliseconds to wait for each provider's controllers. */
  providerTimeout?: number;
  /** Where the repositories, variables and image overrides come from. They must be those of the plan. */
  clusterctl?: ConfigOptions;
  /** The folder of a release's downloads, if it is no longer where the plan was made from. */
  releaseDirectory?: string;
}
