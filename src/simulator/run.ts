import { setTimeout } from 'node:timers/promises';
import { type KubeApi, KubeError, type ServedType } from '../kube/api.js';
import { EksaKind, Kind, TinkerbellKind } from '../kube/kinds.js';
import { type ResourceType, typeKey } from '../kube/objects.js';
import { uniqueBy } from '../support/collections.js';
import { SECOND } from '../support/duration.js';
import { engineFor } from './controllers/index.js';
import type { Engine } from './engine/engine.js';
import type { ControllerOptions } from './engine/pass.js';
import type { Faults } from './faults.js';
import type { Log } from './log.js';
import { CONTROL_PLANE_KINDS } from './upstream.js';

export interface RunningControllers {
  faults: Faults;
  log: Log;
  /** Waits until the controllers have seen all earlier writes and are idle. False if `limit` passes first. */
  runUntilIdle(limit?: number): Promise<boolean>;
  /** Rejects if the controllers crashed. */
  stop(): Promise<void>;
}

/** The client has no watches. These kinds are listed at every turn, and the rest when one of them has changed. */
const BUSY_KINDS: ResourceType[] = [
  EksaKind.cluster,
  Kind.cluster,
  ...CONTROL_PLANE_KINDS,
  Kind.machineDeployment,
  Kind.machineSet,
  Kind.machine,
  TinkerbellKind.bmc,
];
const WATCHED_GROUPS =
  /(^|infrastructure\.|controlplane\.|bootstrap\.)cluster\.x-k8s\.io$|eks\.amazonaws\.com$|tinkerbell\.org$|metal3\.io$/;
const UNUSED_KINDS = /^(Provider|KubeadmConfig|Template|Task|BaseboardManagement|\w+Upgrade)$/;
const TURN = 150;
/** Between turns once nobody else has written for a second. */
const QUIET_TURN = 450;
const FULL_READ_INTERVAL = 2 * SECOND;

/** Keeps an engine's cache in step with a server. */
class Mirror {
  readonly #list: (type: ResourceType) => Promise<boolean>;
  readonly #all: ResourceType[];
  #fullReadDue = 0;
  lastChange = 0;

  constructor(api: KubeApi, engine: Engine, served: ServedType[]) {
    this.#list = async (type) => engine.cache.seeAll(type, await api.list(type));
    const watched = [
      Kind.deployment,
      ...served.filter(({ group, kind }) => WATCHED_GROUPS.test(group) && !UNUSED_KINDS.test(kind)),
    ];
    this.#all = uniqueBy(watched, typeKey).map(({ group, kind }) => ({ group, kind }));
  }

  /** Lists again until nothing has changed, so that no write is seen without the writes made before it. */
  async catchUp(fully: boolean): Promise<void> {
    if (!fully && Date.now() < this.#fullReadDue && !(await this.#read(BUSY_KINDS))) return;
    this.#fullReadDue = 0;
    while (await this.#read(this.#all));
    this.#fullReadDue = Date.now() + FULL_READ_INTERVAL;
  }

  async #read(types: ResourceType[]): Promise<boolean> {
    // A list that is still under way when another fails must not land in the cache later, when it is stale.
    const results = await Promise.allSettled(types.map(this.#list));
    for (const result of results) if (result.status === 'rejected') throw result.reason;
    const hasChanged = results.some((result) => result.status === 'fulfilled' && result.value);
    if (hasChanged) this.lastChange = Date.now();
    return hasChanged;
  }
}

/** Runs the controllers against a real API server in real time, until stopped. It retries while the server is away. */
export async function runControllers(
  api: KubeApi,
  options: ControllerOptions = {},
): Promise<RunningControllers> {
  const served = await api.discover();
  const isOld = served.some((type) => typeKey(type) === typeKey(Kind.cluster) && type.version === 'v1beta1');
  const engine = engineFor(api, Date.now, { ...options, clusterApi: isOld ? 'v1beta1' : 'v1beta2' });
  const mirror = new Mirror(api, engine, served);
  await mirror.catchUp(true);
  engine.log.reset();

  let running = true;
  let mustReadAll = false;
  let lastIdleTurn = 0;

  async function turn(): Promise<void> {
    const [started, fully] = [Date.now(), mustReadAll];
    mustReadAll = false;
    try {
      await mirror.catchUp(fully);
      await engine.settle(() => mirror.catchUp(true));
      if (engine.nextDue === Number.POSITIVE_INFINITY) lastIdleTurn = started;
    } catch (error) {
      if (!(error instanceof KubeError)) throw error;
      mustReadAll = true;
      await setTimeout(TURN);
    }
  }

  async function loop(): Promise<void> {
    while (running) {
      await turn();
      const isQuiet = Date.now() - mirror.lastChange > SECOND && !mustReadAll;
      await setTimeout(Math.max(0, Math.min(isQuiet ? QUIET_TURN : TURN, engine.nextDue - Date.now())));
    }
  }

  const ended = loop();
  return {
    faults: engine.faults,
    log: engine.log,
    async runUntilIdle(limit = 120 * SECOND) {
      const asked = Date.now();
      mustReadAll = true;
      while (running && lastIdleTurn <= asked && Date.now() < asked + limit)
        await Promise.race([ended, setTimeout(20)]);
      return lastIdleTurn > asked;
    },
    stop() {
      running = false;
      return ended;
    },
  };
}
