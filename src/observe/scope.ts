import { clusterView, machineView } from '../api/cluster-api.js';
import { groupViewOf, profileOf } from '../control-planes/registry.js';
import { INVENTORIES, inventoryOf, inventoryOfSelector } from '../hosts/registry.js';
import type { KubeReader } from '../kube/api.js';
import { Kind } from '../kube/kinds.js';
import { formatSelector } from '../kube/label-selector.js';
import { Label } from '../kube/names.js';
import {
  isType,
  type KubeObject,
  keyOf,
  type ObjectRef,
  objectKey,
  type ResourceType,
  refOf,
  refTo,
  typeKey,
} from '../kube/objects.js';
import { configsOf } from '../managers/registry.js';
import type { ClusterId } from '../model/cluster.js';
import { type Fleet, MEMBER_KINDS, readFleet } from '../model/fleet.js';
import { Objects } from '../model/objects.js';
import type { HostSelector } from '../model/selector.js';
import { groupBy, isDefined, unique, uniqueBy } from '../support/collections.js';
import { perObject } from '../support/memoized.js';

/** The part of a fleet that apply reads, so that the cost of a read depends on the plan and not on the fleet. */
export interface Scope {
  hardwareNamespace: string;
  clusters?: readonly ClusterId[];
  /** A cluster's source among these comes with its configs. */
  objects?: readonly ObjectRef[];
  /** The free hosts that these could claim. */
  selectors?: readonly HostSelector[];
  /** These hosts with their BMCs. */
  hosts?: readonly ObjectRef[];
  allBmcs?: boolean;
  /** The last reading, if it has the same `hardwareNamespace`. */
  earlier?: Fleet;
}

/** Past this many objects of a kind, one list is cheaper than a read of each. */
const MOST_SINGLE_READS = 12;
const NAMES_PER_SELECTOR = 50;

/** Many times faster than `flat`, and every Machine comes through here on every turn. */
const joined = (lists: KubeObject[][]) => ([] as KubeObject[]).concat(...lists);

const infrastructureOf = perObject((member: KubeObject) =>
  isType(member, Kind.machine) ? machineView.readField(member, 'infrastructure') : undefined,
);

/** Reads these objects, and leaves out any that do not exist. */
export async function readObjects(api: KubeReader, refs: readonly ObjectRef[]): Promise<KubeObject[]> {
  const distinct = new Map(refs.map((ref) => [objectKey(ref), ref]));
  const batches = groupBy(distinct.values(), (ref) => `${typeKey(ref)}/${ref.version}/${ref.namespace}`);
  const found = await Promise.all(
    [...batches.values()].map(async (batch) => {
      const [first] = batch;
      if (!first || batch.length <= MOST_SINGLE_READS) return Promise.all(batch.map((ref) => api.get(ref)));
      const { group, kind, version, namespace } = first;
      const listed = await api.list({ group, kind, version }, { namespace });
      return listed.filter((object) => distinct.has(keyOf(object)));
    }),
  );
  return found.flat().filter(isDefined);
}

/** The result is not redacted, so it must not be stored or shown. */
export async function readScope(api: KubeReader, scope: Scope): Promise<Fleet> {
  const { hardwareNamespace, clusters = [], objects = [], selectors = [], hosts = [] } = scope;
  const found = await Promise.all([
    readClusters(api, clusters),
    readWithConfigs(api, objects),
    readHosts(api, hosts),
    ...(scope.allBmcs
      ? INVENTORIES.map(({ bmcKind }) => api.list(bmcKind, { namespace: hardwareNamespace }))
      : []),
  ]);
  // Spares are read last, so that a host claimed meanwhile is never counted as both free and in use.
  return readFleet(joined([...found, await readSpares(api, selectors)]), hardwareNamespace, scope.earlier);
}

