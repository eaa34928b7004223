import { standingOf } from '../../hosts/registry.js';
import { isType, type KubeObject, objectName, refTo } from '../../kube/objects.js';
import type { Document } from '../../model/desired.js';
import { type Address, addressOf, type Host, hostObjectName } from '../../model/host.js';
import { selects } from '../../model/selector.js';
import { UPSTREAMS } from '../../model/upstreams.js';
import { blocker, type Finding } from '../../plan/finding.js';
import { groupBy, uniqueBy } from '../../support/collections.js';
import { textAt } from '../../support/json.js';
import type { ClusterChange } from '../change.js';
import type { PlanContext } from '../context.js';
import { type HostChange, placeOf } from './host-change.js';
import type { HardwareContext } from './listing.js';

/** An address and the host that has it. `change` is set if the plan gives it that address. */
type Holding = Address & { host: Host | HostChange; change?: HostChange };

/** An address that a cluster or its provisioning stack answers on. */
interface Endpoint {
  value: string;
  description: string;
  mayBeAHost?: boolean;
  /** Only for one that is not live yet. */
  document?: Document;
}

const ENDPOINT_FIELDS = UPSTREAMS.flatMap(({ endpoints = [] }) => endpoints);

const describe = ({ kind, value, system }: Address) =>
  `${kind} address ${value}${system ? ` (${system})` : ''}`;

/** Blocks an address that the plan would give to two hosts, or to a host and a cluster. */
export function checkAddresses(context: HardwareContext, written: HostChange[]): Finding[] {
  const endpoints = endpointsOf(context);
  if (written.length === 0 && !endpoints.some(({ document }) => document)) return [];
  const present = [...context.fleet.hosts.values()].flatMap((host) =>
    [
      ...host.inventory.addressesOf(host.object),
      ...addressOf('BMC', host.bmc?.address, host.bmc?.system),
    ].map((address) => ({
      ...address,
      host,
    })),
  );
  const identify = (holding: Holding) => `${holding.host.id} ${describe(holding)}`;
  const held = new Set(present.map(identify));
  const arriving = written
    .flatMap((change) => change.addresses.map((address) => ({ ...address, host: change, change })))
    .filter((holding) => !held.has(identify(holding)));
  const holdings = [...present, ...arriving];
  return [...reusedAddresses(holdings), ...takenEndpoints(holdings, endpoints, context.changes)];
}

/** Two Hardware objects for one server would let a claim on either wipe it. */
function reusedAddresses(holdings: Holding[]): Finding[] {
  return [...groupBy(holdings, describe)].flatMap(([address, [first, ...others]]) =>
    others.flatMap(({ host: { id }, change }) => {
      const holder = first?.host;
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
  // Several objects repeat one endpoint. Keep the first, whose kind describes it best.
  return uniqueBy(endpoints.toReversed(), ({ value }) => value);
}

function takenEndpoints(holdings: Holding[], endpoints: Endpoint[], changes: ClusterChange[]): Finding[] {
  const controlPlanes = changes
    .flatMap(({ rounds }) => rounds.flatMap(({ groups }) => groups))
    .flatMap(({ target, selector }) => (target.role === 'control-plane' && selector ? [selector] : []));
  const byValue = groupBy(holdings, ({ value }) => value);
  return endpoints.flatMap(({ value, description, mayBeAHost, document }) =>
    (byValue.get(value) ?? []).flatMap(({ host, kind, change }) => {
      const isMeant =
        document &&
        mayBeAHost &&
        kind === 'IP' &&
        controlPlanes.some((each) => selects(each, standingOf(host.object)));
      if (isMeant || (!change && !document)) return [];
      const message = `${host.id} has the ${kind} address ${value}, which is ${description}. Both would answer on it. Give one of them another address.`;
      const place = change ? placeOf(change) : { object: hostObjectName(host), location: document?.locate() };
      return blocker('host-address-in-use', message, place);
    }),
  );
}
