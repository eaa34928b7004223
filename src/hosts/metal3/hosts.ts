// What a BareMetalHost says of itself. The provider's rules are in `baremetal/metal3machine_manager.go` of
// `cluster-api-provider-metal3`, and the operator's in `host_state_machine.go` of `baremetal-operator`.
import { Kind } from '../../kube/kinds.js';
import { Metal3Name } from '../../kube/names.js';
import { conditionOf, type KubeObject, type ObjectRef, refOf, splitApiVersion } from '../../kube/objects.js';
import type { Availability, Bmc, Standing } from '../../model/host.js';
import { annotationOf } from '../../model/marks.js';
import type { Server } from '../inventory.js';
import { DEFAULT_ROOT_DISK } from './root-disk.js';
import { hostView } from './views.js';

const BMC_ERRORS = ['registration error', 'provisioned registration error', 'power management error'];
const WITHHOLDING = [Metal3Name.paused, Metal3Name.unhealthy, Metal3Name.newerUnhealthy];
/** The operator takes a free host from these states to `available` by itself. */
const PASSING_STATES = [
  undefined,
  'registering',
  'match profile',
  'inspecting',
  'preparing',
  'deprovisioning',
];

const isReady = (state: string | undefined) => state === 'available' || state === 'ready';

export const isDetached = (host: KubeObject) => annotationOf(host, Metal3Name.detached) !== undefined;

/** From provider 1.14, a host that is reserved for a group refers to its Cluster. */
export function ownerOf(host: KubeObject): ObjectRef | undefined {
  const { consumer, consumerApiVersion = '', consumerKind: kind = '', ...named } = hostView.read(host);
  const isReserved = kind === Kind.cluster.kind && host.metadata.labels?.[Metal3Name.reuse] !== undefined;
  if (!consumer || isReserved) return undefined;
  const { consumerNamespace = host.metadata.namespace, consumerName = '' } = named;
  return refOf({ group: splitApiVersion(consumerApiVersion).group, kind }, consumerNamespace, consumerName);
}

export function standingOf(host: KubeObject): Standing {
  const { namespace = 'default', labels = {} } = host.metadata;
  return {
    namespace,
    reservedFor: labels[Metal3Name.reuse],
    availability: availabilityOf(host),
    isInstalledByOthers: isInstalledByOthers(host),
  };
}

function isInstalledByOthers(host: KubeObject): boolean {
  const { state, isExternal, image, customDeploy } = hostView.read(host);
  return !ownerOf(host) && Boolean(isExternal || ((image || customDeploy) && !isReady(state)));
}

/** See `chooseHost`. It does not look at the `detached` annotation. */
function availabilityOf(host: KubeObject): Availability {
  const { state, error, isExternal, image, customDeploy } = hostView.read(host);
  const { deletionTimestamp, uid } = host.metadata;
  if (deletionTimestamp || isExternal || WITHHOLDING.some((name) => annotationOf(host, name) !== undefined))
    return 'withheld';
  if (error) return 'faulty';
  // A host in use is judged as it will be once it is released.
  if (isReady(state) || ownerOf(host)) return 'available';
  // Somebody else has installed it, or it has no BMC.
  if (image || customDeploy || !PASSING_STATES.includes(state)) return 'withheld';
  // A host in a file has no status, and is taken to become available.
  return state === undefined && uid === undefined ? 'available' : 'preparing';
}

export function readBmc(object: KubeObject): Bmc {
  const { bmcAddress: address, credentials: secret, state, errorType = '' } = hostView.read(object);
  const { status, reason } = conditionOf(object, 'Manageable') ?? {};
  const isDead = BMC_ERRORS.includes(errorType) || (status === 'False' && reason === 'PowerFailure');
  const isUntried = state === undefined || state === 'registering';
  const answer = isUntried ? 'unchecked' : 'reachable';
  // The operator tries no BMC of these, so waiting for an answer would never end.
  const isExempt = !address || isDetached(object) || annotationOf(object, Metal3Name.paused) !== undefined;
  const credentials =
    secret === undefined ? undefined : refOf(Kind.secret, object.metadata.namespace, secret);
  const otherwise = isExempt && isUntried ? 'exempt' : answer;
  return { object, address, credentials, isDead, contact: isDead ? 'unreachable' : otherwise };
}

/** A host that boots from virtual media needs no MAC, and is then known by its BMC. */
export function serverOf(host: KubeObject): Server {
  const { mac, bmcAddress, rootDevice = {} } = hostView.read(host);
  const hints = Object.entries(rootDevice)
    .map(([hint, value]) => (hint === 'deviceName' ? `${value}` : `${hint}=${value}`))
    .sort();
  const disks = [hints.join(',') || DEFAULT_ROOT_DISK];
  return mac ? { macs: [mac.toLowerCase()], disks } : { macs: [], disks, bmc: bmcAddress };
}

/** The provider lets a Machine go only once the operator has made its host available again. */
export function whyNotReleasable(
  host: KubeObject,
  infrastructure: KubeObject | undefined,
): string | undefined {
  const owner = ownerOf(host);
  if (infrastructure && owner?.name !== infrastructure.metadata.name) {
    const holder = owner ? `${owner.kind} ${owner.name}` : 'nothing';
    return `${infrastructure.kind} ${infrastructure.metadata.name} names it, but its consumerRef names ${holder}. Find out which machine runs on it`;
  }
  const mark = [Metal3Name.paused, Metal3Name.detached].find(
    (name) => annotationOf(host, name) !== undefined,
  );
  return mark && `it is annotated ${mark}, so its Machine would be deleting for ever. Remove the annotation`;
}
