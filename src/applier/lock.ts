import { randomUUID } from 'node:crypto';
import { number, text, view } from '../api/view.js';
import { failedWith, type KubeApi, KubeError, type KubeReader } from '../kube/api.js';
import { Kind } from '../kube/kinds.js';
import type { KubeObject } from '../kube/objects.js';
import { HOME_NAMESPACE } from '../model/plan-marks.js';
import { type Clock, systemClock } from '../support/clock.js';
import { SECOND } from '../support/duration.js';
import { RefitError } from '../support/errors.js';
import { ensureHome } from './home.js';
import { type ApplyOptions, operatorOf } from './options.js';

const LEASE = { ...Kind.lease, namespace: HOME_NAMESPACE, name: 'refit' };
const LEASE_SECONDS = 30;
/** A write is sent only while two thirds of the Lease's time is left, which is longer than the request may take. */
const RENEW_AFTER = 10 * SECOND;
/** A live run renews much more often than it must, so that `status` can soon tell it from a dead one. */
const HEARTBEAT = 2 * SECOND;
const SILENCE = 3 * HEARTBEAT;
/** Long enough to outlast the lease of a run that has died. */
export const DEFAULT_LOCK_TIMEOUT = 60 * SECOND;
const RETRY_AFTER = SECOND / 2;

const leaseView = view({
  holder: text('spec.holderIdentity'),
  seconds: number('spec.leaseDurationSeconds'),
});

/**
 * Reads the Lease again and again, with how long it has been seen unchanged. Its `renewTime` is by another machine's
 * clock, so it says nothing. See `isLeaseValid` in client-go's `tools/leaderelection/leaderelection.go`. Time is counted
 * in sleeps, which a step of this machine's clock does not shorten.
 */
async function* watchLease(api: KubeReader, clock: Clock) {
  let seen: { version?: string; since: number } | undefined;
  for (let waited = 0; ; waited += RETRY_AFTER) {
    const lease = await api.get(LEASE);
    const version = lease?.metadata.resourceVersion;
    if (!seen || seen.version !== version) seen = { version, since: waited };
    const { holder, seconds = LEASE_SECONDS } = lease ? leaseView.read(lease) : {};
    const isLapsed = waited - seen.since >= seconds * SECOND;
    yield { lease, holder: holder || undefined, waited, isLapsed, wasRenewed: seen.since > 0 };
    await clock.sleep(RETRY_AFTER);
  }
}

/** Whether the Lease names a holder, who may have died. */
export async function isLocked(api: KubeReader): Promise<boolean> {
  const lease = await api.get(LEASE);
  return Boolean(lease && leaseView.read(lease).holder);
}

/** Who has the lock. `isSilent`: it was not renewed within `SILENCE`, so the run has died, is suspended or is cut off. */
export async function lockHolder(api: KubeReader, clock: Clock) {
  for await (const { holder, waited, wasRenewed } of watchLease(api, clock)) {
    if (holder === undefined) break;
    if (wasRenewed || waited >= SILENCE) return { name: holder, isSilent: !wasRenewed };
  }
  return undefined;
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
  /** Who took the lock from this run. */
  #lostTo: string | undefined;
  /** The Lease went unrenewed for its whole duration, so whatever was read before that is old. */
  #hasLapsed = false;
  #stopHeartbeat: (() => void) | undefined;

  constructor(api: KubeApi, clock: Clock, operator: string) {
    this.#api = api;
    this.#clock = clock;
    this.#identity = `${operator} (run ${randomUUID().slice(0, 8)})`;
  }

  async acquire(timeout: number, { onWait, cancel }: Waiting = {}): Promise<void> {
    await ensureHome(this.#api);
    for await (const { lease, holder, waited, isLapsed, wasRenewed } of watchLease(this.#api, this.#clock)) {
      if (holder === undefined || holder === this.#identity || isLapsed) {
        if (await this.#write(lease)) break;
      } else if (waited >= timeout || cancel?.aborted) {
        const ifDead = ` If that run has died, the lock is taken over once it has been seen unchanged for ${LEASE_SECONDS} seconds, so --lock-timeout must be longer.`;
        const message = `${holder} holds the lock. See what it is doing with "refit status".`;
        throw new RefitError('lock-held', wasRenewed ? message : message + ifDead);
      } else onWait?.(holder);
    }
    // A failure is found again by the next `keep`.
    this.#stopHeartbeat = this.#clock.every?.(HEARTBEAT, () => this.#renewOnce().catch(() => undefined));
  }

  /** Call before each new reading. Renews the lease when that is due, and throws unless this run still holds it. */
  async keep(): Promise<void> {
    await this.#renewIfDue();
    this.#hasLapsed = false;
  }

  async release(): Promise<void> {
    this.#stopHeartbeat?.();
    await this.#renewal?.catch(() => undefined);
    if (this.#renewedAt === undefined) return;
    this.#renewedAt = undefined;
    // A Lease that cannot be deleted expires by itself.
    await this.#delete().catch(() => undefined);
  }

  async #delete(): Promise<void> {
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
        await this.#renewIfDue();
        if (this.#hasLapsed) {
          this.#hasLapsed = false;
          throw new KubeError(
            'conflict',
            'This run was suspended or cut off, so it must read the cluster again.',
          );
        }
        return api.write(write);
      },
    };
  }

  async #renewIfDue(): Promise<void> {
    if (this.#age() >= RENEW_AFTER) await this.#renewOnce();
    if (this.#renewedAt !== undefined) return;
    const lost = `This run lost the lock to ${this.#lostTo}, and has stopped writing.`;
    throw new RefitError('lock-held', this.#lostTo ? lost : 'This run does not hold the lock.');
  }

  /** By the wall clock, since a monotonic one stops while a laptop sleeps. A step back counts as time gone by. */
  #age(): number {
    return this.#renewedAt === undefined ? 0 : Math.abs(this.#clock.now() - this.#renewedAt);
  }

  #renewOnce(): Promise<void> {
    this.#renewal ??= this.#renew().finally(() => {
      this.#renewal = undefined;
    });
    return this.#renewal;
  }

  /** A Lease that expired during an outage is still this run's, unless another run has taken it since. */
  async #renew(): Promise<void> {
    while (this.#renewedAt !== undefined) {
      const lease = await this.#api.get(LEASE);
      const holder = lease && leaseView.read(lease).holder;
      this.#hasLapsed ||= this.#age() >= LEASE_SECONDS * SECOND;
      if (holder !== this.#identity) {
        this.#renewedAt = undefined;
        this.#lostTo = holder || 'another';
      } else if (await this.#write(lease)) return;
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

/** For work that is short and starts no child. It is given an API that cannot write without the lock. */
export async function withLock(options: ApplyOptions, work: (api: KubeApi) => Promise<void>): Promise<void> {
  const { api, clock = systemClock, lockTimeout = DEFAULT_LOCK_TIMEOUT, leave } = options;
  const lock = new Lock(api, clock, operatorOf(options));
  await lock.acquire(lockTimeout, { cancel: leave });
  try {
    await work(lock.guard(api));
  } finally {
    await lock.release();
  }
}
