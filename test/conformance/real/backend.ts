import { setTimeout as sleep } from 'node:timers/promises';
import { generationOf, inGeneration } from '../../../src/api/conversion.js';
import { Kind } from '../../../src/kube/kinds.js';
import { type KubeObject, type ResourceType, refTo } from '../../../src/kube/objects.js';
import { ActiveFaults, faultInjector } from '../../../src/simulator/faults.js';
import { Log } from '../../../src/simulator/log.js';
import { systemClock } from '../../../src/support/clock.js';
import { MINUTE, SECOND } from '../../../src/support/duration.js';
import { withValue } from '../../../src/support/json.js';
import { worldObjects } from '../../support/world.js';
import type { Backend, Site } from '../backend.js';
import { type Files, inputFiles } from '../files.js';
import type { Start } from '../scenario.js';
import { flux, kubectl, writeAll } from '../writers.js';
import { admission } from './admission.js';
import { HOST_KINDS, hosts } from './hosts.js';
import type { ManagementCluster } from './managers.js';
import { nodes } from './nodes.js';
import { POOL_KINDS, pools } from './pools.js';
import { CLUSTER_API_KINDS, hasReconciledTopology, unfinished } from './rest.js';
import { runStandIns, type StandIn } from './stand-in.js';
import { tenantOf } from './tenant.js';
import { type Mirror, watch } from './watch.js';

export const REAL_PACE = {
  pollInterval: 4 * SECOND,
  hostTimeout: 10 * MINUTE,
  shortHostTimeout: 2 * MINUTE,
  unattended: 30 * SECOND,
};
/** How long nothing must change, once all looks finished. */
export const QUIET = 3 * SECOND;
/** Longer than any wait between two passes of a controller that is still at work. */
const STANDSTILL = 60 * SECOND;
const SETTLE_LIMIT = 15 * MINUTE;

/** What lies under Cluster API: the kinds to watch, and the stand-ins of one scenario. */
interface Infrastructure {
  kinds: ResourceType[];
  standIns(): StandIn[];
}

const STOOD_IN: Infrastructure = {
  kinds: [...HOST_KINDS, ...POOL_KINDS],
  standIns: () => [nodes(), hosts, pools, admission],
};

/** Cluster API's controllers, with a namespace for each scenario. */
export function realClusterApi(management: () => ManagementCluster, infrastructure = STOOD_IN): Backend {
  let opened = 0;
  return {
    isReal: true,
    async open(start) {
      if ((start.clusterApi ?? management().clusterApi) !== management().clusterApi) return undefined;
      return openSite(management(), infrastructure, start, `site-${++opened}`);
    },
  };
}

/** Gives a wait for a condition, which gives up when nothing has changed for a long time. */
export const waitingOn =
  (server: ManagementCluster, mirror: Mirror, standIns: Promise<void>) =>
  async (isMet: () => boolean, quiet = 0): Promise<void> => {
    const began = Date.now();
    const silence = () => Date.now() - Math.max(began, mirror.lastChange);
    while (silence() < (isMet() ? quiet : STANDSTILL)) {
      server.assertRunning();
      if (Date.now() > began + SETTLE_LIMIT) throw new Error(`Still moving: ${unfinished(mirror)}`);
      await Promise.race([standIns, sleep(200)]);
    }
  };

async function openSite(
  server: ManagementCluster,
  infrastructure: Infrastructure,
  start: Start,
  namespace: string,
): Promise<Site> {
  const api = tenantOf(server.api, namespace);
  const objects = start.objects.map((object) => withValue(object, 'metadata.namespace', namespace));
  const files = { objects, csv: start.csv };
  const over = new AbortController();
  const mirror = await watch(server, namespace, [...CLUSTER_API_KINDS, ...infrastructure.kinds], over.signal);
  const [faults, log] = [new ActiveFaults(), new Log()];
  const room = { api, mirror, faults, log, certificate: server.certificate, signal: over.signal };
  const standIns = runStandIns(infrastructure.standIns(), room);
  mirror.on('change', (before, after) => log.observe(Date.now(), before, after));

  const until = waitingOn(server, mirror, standIns);

  async function classesAreSeen(): Promise<void> {
    for (const { metadata } of await api.list(Kind.clusterClass))
      await until(
        () => mirror.get(Kind.clusterClass, metadata.name)?.status?.observedGeneration >= metadata.generation,
      );
  }

  /** The topology controller does not watch a class's templates, and says only which spec of the Cluster it has seen. */
  async function reconcileTopology(cluster: KubeObject): Promise<void> {
    const write = (paused) => api.write({ verb: 'patch', ref: refTo(cluster), patch: { spec: { paused } } });
    await write(false);
    const { name, generation } = (await write(null)).metadata;
    const live = () => mirror.get(Kind.cluster, name);
    await until(() => live().metadata.generation >= generation && hasReconciledTopology(live()));
  }

  const site: Site = {
    files,
    api,
    log,
    clock: systemClock,
    pace: REAL_PACE,
    faults: faultInjector(api, (edit) => edit(faults)),
    // Newer controllers serve both versions.
    accepted: (object) =>
      server.clusterApi === 'v1beta1' && generationOf(object) ? inGeneration(object, 'v1beta1') : object,
    async settle() {
      await classesAreSeen();
      for (const cluster of mirror.all(Kind.cluster))
        if (cluster.spec.topology) await reconcileTopology(cluster);
      await until(() => unfinished(mirror).length === 0, QUIET);
    },
    // Deleting a cluster would cost as much as building it.
    async close() {
      over.abort();
      await standIns;
      for (const cluster of mirror.all(Kind.cluster))
        await api.write({ verb: 'patch', ref: refTo(cluster), patch: { spec: { paused: true } } });
    },
  };

  try {
    for (const object of await inventoryOf(files)) await api.write({ verb: 'create', object });
    for (const object of objects) {
      const [refusal] = await writeAll([object], start.flux ? flux : kubectl, site);
      if (refusal) throw new Error(refusal);
      // A Cluster's variables get their defaults only from a class that has been reconciled.
      if (object.kind === 'ClusterClass') await classesAreSeen();
    }
    await until(() => mirror.all(Kind.machine).length > 0 && unfinished(mirror).length === 0, QUIET);
    if (unfinished(mirror).length > 0) throw new Error(`${namespace} was never ready: ${unfinished(mirror)}`);
    return site;
  } catch (error) {
    await site.close();
    throw error;
  }
}

/** The namespace, and the objects of the hardware CSV. */
async function inventoryOf(files: Files): Promise<KubeObject[]> {
  const objects = await worldObjects({ files: inputFiles(files) });
  return objects.filter(({ apiVersion }) => !apiVersion.includes('cluster.x-k8s.io/'));
}
