import { randomUUID } from 'node:crypto';
import { number, text, view } from '../api/view.js';
import { failedWith, type KubeApi, type KubeReader } from '../kube/api.js';
import { Kind } from '../kube/kinds.js';
import type { KubeObject } from '../kube/objects.js';
import type { Clock } from '../support/clock.js';
import { SECOND } from '../support/duration.js';
import { RefitError } from '../support/errors.js';
import { ensureHome, HOME_NAMESPACE } from './home.js';

const LEASE = { ...Kind.lease, namespace: HOME_NAMESPACE, name: 'refit' };
const LEASE_SECONDS = 30;
/** A write is sent only while two thirds of the Lease's time is left, which is longer than the request may take. */
const RENEW_AFTER = 10 * SECOND;
/** Long enough to outlast the lease of a run that has just died. */
export const DEFAULT_LOCK_TIMEOUT = 60 * SECOND;
const RETRY_AFTER = 2 * SECOND;

const leaseView = view({
  holder: text('spec.holderIdentity'),
  renewedAt: text('spec.renewTime'),
  seconds: number('spec.leaseDurationSeconds'),
});

function holderOf(lease: KubeObject | undefined, now: number): string | undefined {
  if (!lease) return undefined;
  const { holder, renewedAt = '', seconds = LEASE_SECONDS } = leaseView.read(lease);
  return Date.parse(renewedAt) + seconds * SECOND > now ? holder : undefined;
}

/** Who is running now. A run that died stops counting within 30 seconds. */
export async function lockHolder(api: KubeReader, clock: Clock): Promise<string | undefined> {
  return holderOf(await api.get(LEASE), clock.now());
}

interface Waiting {
  onWait?: (holder: string) => void;
  cancel?: AbortSignal;
}

/** One run at a time on a management cluster. */
export class Lock {
  readonly #api: KubeApi;
  readonly #clock: Clock;
  readonly #identity: string;
  #renewedAt: number | undefined;
  #renewal: Promise<void> | undefined;

  constructor(api: KubeApi, clock: Clock, operator: string) {
    this.#api = api;
    this.#clock = clock;
    this.#identity = `${operator} (run ${randomUUID().slice(0, 8)})`;
  }

  async acquire(timeout: number, { onWait, cancel }: Waiting = {}): Promise<void> {
    const deadline = this.#clock.now() + timeout;
    await ensureHome(this.#api);
    for (;;) {
      const lease = await this.#api.get(LEASE);
      const holder = holderOf(lease, this.#clock.now());
      if (holder === undefined || holder === this.#identity) {
        if (await this.#write(lease)) return;
        continue;
      }
      if (this.#clock.now() >= deadline || cancel?.aborted) {
        throw new RefitError(
          'lock-held',
          `${holder} holds the lock. See what it is doing with "refit status". The lock of a run that has died ` +
            `expires by itself within ${LEASE_SECONDS} seconds.`,
        );
      }
      onWait?.(holder);
      await this.#clock.sleep(RETRY_AFTER);
    }
  }

  /** Renews the lease when that is due, and throws unless this run still holds it. */
  async keep(): Promise<void> {
    if (this.#renewedAt === undefined) throw new RefitError('lock-held', 'This run does not hold the lock.');
    if (this.#clock.now() - this.#renewedAt < RENEW_AFTER) return;
    this.#renewal ??= this.#renew().finally(() => {
      this.#renewal = undefined;
    });
    await this.#renewal;
  }

  async release(): Promise<void> {
    if (this.#renewedAt === undefined) return;
    this.#renewedAt = undefined;
    const lease = await this.#api.get(LEASE);
    if (!lease || leaseView.read(lease).holder !== this.#identity) return;
    const { uid, resourceVersion } = lease.metadata;
    await this.#api.write({ verb: 'delete', ref: LEASE, preconditions: { uid, resourceVersion } });
  }

  /** The same API, but one that cannot write without the lock. */
  guard(api: KubeApi): KubeApi {
    return {
      list: (type, options) => api.list(type, options),
      pages: (type, options) => api.pages(type, options),
      get: (...request) => api.get(...request),
      discover: () => api.discover(),
      workload: async (cluster) => this.guard(await api.workload(cluster)),
      write: async (write) => {
        await this.keep();
        return api.write(write);
      },
    };
  }

  /** A Lease that expired during an outage is still this run's, unless another run has taken it since. */
  async #renew(): Promise<void> {
    for (;;) {
      const lease = await this.#api.get(LEASE);
      const holder = lease && leaseView.read(lease).holder;
      if (holder !== this.#identity) {
        this.#renewedAt = undefined;
        throw new RefitError(
          'lock-held',
          `This run lost the lock to ${holder ?? 'another'}, and has stopped writing.`,
        );
      }
      if (await this.#write(lease)) return;
    }
  }

  /** Takes or renews the Lease. False when another run wrote it first. */
  async #write(lease: KubeObject | undefined): Promise<boolean> {
    const now = this.#clock.now();
    const object = {
      apiVersion: 'coordination.k8s.io/v1',
      kind: 'Lease',
      metadata: {
        namespace: LEASE.namespace,
        name: LEASE.name,
        resourceVersion: lease?.metadata.resourceVersion,
      },
      spec: {
        holderIdentity: this.#identity,
        leaseDurationSeconds: LEASE_SECONDS,
        // A Lease takes its times in microseconds only.
        renewTime: new Date(now).toISOString().replace('Z', '000Z'),
      },
    };
    try {
      await this.#api.write({ verb: lease ? 'replace' : 'create', object });
    } catch (error) {
      if (failedWith(error, 'conflict') || (lease && failedWith(error, 'not-found'))) return false;
      throw error;
    }
    this.#renewedAt = now;
    return true;
  }
}
