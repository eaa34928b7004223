export interface ProviderOptions {
  /** Milliseconds to wait for each provider's controllers. */
  providerTimeout?: number;
}
