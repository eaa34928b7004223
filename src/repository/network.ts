import type { Variables } from '../inputs/variables.js';
import type { Clock } from '../support/clock.js';

/** How repositories are reached. */
export interface Network {
  /** Where a request for this URL is really sent. */
  route(url: URL): URL;
  clock: Clock;
  /** The environment that names the proxies. */
  env?: Variables;
}
