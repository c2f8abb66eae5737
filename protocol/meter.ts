// Listing a proxy's keys is dearer than reading them.
const LISTING_COST = 8;

/** Bounds the work of a library that has no bound of its own, by counting what it reads. */
export class Meter {
  readonly #fault: string;
  #left: number;

  constructor(allowance: number, fault: string) {
    this.#left = allowance;
    this.#fault = fault;
  }

  /** Throws once the allowance is spent. */
  spend(cost: number): void {
    this.#left -= cost;
    if (this.#left < 0) throw new Error(this.#fault);
  }

  /** A copy of JSON data, in which each read has a cost. */
  watch<Data>(data: Data, costOf: (read: unknown) => number): Data {
    if (typeof data !== 'object' || data === null) return data;
    const copy = Array.isArray(data)
      ? data.map((item) => this.watch(item, costOf))
      : Object.fromEntries(Object.entries(data).map(([key, item]) => [key, this.watch(item, costOf)]));
    const keyCount = Object.keys(copy).length;
    return new Proxy(copy, {
      get: (target, key) => {
        const read = target[key as never];
        this.spend(costOf(read));
        return read;
      },
      ownKeys: (target) => {
        this.spend(LISTING_COST * (keyCount + 1));
        return Reflect.ownKeys(target);
      },
    }) as Data;
  }
}
