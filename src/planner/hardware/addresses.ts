import { isType, type KubeObject, objectName, refTo } from '../../kube/objects.js';
import type { Document } from '../../model/desired.js';
import type { Fleet } from '../../model/fleet.js';
import { type Address, addressOf, hostObjectName } from '../../model/host.js';
import { type HostSelector, selects } from '../../model/selector.js';
import { UPSTREAMS } from '../../model/upstreams.js';
import { blocker, type Finding } from '../../plan/finding.js';
import { groupBy, uniqueBy } from '../../support/collections.js';
import { textAt } from '../../support/json.js';
import type { ClusterChange } from '../change.js';
import type { PlanContext } from '../context.js';
import { type HostChange, placeOf } from './host-change.js';

type Holding = Address & Pick<HostChange, 'id' | 'inventory' | 'labels'> & { change?: HostChange };

/** An address that a cluster or its provisioning stack answers on. */
interface Endpoint {
  value: string;
  description: string;
  mayBeAHost?: boolean;
  /** Only for one that is not live yet. */
  document?: Document;
}

const ENDPOINT_FIELDS = UPSTREAMS.flatMap(({ endpoints = [] }) => endpoints);

const describe = ({ kind, value }: Address) => `${kind} address ${value}`;

/** Blocks an address that the plan would give to two hosts, or to a host and a cluster. */
export function checkAddresses(
  context: PlanContext,
  written: HostChange[],
  changes: ClusterChange[],
): Finding[] {
  const endpoints = endpointsOf(context);
  if (written.length === 0 && !endpoints.some(({ document }) => document)) return [];
  const present = presentAddresses(context.fleet);
  const held = new Set(present.map((holding) => `${holding.id} ${describe(holding)}`));
  const arriving = written.flatMap((change) =>
    change.addresses
      .filter((address) => !held.has(`${change.id} ${describe(address)}`))
      .map((address) => ({
        ...address,
        id: change.id,
        inventory: change.inventory,
        labels: change.labels,
        change,
      })),
  );
  const holdings = [...present, ...arriving];
  return [
    ...reusedAddresses(holdings),
    ...takenEndpoints(holdings, endpoints, controlPlaneSelectors(changes)),
  ];
}

function presentAddresses({ hosts }: Fleet): Holding[] {
  return [...hosts.values()].flatMap(({ id, inventory, labels, object, bmc }) =>
    [...inventory.addressesOf(object), ...addressOf('BMC', bmc?.address)].map((address) => ({
      ...address,
      id,
      inventory,
      labels,
    })),
  );
}

/** Two Hardware objects for one server would let a claim on either wipe it. */
function reusedAddresses(holdings: Holding[]): Finding[] {
  return [...groupBy(holdings, describe)].flatMap(([address, [holder, ...others]]) =>
    others.flatMap(({ id, change }) => {
      if (!holder || !change || id === holder.id) return [];
      const message =
        `${id} has the ${address}, which belongs to ${holder.id}. Correct it. ` +
        `If the address is moving, first apply a plan that removes ${holder.id} or gives it another.`;
      return blocker('host-address-in-use', message, placeOf(change));
    }),
  );
}

function endpointsOf({ desired, fleet }: PlanContext): Endpoint[] {
  const endpoints = ENDPOINT_FIELDS.flatMap(({ type, field, name, mayBeAHost }) => {
    const endpointIn = (object: KubeObject, document?: Document): Endpoint[] => {
      const value = textAt(object, field)?.toLowerCase();
      const description = `the ${name} of ${objectName(object)}`;
      return value ? [{ value, description, document, mayBeAHost }] : [];
    };
    const isNew = ({ object }: Document) =>
      isType(object, type) && textAt(fleet.objects.get(refTo(object)), field) !== textAt(object, field);
    return [
      ...fleet.objects.ofType(type).flatMap((object) => endpointIn(object)),
      ...desired.documents.filter(isNew).flatMap((document) => endpointIn(document.object, document)),
    ];
  });
  // Several objects repeat one endpoint. The first says most, and is live if any of its kind is.
  return uniqueBy(endpoints.toReversed(), ({ value }) => value);
}

function controlPlaneSelectors(changes: ClusterChange[]): HostSelector[] {
  return changes
    .flatMap(({ rounds }) => rounds.flatMap(({ groups }) => groups))
    .flatMap(({ target, selector }) => (target.role === 'control-plane' && selector ? [selector] : []));
}

function takenEndpoints(
  holdings: Holding[],
  endpoints: Endpoint[],
  controlPlanes: HostSelector[],
): Finding[] {
  const byValue = groupBy(holdings, ({ value }) => value);
  return endpoints.flatMap(({ value, description, mayBeAHost, document }) =>
    (byValue.get(value) ?? []).flatMap(({ id, inventory, kind, labels, change }) => {
      const isMeant =
        document && mayBeAHost && kind === 'IP' && controlPlanes.some((each) => selects(each, labels));
      if (isMeant || (!change && !document)) return [];
      const message = `${id} has the ${kind} address ${value}, which is ${description}. Both would answer on it. Give one of them another address.`;
      const place = change
        ? placeOf(change)
        : { object: hostObjectName({ id, inventory }), location: document?.locate() };
      return blocker('host-address-in-use', message, place);
    }),
  );
}
