import { createHash } from 'node:crypto';

/** Choices that depend on the seed alone. */
export class Dice {
  readonly #seed: string;
  #throws = 0;

  constructor(seed: string) {
    this.#seed = seed;
  }

  #next(): number {
    return (
      createHash('sha256')
        .update(`${this.#seed}/${this.#throws++}`)
        .digest()
        .readUInt32BE() /
      2 ** 32
    );
  }

  chance(probability: number): boolean {
    return this.#next() < probability;
  }

  pick<Item>(items: readonly Item[], weightOf = (_item: Item) => 1): Item {
    const weights = items.map(weightOf);
    let rest = this.#next() * weights.reduce((sum, weight) => sum + weight, 0);
    return items.find((_, index) => {
      rest -= weights[index];
      return rest < 0;
    });
  }
}
