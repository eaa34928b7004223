import { Kind } from '../kube/kinds.js';
import { isType, type KubeObject } from '../kube/objects.js';
import type { Clock } from '../support/clock.js';
import { HOUR } from '../support/duration.js';
import { adopt } from './adopt.js';
import { type ControllerOptions, engineFor } from './controllers/index.js';
import type { Engine } from './engine/engine.js';
import type { Faults } from './faults.js';
import type { Log } from './log.js';
import { MemoryApi } from './store/memory-api.js';
import { type Generation, generationOf } from './upstream.js';
import { withWebhookDefaults } from './webhooks/cluster-api.js';
import { webhookRefusals } from './webhooks/index.js';

export interface SimulationOptions extends ControllerOptions {
  /** The uid of the `kube-system` namespace. */
  identity?: string;
  /** What each workload cluster holds, by `namespace/name`. Missing Nodes and kubeadm objects are filled in. */
  workloads?: Record<string, { objects: readonly KubeObject[] }>;
  /** The generation of Cluster API, where no object shows it. */
  clusterApi?: Generation;
  /** Refuses writes to a namespace that holds none of the objects and has not been created, as a server does. */
  strictNamespaces?: boolean;
}

export interface Simulation {
  api: MemoryApi;
  /** Controllers run only while somebody sleeps on it. `sleep(0)` lets them react to what has been written. */
  clock: Clock;
  faults: Faults;
  log: Log;
  /** Lets time pass until no controller has anything left to wait for, or `limit` has passed. Says which. */
  runUntilIdle(limit?: number): Promise<boolean>;
}

const DEFAULT_START = Date.UTC(2026, 0, 1);

/** No object may have been created in the simulation's future. */
function startTimeOf(objects: readonly KubeObject[]): number {
  const created = objects.map(({ metadata }) => Date.parse(metadata.creationTimestamp ?? '') || 0);
  return created.reduce((latest, time) => Math.max(latest, time), DEFAULT_START);
}

/** Virtual time. It jumps from one timer to the next, so a stretch in which nothing is due costs nothing. */
class Timeline {
  now: number;
  #turn: Promise<unknown> = Promise.resolve();

  constructor(start: number) {
    this.now = start;
  }

  /** Callers take turns, so that two who sleep at once never run a controller twice. */
  advance(engine: Engine, until: number, stopWhenIdle: boolean): Promise<boolean> {
    const turn = this.#turn.then(async () => {
      while (engine.nextDue <= Math.max(until, this.now)) {
        this.now = Math.max(this.now, engine.nextDue);
        await engine.settle();
      }
      const idle = engine.nextDue === Number.POSITIVE_INFINITY;
      if (!(idle && stopWhenIdle)) this.now = Math.max(this.now, until);
      return idle;
    });
    this.#turn = turn;
    return turn;
  }
}

/** A management cluster in memory that holds these objects, with its controllers on a virtual clock. */
export async function simulate(
  objects: readonly KubeObject[],
  options: SimulationOptions = {},
): Promise<Simulation> {
  const timeline = new Timeline(startTimeOf(objects));
  const now = () => timeline.now;
  const sample = objects.find((object) => isType(object, Kind.cluster));
  const clusterApi = sample ? generationOf(sample) : (options.clusterApi ?? 'v1beta2');
  const api = new MemoryApi({
    now,
    clusterApi,
    defaulting: (object) => withWebhookDefaults(object, engine.cache),
    admission: (next, stored) => webhookRefusals(next, stored, engine.cache),
    anyNamespace: !options.strictNamespaces,
  });
  const engine: Engine = engineFor(api, now, {
    ...options,
    clusterApi,
    workloadKubeconfig: () => 'simulated',
  });
  api.onChange((object, gone) => engine.cache.see(object, gone));

  // Clusters go first, so that their kubeconfigs exist by the time anything looks for a workload cluster.
  const isCluster = (object: KubeObject) => Number(isType(object, Kind.cluster));
  api.load(objects.toSorted((a, b) => isCluster(b) - isCluster(a)));
  if (options.identity) {
    api.load([
      { apiVersion: 'v1', kind: 'Namespace', metadata: { name: 'kube-system', uid: options.identity } },
    ]);
  }
  for (const [cluster, workload] of Object.entries(options.workloads ?? {})) {
    api.workloadStore(cluster).load(workload.objects);
  }
  adopt(api, engine);
  engine.log.reset();
  await engine.settle();

  return {
    api,
    faults: engine.faults,
    log: engine.log,
    clock: {
      now,
      sleep: async (milliseconds) => {
        await timeline.advance(engine, now() + milliseconds, false);
      },
    },
    runUntilIdle: (limit = 1000 * HOUR) => timeline.advance(engine, now() + limit, true),
  };
}
