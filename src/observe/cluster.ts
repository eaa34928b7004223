import type { Inputs } from '../inputs/inputs.js';
import { type KubeReader, unlessForbidden } from '../kube/api.js';
import { clusterIdentity } from '../kube/identity.js';
import { EKSA_NAMESPACE, Kind } from '../kube/kinds.js';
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
import { pathsOf, referenceAt } from '../model/api-versions.js';
import { slotsOf } from '../model/cluster-class.js';
import type { Desired } from '../model/desired.js';
import { hardwareNamespaceOf } from '../model/fleet.js';
import { credentialsRefOf } from '../model/host.js';
import { bmcObjects } from '../model/host-objects.js';
import { Objects } from '../model/objects.js';
import { redact } from '../model/secrets.js';
import type { Snapshot } from '../model/snapshot.js';
import { isDefined, sortedBy, unique } from '../support/collections.js';
import { RefitError } from '../support/errors.js';
import { textsOf } from '../support/fields.js';
import { listOf } from '../support/words.js';
import { Lister } from './lister.js';
import { observeProviders } from './providers.js';
import { type Reveal, secretDifferences } from './secret-differences.js';
import { observeStack } from './stack.js';
import { observeWorkloads } from './workload.js';

/** Without these a rollout would seem to touch no machine, so no plan is better than one made blind. */
const ESSENTIAL = [Kind.cluster, Kind.controlPlane, Kind.machineDeployment, Kind.machineSet, Kind.machine];

const ALWAYS = [
  ...ESSENTIAL,
  Kind.machinePool,
  Kind.clusterClass,
  Kind.controlPlaneTemplate,
  Kind.bootstrapTemplate,
  { group: Kind.cluster.group, kind: 'MachineHealthCheck' },
  Kind.tinkerbellCluster,
  Kind.tinkerbellMachine,
  Kind.machineTemplate,
  Kind.hardware,
  Kind.bmc,
  ...Object.values(Kind).filter(({ group }) => group.endsWith('.eks.amazonaws.com')),
];

/** Helm's records and Cluster API's keys are most of a namespace's Secrets by weight, and never a BMC's. */
const NOT_CREDENTIALS = 'type!=helm.sh/release.v1,type!=cluster.x-k8s.io/secret';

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
  const [identity, objects, stack, installed] = await Promise.all([
    unlessForbidden(clusterIdentity(api), () => {
      lister.unreadable.add(typeKey(Kind.namespace));
      return undefined;
    }),
    listFleet(lister, inputs?.desired),
    observeStack(api, inputs?.secrets),
    providers ? observeProviders(api) : { objects: [], unreadable: [] },
  ]);
  const forbidden = ESSENTIAL.map(typeKey).filter((type) => lister.unreadable.has(type));
  if (forbidden.length > 0) {
    const message = `you may not list ${listOf(forbidden)}. refit needs to list them in all namespaces.`;
    throw new RefitError('request-failed', message);
  }

  const reveal: Reveal = (object, path) => textsOf(object).get(path);
  const current = { objects, hardwareNamespace: hardwareNamespaceOf(objects), reveal };
  return {
    kind: 'RefitSnapshot',
    formatVersion: 1,
    identity,
    assumed: false,
    objects: sortedBy([...objects.all.map(redact), ...stack.objects, ...installed.objects], keyOf),
    unreadable: unique([...lister.unreadable, ...stack.unreadable, ...installed.unreadable]).sort(),
    secretDifferences: inputs ? secretDifferences(current, inputs) : {},
    workloads: await observeWorkloads(api, objects.all, inputs?.desired),
    helmReleases: stack.helmReleases,
  };
}

async function listFleet(lister: Lister, desired: Desired = { documents: [] }): Promise<Objects> {
  const documents = desired.documents.map(({ object }) => object);
  const listAll = (types: ResourceType[]) => Promise.all(types.map((type) => lister.list(type)));
  const kindsReached = async (objects: KubeObject[]) =>
    listAll(objects.flatMap(referencesOf).filter(isClusterApi));

  await Promise.all([
    ...ALWAYS.map((type) => lister.list(type).then(kindsReached)),
    listAll(documents.map(refTo).filter(isClusterApi)),
    kindsReached(documents),
    listSecrets(lister, desired),
    lister.list(Kind.bmcJob, {}, (job) => hasCondition(job, 'Failed', 'True')),
  ]);
  return new Objects(await lister.objects());
}

function isClusterApi(type: ResourceType | undefined): type is ResourceType {
  return type?.group.endsWith('cluster.x-k8s.io') === true;
}

/** Each infrastructure provider brings kinds of its own, and only references tell which. */
function referencesOf(object: KubeObject): (ResourceType | undefined)[] {
  if (!isClusterApi(refTo(object))) return [];
  if (isType(object, Kind.clusterClass)) return slotsOf(object).map((slot) => slot.template);
  return [
    'spec.infrastructureRef',
    'spec.controlPlaneRef',
    'spec.template.spec.infrastructureRef',
    'spec.template.spec.bootstrap.configRef',
    pathsOf(object).controlPlaneTemplate,
  ].map((path) => referenceAt(object, path));
}

/** Only the Secrets of BMCs, and those in the user's files, outlive the page that they came in. */
async function listSecrets(lister: Lister, { documents, hosts = [] }: Desired): Promise<void> {
  const bmcs = await lister.list(Kind.bmc);
  const wanted: ObjectRef[] = [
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

  const isWanted = (secret: KubeObject) => keys.has(keyOf(secret)) || ofRows.has(secret.metadata.name);
  await Promise.all(
    unique(namespaces).map((namespace) =>
      lister.list(Kind.secret, { namespace, fieldSelector: NOT_CREDENTIALS }, isWanted),
    ),
  );
}

async function placesOfHosts(lister: Lister): Promise<Objects> {
  const lists = [Kind.eksaCluster, Kind.hardware, Kind.cluster].map((type) => lister.list(type));
  return new Objects((await Promise.all(lists)).flat());
}
