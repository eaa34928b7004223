import type { HostInventory } from '../../hosts/inventory.js';
import { Kind } from '../../kube/kinds.js';
import { type KubeObject, keyOf, type ObjectRef, objectKey, refTo, typeKey } from '../../kube/objects.js';
import type { Document } from '../../model/desired.js';
import { addressOf, hostId } from '../../model/host.js';
import { objectAfter } from '../../plan/servers.js';
import { REDACTED } from '../../secrets/placeholders.js';
import { isDefined, unique } from '../../support/collections.js';
import { diffFields, isWithin } from '../../support/fields.js';
import { objectAt } from '../../support/json.js';
import type { PlanContext } from '../context.js';
import { documentFor, documentsOf } from '../scope.js';
import { compareDocument, type DocumentRules } from './document-writes.js';
import type { HostChange, Unwritten } from './host-change.js';

/** A host's objects as the YAML files have them, or else as they are live. */
interface DescribedHost {
  id: string;
  object: KubeObject;
  bmc?: KubeObject;
  /** `bmc` is absent where a host holds its own BMC settings. `others` are the further Secrets that it names. */
  documents: { host?: Document; bmc?: Document; secret?: Document; others: Document[] };
}

const allOf = ({ host, bmc, secret, others }: DescribedHost['documents']) =>
  [host, bmc, secret, ...others].filter(isDefined);

/** The hosts for which the files hold the host itself, its BMC or one of its Secrets. */
function describedHosts(context: PlanContext, inventory: HostInventory): DescribedHost[] {
  const { fleet } = context;
  const { hostKind, bmcKind } = inventory;
  if (documentsOf(context, hostKind, bmcKind, Kind.secret).length === 0) return [];
  const inFiles = documentsOf(context, hostKind).map(({ object }) => object);
  const at = (ref?: ObjectRef) => documentFor(context, ref);
  const liveOnly = fleet.objects.ofType(hostKind).filter((object) => !at(refTo(object)));
  return [...inFiles, ...liveOnly].flatMap((object) => {
    const bmcRef = inventory.bmcRefOf(object);
    const bmc = at(bmcRef)?.object ?? fleet.objects.get(bmcRef);
    const documents = {
      host: at(refTo(object)),
      bmc: bmcRef && objectKey(bmcRef) === keyOf(object) ? undefined : at(bmcRef),
      secret: at(bmc && inventory.readBmc(bmc).credentials),
      others: unique((inventory.objectsNamedBy?.(object) ?? []).flatMap((ref) => at(ref) ?? [])),
    };
    const id = hostId(object.metadata, fleet.hardwareNamespace);
    return allOf(documents).length > 0 ? { id, object, bmc, documents } : [];
  });
}

/** The documents that `compareDocuments` answers for. */
export function documentsIn(context: PlanContext, inventory: HostInventory): Document[] {
  return describedHosts(context, inventory).flatMap(({ documents }) => allOf(documents));
}

/** `selectorKeys` are the label keys that some selector reads. */
export function compareDocuments(
  context: PlanContext,
  inventory: HostInventory,
  rules: DocumentRules,
  selectorKeys: ReadonlySet<string>,
): HostChange[] {
  return describedHosts(context, inventory).flatMap((described) => {
    const { id, documents } = described;
    const location = allOf(documents)[0]?.locate();
    if (!location) return [];
    const live = context.fleet.hosts.get(id);
    const isUnseen = (document: Document) => cannotBeCompared(context, document, live !== undefined);
    const compare = (document?: Document) =>
      document && !isUnseen(document)
        ? compareDocument(context, document, { inventory, rules, selectorKeys })
        : undefined;
    const [secret, bmc, host] = [documents.secret, documents.bmc, documents.host].map(compare);
    const parts = [...documents.others.map(compare), secret, bmc, host].filter(isDefined);
    const writes = parts.flatMap(({ write }) => write ?? []);
    const isUnknown = [documents.secret, documents.bmc, ...documents.others].filter(isDefined).some(isUnseen);
    const edited = host?.write?.before ? diffFields(host.write.before, host.write.after) : [];
    const object = objectAfter(live?.object, host?.write) ?? described.object;
    const { address, system } = described.bmc ? inventory.readBmc(described.bmc) : {};
    return {
      id,
      inventory,
      location,
      live,
      object,
      addresses: [...inventory.addressesOf(described.object), ...addressOf('BMC', address, system)],
      hasBmc: inventory.bmcRefOf(described.object) !== undefined,
      writes,
      recheck: rules.recheck?.(live?.bmc?.object, writes),
      bootFields: unique(
        edited.flatMap(({ path }) => rules.bootFields.filter((field) => isWithin(path, field))),
      ),
      credentials: isUnknown ? 'unknown' : secret?.write?.before ? 'changed' : undefined,
      touchesBmc: (secret?.write ?? bmc?.write) !== undefined || address !== live?.bmc?.address,
      wipes: host?.write && rules.wipes?.(object, live?.object),
      unwritten: [
        ...parts.flatMap(({ unwritten }) => unwritten),
        ...(host?.write ? missingBmc(context, described, inventory) : []),
        ...(host?.write ? (rules.refusals?.(object, live?.object, context.fleet) ?? []) : []),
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

function missingBmc(
  { snapshot }: PlanContext,
  { object, bmc }: DescribedHost,
  inventory: HostInventory,
): Unwritten[] {
  if (bmc || !inventory.bmcRefOf(object) || snapshot.unreadable.includes(typeKey(inventory.bmcKind)))
    return [];
  const message =
    'the BMC that it refers to is neither in the files nor among the current objects, and the host cannot be powered on without it. Add its document';
  return [{ severity: 'warning', message }];
}
