import { clusterView } from '../api/cluster-api.js';
import { profileOf } from '../control-planes/registry.js';
import type { Inputs } from '../inputs/inputs.js';
import { type KubeReader, unlessForbidden } from '../kube/api.js';
import { clusterIdentity } from '../kube/identity.js';
import { Kind } from '../kube/kinds.js';
import { type KubeObject, keyOf, refTo, typeKey } from '../kube/objects.js';
import { clusterKey } from '../model/cluster.js';
import { readFleet } from '../model/fleet.js';
import { membersNamed } from '../model/host-names.js';
import { Objects } from '../model/objects.js';
import { PLANS_CONFIG_MAP } from '../model/plan-marks.js';
import type { Snapshot } from '../model/snapshot.js';
import { KEY_CRDS, secretsOf } from '../secrets/key.js';
import { sortedBy, unique } from '../support/collections.js';
import { RefitError } from '../support/errors.js';
import { listOf } from '../support/words.js';
import { listDefinitions, listHosts, listMachines } from './fleet-lists.js';
import { observeHostTimes } from './history.js';
import { Lister } from './lister.js';
import { withoutNoise } from './noise.js';
import { observeProviders } from './providers.js';
import { observeSchemas } from './schemas.js';
import { observeStack } from './stack.js';
import { observeWorkloads } from './workload.js';

/** If these or the control planes in use cannot be listed, a rollout would seem to touch no machine, so planning fails. */
const ESSENTIAL = [Kind.cluster, Kind.machineDeployment, Kind.machineSet, Kind.machine];

/**
 * Lists by kind, so the number of requests does not grow with the number of hosts. With `providers`, it also reads
 * what an upgrade of the Cluster API providers depends on. With `replace`, it also reads the workload clusters of those hosts.
 */
export async function observeCluster(
  api: KubeReader,
  inputs?: Inputs,
  {
    providers = inputs === undefined,
    replace = [],
  }: { providers?: boolean; replace?: readonly string[] } = {},
): Promise<Snapshot> {
  const lister = new Lister(api);
  const desired = inputs?.desired ?? { documents: [] };
  // Request the long lists first, so that the rest is done while the server works on them.
  const longLists = Promise.all([listHosts(lister, desired), listMachines(lister)]);
  const definitions = listDefinitions(lister, desired);
  const clustersToRebuild = async () => {
    if (replace.length === 0) return [];
    await longLists;
    const fleet = readFleet(lister.objects);
    return replace.flatMap((name) => membersNamed(name, fleet)).map(({ cluster }) => clusterKey(cluster));
  };
  const [, workloads, schemas, identity, keyCrds, stack, installed, plans, hostTimes] = await Promise.all([
    longLists,
    definitions.then(async (found) =>
      observeWorkloads(api, found, lister.vault, inputs?.desired, await clustersToRebuild()),
    ),
    definitions.then((found) =>
      observeSchemas(api, (inputs ? desired.documents.map(({ object }) => object) : found).map(refTo)),
    ),
    lister.unreadable.unlessForbidden(typeKey(Kind.namespace), clusterIdentity(api)),
    readKeyCrds(api),
    observeStack(api, inputs?.secrets),
    providers ? observeProviders(api) : { objects: [], unreadable: [] },
    unlessForbidden(api.get(PLANS_CONFIG_MAP), () => undefined),
    observeHostTimes(api),
  ]);
  const profiles = (await lister.list(Kind.cluster)).flatMap(
    (cluster) => profileOf(clusterView.readField(cluster, 'controlPlane')) ?? [],
  );
  if (!providers && profiles.some(({ needsRelease }) => needsRelease)) await lister.list(Kind.provider);
  const forbidden = unique([...ESSENTIAL, ...profiles.map(({ kind }) => kind)].map(typeKey)).filter((type) =>
    lister.unreadable.has(type),
  );
  if (forbidden.length > 0) {
    const message = `you may not list ${listOf(forbidden)}. refit needs to list them in all namespaces.`;
    throw new RefitError('request-failed', message);
  }

  const objects = new Objects(lister.objects);
  return {
    kind: 'RefitSnapshot',
    formatVersion: 1,
    identity,
    assumed: false,
    objects: sortedBy(
      [...objects.all, ...stack.objects, ...installed.objects, ...(plans ? [withoutNoise(plans)] : [])],
      keyOf,
    ),
    unreadable: unique([...lister.unreadable, ...stack.unreadable, ...installed.unreadable]).sort(),
    ...secretsOf(lister.vault, [...keyCrds, ...objects.all]),
    secretDifferences: {},
    workloads,
    helmReleases: stack.helmReleases,
    schemas,
    ...(hostTimes && { hostTimes }),
  };
}

/** The CRDs whose uid can be the key, without their schemas. */
async function readKeyCrds(api: KubeReader): Promise<KubeObject[]> {
  const read = (name: string) =>
    api.list(Kind.crd, { fieldSelector: `metadata.name=${name}`, metadataOnly: true });
  return (await Promise.all(KEY_CRDS.map((name) => unlessForbidden(read(name), () => [])))).flat();
}
