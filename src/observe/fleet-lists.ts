import { machineView } from '../api/cluster-api.js';
import { isComparedConfig } from '../control-planes/registry.js';
import { INVENTORIES, namespaceOfHosts } from '../hosts/registry.js';
import { Kind } from '../kube/kinds.js';
import {
  isType,
  type KubeObject,
  keyOf,
  type ObjectRef,
  objectKey,
  type ResourceType,
  refTo,
  typeKey,
} from '../kube/objects.js';
import { SOURCE_APIS } from '../managers/registry.js';
import type { Desired } from '../model/desired.js';
import { hardwareNamespaceOf } from '../model/fleet.js';
import { Objects } from '../model/objects.js';
import { objectsNamedIn, referencesOf } from '../model/references.js';
import { UPSTREAMS } from '../model/upstreams.js';
import { unique, uniqueBy } from '../support/collections.js';
import { CACHED, type Lister } from './lister.js';

const DEFINITIONS = [
  Kind.cluster,
  Kind.machineDeployment,
  Kind.machineSet,
  Kind.machinePool,
  Kind.clusterClass,
  Kind.extension,
  { group: Kind.cluster.group, kind: 'MachineHealthCheck' },
  ...UPSTREAMS.flatMap(({ definitions = [] }) => definitions),
];

/** Leaves out helm's records and Cluster API's keys, which are large and never a BMC's credentials. */
const NOT_CREDENTIALS = 'type!=helm.sh/release.v1,type!=cluster.x-k8s.io/secret';

/** The clusters, their groups, and the classes, configs and templates that those are made from. */
export async function listDefinitions(lister: Lister, { documents }: Desired): Promise<KubeObject[]> {
  const listAll = async (types: (ResourceType | undefined)[]) =>
    (await Promise.all(clusterApiKinds(types).map((type) => lister.list(type)))).flat();
  const withReferred = async (objects: KubeObject[]) => [
    ...objects,
    ...(await listAll(objects.flatMap(kindsReferredTo))),
  ];
  const inFiles = documents.flatMap(({ object }) => [refTo(object), ...kindsReferredTo(object)]);
  const lists = DEFINITIONS.map((type) => lister.list(type).then(withReferred));
  return (await Promise.all([...lists, listAll(inFiles)])).flat();
}

export async function listMachines(lister: Lister): Promise<void> {
  const list = (type: ResourceType) => lister.list(type, CACHED);
  const [machines] = await Promise.all([
    list(Kind.machine),
    ...INVENTORIES.map(({ machineKind }) => list(machineKind)),
  ]);
  const infrastructure = machines.map((machine) => machineView.readField(machine, 'infrastructure'));
  const configs = machines
    .map((machine) => machineView.readField(machine, 'config'))
    .filter(isComparedConfig);
  await Promise.all(clusterApiKinds([...infrastructure, ...configs]).map(list));
}

export async function listHosts(lister: Lister, desired: Desired): Promise<void> {
  await Promise.all([
    ...INVENTORIES.map(({ hostKind }) => lister.list(hostKind, CACHED)),
    listSecrets(lister, desired),
    ...INVENTORIES.flatMap(({ extraLists = [] }) => extraLists).map(({ type, isWanted }) =>
      lister.list(type, {}, isWanted),
    ),
  ]);
}

function isClusterApi(type: ResourceType | undefined): type is ResourceType {
  return type?.group.endsWith('cluster.x-k8s.io') === true;
}

function clusterApiKinds(types: (ResourceType | undefined)[]): ResourceType[] {
  return uniqueBy(types.filter(isClusterApi), typeKey);
}

/** Each infrastructure provider has kinds of its own, which can be discovered only from references. */
function kindsReferredTo(object: KubeObject): ResourceType[] {
  return isClusterApi(refTo(object)) ? [...referencesOf(object), ...objectsNamedIn(object)] : [];
}

/** Keeps only the Secrets of BMCs and of managers, and those in the user's files. */
async function listSecrets(lister: Lister, { documents, hosts = [] }: Desired): Promise<void> {
  const ofInventories = INVENTORIES.map(async ({ bmcKind, readBmc }) =>
    (await lister.list(bmcKind, CACHED)).map(readBmc),
  );
  const bmcs = (await Promise.all(ofInventories)).flat();
  const ofManagers = SOURCE_APIS.map(async ({ kind, secrets }) =>
    (await lister.list(kind)).length > 0 ? secrets : [],
  );
  const wanted: ObjectRef[] = [
    ...(await Promise.all(ofManagers)).flat(),
    ...bmcs.flatMap(({ credentials }) => credentials ?? []),
    ...documents.filter(({ object }) => isType(object, Kind.secret)).map(({ object }) => refTo(object)),
  ];
  const keys = new Set(wanted.map(objectKey));
  // An interrupted run may have left a row's Secret without its BMC.
  const ofRows = new Set(
    hosts.flatMap((row) =>
      INVENTORIES.flatMap(({ objectsOfRow }) => objectsOfRow(row, ''))
        .filter((object) => isType(object, Kind.secret))
        .map(({ metadata }) => metadata.name),
    ),
  );
  const namespaces = wanted.map(({ namespace }) => namespace);
  if (ofRows.size > 0)
    namespaces.push(namespaceOfHosts(documents) ?? hardwareNamespaceOf(await placesOfHosts(lister)));

  const isWanted = (secret: KubeObject) => ofRows.has(secret.metadata.name) || keys.has(keyOf(secret));
  await Promise.all(
    unique(namespaces).map((namespace) =>
      lister.list(Kind.secret, { ...CACHED, namespace, fieldSelector: NOT_CREDENTIALS }, isWanted),
    ),
  );
}

async function placesOfHosts(lister: Lister): Promise<Objects> {
  const types = [
    ...SOURCE_APIS.map(({ kind }) => kind),
    ...INVENTORIES.map(({ hostKind }) => hostKind),
    Kind.cluster,
  ];
  return new Objects((await Promise.all(types.map((type) => lister.list(type)))).flat());
}
