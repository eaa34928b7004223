import { PROFILES } from '../control-planes/registry.js';
import type { Inputs } from '../inputs/inputs.js';
import { type KubeReader, unlessForbidden } from '../kube/api.js';
import { clusterIdentity } from '../kube/identity.js';
import { Kind } from '../kube/kinds.js';
import { keyOf, refTo, typeKey } from '../kube/objects.js';
import { Objects } from '../model/objects.js';
import type { Snapshot } from '../model/snapshot.js';
import { secretsOf } from '../secrets/key.js';
import { sortedBy, unique } from '../support/collections.js';
import { RefitError } from '../support/errors.js';
import { listOf } from '../support/words.js';
import { listDefinitions, listHosts, listMachines } from './fleet-lists.js';
import { readKeyCrds } from './key.js';
import { Lister } from './lister.js';
import { observeProviders } from './providers.js';
import { observeSchemas } from './schemas.js';
import { observeStack } from './stack.js';
import { observeWorkloads } from './workload.js';

/** Without these a rollout would seem to touch no machine, so no plan is better than one made blind. */
const ESSENTIAL = [
  Kind.cluster,
  ...PROFILES.map(({ kind }) => kind),
  Kind.machineDeployment,
  Kind.machineSet,
  Kind.machine,
];

export interface ObserveOptions {
  /** Also read what upgrading the Cluster API providers depends on. */
  providers?: boolean;
}

/** Reads by kind, so the number of requests does not grow with the number of hosts. */
export async function observeCluster(
  api: KubeReader,
  inputs?: Inputs,
  { providers = inputs === undefined }: ObserveOptions = {},
): Promise<Snapshot> {
  const lister = new Lister(api);
  const desired = inputs?.desired ?? { documents: [] };
  // The long lists are asked for first, so that all else is done while the server works on them.
  const longLists = Promise.all([listHosts(lister, desired), listMachines(lister)]);
  const definitions = listDefinitions(lister, desired);
  const [, workloads, schemas, identity, keyCrds, stack, installed] = await Promise.all([
    longLists,
    definitions.then((found) => observeWorkloads(api, found, lister.vault, inputs?.desired)),
    definitions.then((found) =>
      observeSchemas(api, (inputs ? desired.documents.map(({ object }) => object) : found).map(refTo)),
    ),
    unlessForbidden(clusterIdentity(api), () => {
      lister.unreadable.add(typeKey(Kind.namespace));
      return undefined;
    }),
    readKeyCrds(api),
    observeStack(api, inputs?.secrets),
    providers ? observeProviders(api) : { objects: [], unreadable: [] },
  ]);
  const forbidden = ESSENTIAL.map(typeKey).filter((type) => lister.unreadable.has(type));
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
    objects: sortedBy([...objects.all, ...stack.objects, ...installed.objects], keyOf),
    unreadable: unique([...lister.unreadable, ...stack.unreadable, ...installed.unreadable]).sort(),
    ...secretsOf(lister.vault, [...keyCrds, ...objects.all]),
    secretDifferences: {},
    workloads,
    helmReleases: stack.helmReleases,
    schemas,
  };
}