async function readClusters(api: KubeReader, clusters: readonly ClusterId[]): Promise<KubeObject[]> {
  const refs = clusters.map(({ namespace, name }) => refOf(Kind.cluster, namespace, name));
  const [roots, members] = await Promise.all([
    readObjects(api, refs),
    listMembers(api, MEMBER_KINDS, clusters),
  ]);
  const controlPlaneRefs = roots.flatMap((cluster) => clusterView.readField(cluster, 'controlPlane') ?? []);
  const references = members.map(infrastructureOf).filter(isDefined);
  const machineKinds = references.filter(({ group, kind }, index) => {
    const before = references[index - 1];
    return kind !== before?.kind || group !== before.group;
  });
  const [controlPlanes, infrastructure] = await Promise.all([
    readObjects(api, controlPlaneRefs),
    listMembers(api, uniqueBy(machineKinds, typeKey), clusters),
  ]);
  const groups = [...controlPlanes, ...members.filter((member) => isType(member, Kind.machineDeployment))];
  const templates = groups
    .flatMap((group) => groupViewOf(group).readField(group, 'template') ?? [])
    .filter(inventoryOf);
  const configKinds = controlPlanes.flatMap((each) => profileOf(each)?.configKind ?? []);
  const rest = await Promise.all([readObjects(api, templates), readConfigs(api, members, configKinds)]);
  return joined([roots, members, controlPlanes, infrastructure, ...rest]);
}

/** The bootstrap configs, of these kinds, of the control planes' Machines. */
async function readConfigs(api: KubeReader, members: KubeObject[], kinds: ResourceType[]) {
  if (kinds.length === 0) return [];
  const refs = members
    .filter((each) => isType(each, Kind.machine) && Label.controlPlane in (each.metadata.labels ?? {}))
    .flatMap((machine) => machineView.readField(machine, 'config') ?? []);
  return readObjects(
    api,
    refs.filter((ref) => kinds.some(({ kind }) => kind === ref.kind)),
  );
}

async function readWithConfigs(api: KubeReader, refs: readonly ObjectRef[]): Promise<KubeObject[]> {
  const found = await readObjects(api, refs);
  const configsGiven = (known: Objects) => found.flatMap((object) => configsOf(object, known) ?? []);
  const direct = configsGiven(new Objects([]));
  const configs = await readObjects(api, direct);
  const asked = new Set(direct.map(objectKey));
  const indirect = configsGiven(new Objects(configs)).filter((ref) => !asked.has(objectKey(ref)));
  return [...found, ...configs, ...(await readObjects(api, indirect))];
}

async function listMembers(api: KubeReader, types: readonly ResourceType[], clusters: readonly ClusterId[]) {
  const lists = [...groupBy(clusters, ({ namespace }) => namespace)].flatMap(([namespace, neighbours]) => {
    const names = unique(neighbours.map(({ name }) => name));
    const chunks = groupBy(names, (name) => Math.floor(names.indexOf(name) / NAMES_PER_SELECTOR));
    return [...chunks.values()].flatMap((values) => {
      const labelSelector = formatSelector({
        matchExpressions: [{ key: Label.cluster, operator: 'In', values }],
      });
      return types.map((type) => api.list(type, { namespace, labelSelector }));
    });
  });
  return joined(await Promise.all(lists));
}

async function readHosts(api: KubeReader, refs: readonly ObjectRef[]) {
  const hardware = await readObjects(api, refs);
  const bmcs = hardware.flatMap((host) => inventoryOf(refTo(host))?.bmcRefOf(host) ?? []);
  return [
    ...hardware,
    ...(await readObjects(
      api,
      bmcs.filter((bmc) => inventoryOf(bmc)?.hostKind.kind !== bmc.kind),
    )),
  ];
}

async function readSpares(api: KubeReader, selectors: readonly HostSelector[]): Promise<KubeObject[]> {
  const lists = INVENTORIES.flatMap((inventory) => {
    const [owner] = inventory.ownerLabels;
    const terms = selectors.filter((selector) => inventoryOfSelector(selector) === inventory).flat();
    const distinct = uniqueBy(terms, (term) => `${term.namespace} ${formatSelector(term)}`);
    return (distinct.length > MOST_SINGLE_READS ? [{}] : distinct).map((term: HostSelector[number]) => {
      const labelSelector = [formatSelector(term), owner && `!${owner}`].filter(Boolean).join(',');
      return api.list(inventory.hostKind, { namespace: term.namespace, labelSelector });
    });
  });
  return joined(await Promise.all(lists));
}
