/** A WHERE clause and its parameters, built together so that they cannot fall out of step. */
export class Conditions {
  readonly #parts: string[] = [];
  readonly values: SqlStorageValue[] = [];

  add(condition: string, ...values: SqlStorageValue[]): this {
    this.#parts.push(condition);
    this.values.push(...values);
    return this;
  }

  /** Does nothing if `value` is undefined. */
  addIfGiven(condition: string, value: SqlStorageValue | undefined): this {
    return value === undefined ? this : this.add(condition, value);
  }

  /** One value is compared directly, so that an index can give the order. A list is bound as one JSON value. */
  among(column: string, allowed: Iterable<string | number> | undefined): this {
    if (!allowed) return this;
    const [first, ...others] = allowed;
    if (first !== undefined && others.length === 0) return this.add(`${column} = ?`, first);
    return this.add(`${column} IN (SELECT value FROM json_each(?))`, JSON.stringify([...allowed]));
  }

  toString(): string {
    return this.#parts.join(' AND ') || 'true';
  }
}

/** Reads rows until their text passes `maxBytes`, so that a page of large events still fits in memory. */
export function takeWithin<Row extends { json: string; edit?: string | null }>(
  rows: Iterable<Row>,
  maxBytes: number,
): { rows: Row[]; cut: boolean } {
  const taken: Row[] = [];
  let size = 0;
  for (const row of rows) {
    if (size > maxBytes) return { rows: taken, cut: true };
    taken.push(row);
    size += row.json.length + (row.edit?.length ?? 0);
  }
  return { rows: taken, cut: false };
}
