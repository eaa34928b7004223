/** `Map.groupBy`, which Node 20 lacks. */
export function groupBy<Item, Key>(items: Iterable<Item>, keyOf: (item: Item) => Key): Map<Key, Item[]> {
  const groups = new Map<Key, Item[]>();
  let last: { key: Key; group: Item[] } | undefined;
  for (const item of items) {
    const key = keyOf(item);
    // In a sorted list most items have the key of the one before, and need no look-up.
    if (!last || last.key !== key) {
      last = { key, group: groups.get(key) ?? [] };
      if (last.group.length === 0) groups.set(key, last.group);
    }
    last.group.push(item);
  }
  return groups;
}

export function unique<Item>(items: Iterable<Item>): Item[] {
  return [...new Set(items)];
}

/** If items share a key, the last one is kept, at the position of the first. */
export function uniqueBy<Item>(items: readonly Item[], keyOf: (item: Item) => string): Item[] {
  return [...new Map(items.map((item) => [keyOf(item), item])).values()];
}

export function sum(numbers: readonly number[]): number {
  return numbers.reduce((total, number) => total + number, 0);
}

/** Code-point order, as Go sorts names. A locale's order would make digests differ between machines. */
export function compareText(a: string, b: string): number {
  return a < b ? -1 : Number(a > b);
}

export function sortedBy<Item>(items: Iterable<Item>, keyOf: (item: Item) => string): Item[] {
  return Array.from(items, (item) => ({ item, key: keyOf(item) }))
    .sort((a, b) => compareText(a.key, b.key))
    .map(({ item }) => item);
}

export function isDefined<Value>(value: Value | undefined): value is Value {
  return value !== undefined;
}
