import { bmcView } from '../../api/tinkerbell.js';
import { Kind, TinkerbellKind } from '../../kube/kinds.js';
import { type KubeObject, type ObjectRef, refTo, typeKey } from '../../kube/objects.js';
import type { Document } from '../../model/desired.js';
import { addressOf, hostId } from '../../model/host.js';
import type { PlanContext } from '../../planner/context.js';
import type { HostChange, Unwritten } from '../../planner/hardware/host-change.js';
import { documentFor, documentsOf } from '../../planner/scope.js';
import { REDACTED } from '../../secrets/placeholders.js';
import { isDefined, unique } from '../../support/collections.js';
import { diffFields, isWithin } from '../../support/fields.js';
import { objectAt } from '../../support/json.js';
import { compareDocument } from './document-writes.js';
import { tinkerbell } from './inventory.js';

/** A host's objects as the YAML files have them, or else as they are live. */
interface DescribedHost {
  id: string;
  hardware: KubeObject;
  bmc?: KubeObject;
  documents: { hardware?: Document; bmc?: Document; secret?: Document };
}

const BOOT_FIELDS = ['spec.interfaces', 'spec.disks'];

/** The hosts for which the files hold a Hardware, its BMC or that BMC's Secret. */
function describedHosts(context: PlanContext): DescribedHost[] {
  const { fleet } = context;
  if (documentsOf(context, TinkerbellKind.hardware, TinkerbellKind.bmc, Kind.secret).length === 0) return [];
  const inFiles = documentsOf(context, TinkerbellKind.hardware).map(({ object }) => object);
  const at = (ref?: ObjectRef) => documentFor(context, ref);
  const liveOnly = fleet.objects.ofType(TinkerbellKind.hardware).filter((object) => !at(refTo(object)));
  return [...inFiles, ...liveOnly].flatMap((hardware) => {
    const bmcRef = tinkerbell.bmcRefOf(hardware);
    const bmc = at(bmcRef)?.object ?? fleet.objects.get(bmcRef);
    const secretRef = bmc && tinkerbell.readBmc(bmc).credentials;
    const found = { hardware: at(refTo(hardware)), bmc: at(bmcRef), secret: at(secretRef) };
    const id = hostId(hardware.metadata, fleet.hardwareNamespace);
    return Object.values(found).some(isDefined) ? { id, hardware, bmc, documents: found } : [];
  });
}

export function documentsIn(context: PlanContext): Document[] {
  return describedHosts(context).flatMap((host) => Object.values(host.documents).filter(isDefined));
}

export function compareDocuments(context: PlanContext, selectorKeys: ReadonlySet<string>): HostChange[] {
  return describedHosts(context).flatMap((host) => {
    const { id, documents } = host;
    const location = (documents.hardware ?? documents.bmc ?? documents.secret)?.locate();
    if (!location) return [];
    const live = context.fleet.hosts.get(id);
    const isUnseen = (document: Document) => cannotBeCompared(context, document, live !== undefined);
    const [secret, bmc, hardware] = [documents.secret, documents.bmc, documents.hardware].map((document) =>
      document && !isUnseen(document) ? compareDocument(context, document, selectorKeys) : undefined,
    );
    const parts = [secret, bmc, hardware].filter(isDefined);
    const isUnknown = [documents.secret, documents.bmc].filter(isDefined).some(isUnseen);
    const edited = hardware?.write?.before ? diffFields(hardware.write.before, hardware.write.after) : [];
    return {
      id,
      inventory: tinkerbell,
      location,
      live,
      labels: hardware?.labels ?? live?.labels ?? {},
      addresses: [
        ...tinkerbell.addressesOf(host.hardware),
        ...addressOf('BMC', host.bmc && bmcView.read(host.bmc).address),
      ],
      hasBmc: tinkerbell.bmcRefOf(host.hardware) !== undefined,
      writes: parts.flatMap(({ write }) => write ?? []),
      bootFields: unique(edited.flatMap(({ path }) => BOOT_FIELDS.filter((field) => isWithin(path, field)))),
      credentials: isUnknown ? 'unknown' : secret?.write?.before ? 'changed' : undefined,
      touchesBmc: (secret?.write ?? bmc?.write) !== undefined,
      unwritten: [
        ...parts.flatMap(({ unwritten }) => unwritten),
        ...(hardware?.write ? missingBmc(context, host) : []),
      ],
    };
  });
}

function cannotBeCompared({ fleet, snapshot }: PlanContext, { object }: Document, isHostLive: boolean) {
  // What cannot be read is taken to exist if its host does. Apply refuses to create an object that exists.
  if (snapshot.unreadable.includes(typeKey(refTo(object)))) return isHostLive;
  // A saved snapshot keeps nothing of a Secret's data.
  return Object.values(objectAt(fleet.objects.get(refTo(object)), 'data') ?? {}).includes(REDACTED);
}

function missingBmc({ snapshot }: PlanContext, { hardware, bmc }: DescribedHost): Unwritten[] {
  if (bmc || !tinkerbell.bmcRefOf(hardware) || snapshot.unreadable.includes(typeKey(TinkerbellKind.bmc)))
    return [];
  const message =
    'the BMC that spec.bmcRef names is neither in the files nor among the current objects, and the host cannot be powered on without it. Add its document';
  return [{ severity: 'warning', message }];
}
