import { Kind, Metal3Kind, TinkerbellKind } from '../kube/kinds.js';
import { isType, type KubeObject } from '../kube/objects.js';
import type { Clock } from '../support/clock.js';
import { HOUR } from '../support/duration.js';
import { adopt } from './adopt.js';
import { engineFor } from './controllers/index.js';
import type { Engine } from './engine/engine.js';
import type { ControllerOptions, MinutesOf } from './engine/pass.js';
import type { Faults } from './faults.js';
import type { Log } from './log.js';
import { MemoryApi, namespaceObject } from './store/memory-api.js';
import { type Generation, generationOf } from './upstream.js';
import { withWebhookDefaults } from './webhooks/cluster-api.js';
import { webhookRefusals } from './webhooks/index.js';

export interface SimulationOptions extends Omit<ControllerOptions, 'workloadKubeconfig'> {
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
  /** From now on, hosts can differ in how long they take. */
  timeHosts(minutesOf: MinutesOf): void;
  /** Lets time pass until no controller has anything left to wait for. False if `limit` passes first. */
  runUntilIdle(limit?: number): Promise<boolean>;
}

/**
 * A run renews its Lease whether or not it has work. The others are written many times in each host's turn, and what
 * matters of that shows in the log or in their group's status.
 */
const WAKE_NOBODY = [
  Kind.lease,
  Kind.machine,
  Kind.node,
  TinkerbellKind.machine,
  TinkerbellKind.workflow,
  TinkerbellKind.bmcJob,
  Metal3Kind.machine,
];

const DEFAULT_START = Date.UTC(2026, 0, 1);

/** No object may have been created in the simulation's future. */
function startTimeOf(objects: readonly KubeObject[]): number {
  const created = objects.map(({ metadata }) => Date.parse(metadata.creationTimestamp ?? '') || 0);
  return created.reduce((latest, time) => Math.max(latest, time), DEFAULT_START);
}

/** A management cluster in memory that holds these objects, with its controllers on a virtual clock. */
export async function simulate(
  objects: readonly KubeObject[],
  options: SimulationOptions = {},
): Promise<Simulation> {
  let time = startTimeOf(objects);
  const now = () => time;
  const sample = objects.find((object) => isType(object, Kind.cluster));
  const clusterApi = sample ? generationOf(sample) : (options.clusterApi ?? 'v1beta2');
  /** What a poller has seen: whether anything has been written since its last sleep ended, and how much of the log. */
  let [hasChanged, eventsSeen] = [false, 0];
  const api = new MemoryApi({
    now,
    onStore: (object) => {
      hasChanged ||= !WAKE_NOBODY.some((type) => isType(object, type));
    },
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
  if (options.identity) api.load([namespaceObject('kube-system', options.identity)]);
  for (const [cluster, workload] of Object.entries(options.workloads ?? {})) {
    api.workloadStore(cluster).load(workload.objects);
  }
  adopt(api, engine);
  engine.log.reset();
  await engine.settle();

  let lastTurn = Promise.resolve(true);

  /** Jumps from one timer to the next. Calls are queued, so that two who sleep at once never run a controller twice. */
  function advance(until: number, stopWhenIdle: boolean): Promise<boolean> {
    lastTurn = lastTurn.then(async () => {
      while (engine.nextDue <= Math.max(until, time)) {
        time = Math.max(time, engine.nextDue);
        await engine.settle();
      }
      const idle = engine.nextDue === Number.POSITIVE_INFINITY;
      if (!(idle && stopWhenIdle)) time = Math.max(time, until);
      return idle;
    });
    return lastTurn;
  }

  async function sleep(milliseconds: number, wakeAt = time): Promise<void> {
    await advance(time + milliseconds, false);
    while (!hasChanged && engine.log.events.length === eventsSeen && time < wakeAt && milliseconds > 0) {
      const polls = Math.ceil((Math.min(wakeAt, engine.nextDue) - time) / milliseconds);
      await advance(time + Math.max(1, polls) * milliseconds, false);
    }
    [hasChanged, eventsSeen] = [false, engine.log.events.length];
  }

  return {
    api,
    faults: engine.faults,
    log: engine.log,
    timeHosts: (minutesOf) => engine.timeHosts(minutesOf),
    clock: { now, sleep },
    runUntilIdle: (limit = 1000 * HOUR) => advance(time + limit, true),
  };
}
