import { type LabelSelector, requirementsOf } from '../../kube/label-selector.js';
import {
  describeSelector,
  type HostSelector,
  type Selectable,
  selects,
  withoutReserved,
} from '../../model/selector.js';
import { groupBy, unique } from '../../support/collections.js';

export interface StockedHost extends Selectable {
  id: string;
  spare: boolean;
  /** It is no spare yet, and could become one at any moment. */
  mayBecomeSpare?: boolean;
}

/** The hosts that one selector admits, in the order in which the provider claims them. */
export interface Pool {
  name: string;
  selector: HostSelector;
  hosts: ReadonlySet<string>;
  spares: string[];
}

/** A number of hosts for each pool. */
export class PoolCounts extends Map<Pool, number> {
  of(pool: Pool): number {
    return this.get(pool) ?? 0;
  }

  add(pool: Pool, amount: number): void {
    this.set(pool, this.of(pool) + amount);
  }
}

/** Leaves out the items that have no pool. */
export function byPool<Item extends { pool?: Pool }>(items: readonly Item[]): Map<Pool, Item[]> {
  return new Map(
    [...groupBy(items, ({ pool }) => pool)].flatMap(([pool, all]) => (pool ? [[pool, all]] : [])),
  );
}

/** Hosts by selector. A label index keeps the cost of a pool to its own size, and not the fleet's. */
export class Pools {
  readonly stock: ReadonlyMap<string, StockedHost>;
  readonly #position: Map<string, number>;
  readonly #byLabel = new Map<string, StockedHost[]>();
  readonly #reservations: Set<string | undefined>;
  readonly #byName = new Map<string, Pool>();

  /** Takes the hosts in claim order. */
  constructor(private readonly hosts: StockedHost[]) {
    this.stock = new Map(hosts.map((host) => [host.id, host]));
    this.#reservations = new Set(hosts.flatMap(({ reservedFor }) => reservedFor ?? []));
    this.#position = new Map(hosts.map((host, index) => [host.id, index]));
    for (const host of hosts) {
      for (const key of Object.keys(host.labels)) {
        const label = `${key}=${host.labels[key]}`;
        if (!this.#byLabel.has(label)) this.#byLabel.set(label, []);
        this.#byLabel.get(label)?.push(host);
      }
    }
  }

  /** Equal selectors give the same object. Groups share a pool unless some host is reserved for one of them. */
  of(wanted: HostSelector): Pool {
    const selector = wanted.some(({ reuses }) => this.#reservations.has(reuses))
      ? wanted
      : withoutReserved(wanted);
    const name = describeSelector(selector);
    const known = this.#byName.get(name);
    if (known) return known;
    const hosts = unique(selector.flatMap((term) => this.#candidates(term)))
      .filter((host) => selects(selector, host))
      .sort((a, b) => this.claimOrder(a.id, b.id));
    const spares = hosts.filter((host) => host.spare).map((host) => host.id);
    const pool = { name, selector, hosts: new Set(hosts.map((host) => host.id)), spares };
    this.#byName.set(name, pool);
    return pool;
  }

  claimOrder(a: string, b: string): number {
    return (this.#position.get(a) ?? 0) - (this.#position.get(b) ?? 0);
  }

  /** Narrows the search to the hosts that meet the term's most selective `In` requirement. */
  #candidates(term: LabelSelector): StockedHost[] {
    const [narrowest = this.hosts] = requirementsOf(term)
      .filter(({ operator }) => operator === 'In')
      .map(({ key, values = [] }) => values.flatMap((value) => this.#byLabel.get(`${key}=${value}`) ?? []))
      .sort((a, b) => a.length - b.length);
    return narrowest;
  }
}
