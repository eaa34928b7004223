import type { KubeApi } from '../../src/kube/api.js';
import type { KubeObject } from '../../src/kube/objects.js';
import type { Faults } from '../../src/simulator/faults.js';
import type { Log } from '../../src/simulator/log.js';
import type { Clock } from '../../src/support/clock.js';
import type { Files } from './files.js';
import type { Start } from './scenario.js';

/** The simulator, or upstream's controllers. */
export interface Backend {
  isReal: boolean;
  /** Its controllers cannot serve two scenarios at once. */
  takesTurns?: boolean;
  /** Builds the clusters, and waits until they run. Gives nothing if this back end stores the other API version. */
  open(start: Start): Promise<Site | undefined>;
}

/** A management cluster, as one scenario sees it. */
export interface Site {
  /** The start's files, in the namespace that they were given. */
  files: Files;
  api: KubeApi;
  clock: Clock;
  /** What has happened to the Machines. */
  log: Log;
  faults: Pick<
    Faults,
    | 'breakImage'
    | 'breakNetworking'
    | 'failNode'
    | 'silenceNode'
    | 'killBmc'
    | 'rewriteMachineSets'
    | 'repair'
  >;
  pace: Pace;
  /** A manifest in an API version that the server takes. */
  accepted(object: KubeObject): KubeObject;
  /** Waits until the controllers have seen every write and finished, or stand still. */
  settle(): Promise<void>;
  close(): Promise<void>;
}

/** In milliseconds on the site's clock. */
export interface Pace {
  pollInterval: number;
  hostTimeout: number;
  /** The host timeout of a run that is expected to halt. */
  shortHostTimeout: number;
  /** Long enough for the controllers to drain a node that nothing protects. */
  unattended: number;
}
