import { referenceAt } from '../api/versions.js';
import { bmcObjects } from '../hosts/tinkerbell/row-objects.js';
import { EKSA_NAMESPACE, EksaKind, Kind, KubeadmKind, TinkerbellKind } from '../kube/kinds.js';
import {
  hasCondition,
  isType,
  type KubeObject,
  keyOf,
  type ObjectRef,
  objectKey,
  type ResourceType,
  refTo,
  typeKey,
} from '../kube/objects.js';
import { MIRROR_LOGIN } from '../managers/eks-anywhere/objects.js';
import type { Desired } from '../model/desired.js';
import { hardwareNamespaceOf } from '../model/fleet.js';
import { credentialsRefOf } from '../model/host.js';
import { Objects } from '../model/objects.js';
import { objectsNamedIn, referencesOf } from '../model/references.js';
import { isDefined, unique, uniqueBy } from '../support/collections.js';
import type { Lister } from './lister.js';

const DEFINITIONS = [
  Kind.cluster,
  KubeadmKind.controlPlane,
  Kind.machineDeployment,
  Kind.machineSet,
  Kind.machinePool,
  Kind.clusterClass,
  KubeadmKind.controlPlaneTemplate,
  KubeadmKind.bootstrapTemplate,
  { group: Kind.cluster.group, kind: 'MachineHealthCheck' },
  TinkerbellKind.cluster,
  TinkerbellKind.machineTemplate,
  ...Object.values(EksaKind),
];

/**
 * For the kinds that grow with the hosts, which cost the server five times as much from etcd. Their controllers
 * read them from a cache too, and apply reads again, at its latest, whatever it relies on.
 */
const CACHED = { fromCache: true };

/** Helm's records and Cluster API's keys are most of a namespace's Secrets by weight, and never a BMC's. */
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
  const [machines] = await Promise.all([list(Kind.machine), list(TinkerbellKind.machine)]);
  const infrastructure = machines.map((machine) => referenceAt(machine, 'spec.infrastructureRef'));
  await Promise.all(clusterApiKinds(infrastructure).map(list));
}

export async function listHosts(lister: Lister, desired: Desired): Promise<void> {
  await Promise.all([
    lister.list(TinkerbellKind.hardware, CACHED),
    listSecrets(lister, desired),
    lister.list(TinkerbellKind.bmcJob, {}, (job) => hasCondition(job, 'Failed', 'True')),
  ]);
}

function isClusterApi(type: ResourceType | undefined): type is ResourceType {
  return type?.group.endsWith('cluster.x-k8s.io') === true;
}

function clusterApiKinds(types: (ResourceType | undefined)[]): ResourceType[] {
  return uniqueBy(types.filter(isClusterApi), typeKey);
}

/** Each infrastructure provider brings kinds of its own, and only references tell which. */
function kindsReferredTo(object: KubeObject): ResourceType[] {
  return isClusterApi(refTo(object)) ? [...referencesOf(object), ...objectsNamedIn(object)] : [];
}

/** Keeps only the Secrets of BMCs and of the registry mirror, and those in the user's files. */
async function listSecrets(lister: Lister, { documents, hosts = [] }: Desired): Promise<void> {
  const bmcs = await lister.list(TinkerbellKind.bmc, CACHED);
  const wanted: ObjectRef[] = [
    ...((await lister.list(EksaKind.cluster)).length > 0 ? [MIRROR_LOGIN] : []),
    ...bmcs.map(credentialsRefOf).filter(isDefined),
    ...documents.filter(({ object }) => isType(object, Kind.secret)).map(({ object }) => refTo(object)),
  ];
  const keys = new Set(wanted.map(objectKey));
  // An interrupted run may have left a row's Secret without its BMC.
  const ofRows = new Set(
    hosts.map((row) => bmcObjects(row, EKSA_NAMESPACE).secret?.metadata.name).filter(isDefined),
  );
  const namespaces = wanted.map(({ namespace }) => namespace);
  if (ofRows.size > 0 && bmcs.length === 0) namespaces.push(hardwareNamespaceOf(await placesOfHosts(lister)));

  const isWanted = (secret: KubeObject) => ofRows.has(secret.metadata.name) || keys.has(keyOf(secret));
  await Promise.all(
    unique(namespaces).map((namespace) =>
      lister.list(Kind.secret, { namespace, fieldSelector: NOT_CREDENTIALS }, isWanted),
    ),
  );
}

async function placesOfHosts(lister: Lister): Promise<Objects> {
  const lists = [EksaKind.cluster, TinkerbellKind.hardware, Kind.cluster].map((type) => lister.list(type));
  return new Objects((await Promise.all(lists)).flat());
}
