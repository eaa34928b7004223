import type { Variables } from '../inputs/variables.js';
import type { Clock } from '../support/clock.js';

/** How repositories are reached. */
export interface Network {
  /** Maps a URL to the one that is requested, so that tests can use a local server. */
  route(url: URL): URL;
  clock: Clock;
  /** The environment that names the proxies. */
  env?: Variables;
}
