// What may be written to a BareMetalHost. No hold or brake covers such a write, and nothing drains the node first.
import { Metal3Kind } from '../../kube/kinds.js';
import { Metal3Name } from '../../kube/names.js';
import type { KubeObject } from '../../kube/objects.js';
import type { Fleet } from '../../model/fleet.js';
import { annotationOf } from '../../model/marks.js';
import type { DocumentRules } from '../../planner/hardware/document-writes.js';
import type { Unwritten } from '../../planner/hardware/host-change.js';
import { sameJson, textAt } from '../../support/json.js';
import { isDetached, ownerOf } from './hosts.js';
import { hostView, machineView } from './views.js';

/** A new image on a host, even a free one, installs it at once. */
const INSTALLATION = ['spec.consumerRef', 'spec.image', 'spec.customDeploy'];
const OF_A_CLAIM = ['spec.userData', 'spec.metaData', 'spec.networkData'];

/** The value by which refit knows its own fence from a health check's verdict. */
export const FENCE = 'refit';

const refusal = (message: string): Unwritten => ({ severity: 'error', message });

export const hostRules: DocumentRules = {
  bootFields: ['spec.rootDeviceHints', 'spec.raid', 'spec.firmware', 'spec.bootMode'],
  defaults: { 'spec.automatedCleaningMode': 'metadata' },
  discovered: ['spec.architecture'],
  fenceMarks: (live) => (annotationOf(live, Metal3Name.unhealthy) === FENCE ? [Metal3Name.unhealthy] : []),

  providersFields(live, fleet) {
    const machine = fleet.objects.get(ownerOf(live));
    const hasMode = machine !== undefined && machineView.readField(machine, 'cleaning') !== undefined;
    return [
      ...INSTALLATION,
      ...(ownerOf(live) ? OF_A_CLAIM : []),
      ...(hasMode ? ['spec.automatedCleaningMode'] : []),
    ];
  },
  // The provider turns a host on when it claims it, and off when it lets it go.
  whileInUse: { 'spec.online': true },

  refusals: (next, live, fleet) => [
    ...(live ? refusedEdits(next, live) : refusedCreation(next, fleet)),
    ...refusedRootDisk(next, live),
  ],

  /** The operator builds a free host's volumes at once. See `actionPreparing` in `baremetalhost_controller.go`. */
  wipes(next, live) {
    const raid = hostView.readField(next, 'raid');
    return raid !== undefined && !ownerOf(next) && !sameJson(raid, live && hostView.readField(live, 'raid'));
  },
};

function refusedCreation(host: KubeObject, { objects }: Fleet): Unwritten[] {
  const { consumer, image, customDeploy } = hostView.read(host);
  if (consumer || image || customDeploy) {
    const message =
      'the new BareMetalHost has a consumerRef, an image or a customDeploy, so it would be installed at once, outside any group. Take that out';
    return [refusal(message)];
  }
  const path = `${host.metadata.namespace}/${host.metadata.name}`;
  const isHeld = objects
    .ofType(Metal3Kind.machine)
    .some((each) => annotationOf(each, Metal3Name.host) === path);
  const message =
    'a Metal3Machine still names the BareMetalHost, and would install it again at once. Delete that Machine first';
  return isHeld ? [refusal(message)] : [];
}

/** See `validateRootDeviceHints` in the operator's `baremetalhost_validation.go`. */
function refusedRootDisk(next: KubeObject, live: KubeObject | undefined): Unwritten[] {
  const diskOf = (host: KubeObject) => textAt(host, 'spec.rootDeviceHints.deviceName');
  const disk = diskOf(next);
  if (!disk || disk === (live && diskOf(live)) || /^\/dev\/(disk\/by-path\/)?[^/]*$/.test(disk)) return [];
  const message = `the root disk is ${disk}, but Metal3 takes only a name directly under /dev or /dev/disk/by-path. Use one of those, or a BareMetalHost document with a wwn or serialNumber hint`;
  return [refusal(message)];
}

/** The first three mirror `validateChanges` in the operator's `baremetalhost_validation.go`. */
function refusedEdits(next: KubeObject, live: KubeObject): Unwritten[] {
  const [old, wanted] = [hostView.read(live), hostView.read(next)];
  // The webhook goes by the status, so an annotation in the same write comes too late.
  const mayMove = old.state === 'registering' || isDetached(live);
  const added = Object.keys(next.metadata.annotations ?? {}).filter(
    (key) => annotationOf(live, key) === undefined,
  );
  return [
    old.mac &&
      old.mac.toLowerCase() !== wanted.mac?.toLowerCase() &&
      'the boot MAC changes, which Metal3 refuses. For another server, remove the host and add it under a new name',
    old.bmcAddress &&
      old.bmcAddress !== wanted.bmcAddress &&
      !mayMove &&
      `the BMC's address changes, which Metal3 refuses once a host is registered. First annotate the host with ${Metal3Name.detached}`,
    old.isExternal !== wanted.isExternal &&
      (old.isExternal || ownerOf(live)) &&
      'externallyProvisioned changes, which Metal3 allows only on an available host, and never back',
    ownerOf(live) &&
      added.some((key) => key.startsWith('reboot.metal3.io')) &&
      'the document adds a reboot annotation, which would restart a node that nothing has drained. Take it out',
  ].flatMap((message) => (message ? refusal(message) : []));
}
