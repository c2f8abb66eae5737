const VERSION_KEY = 'schema-version';

export function hasSchema(storage: DurableObjectStorage): boolean {
  return storage.kv.get(VERSION_KEY) !== undefined;
}

/** Applies the steps that this object has not seen. A released step is never edited: add another. */
export function migrate(storage: DurableObjectStorage, steps: readonly string[]): void {
  const version = storage.kv.get<number>(VERSION_KEY) ?? 0;
  if (version > steps.length) throw new Error('this object was written by a newer version of Sprout Edge');
  if (version === steps.length) return;
  storage.transactionSync(() => {
    for (const step of steps.slice(version)) storage.sql.exec(step);
    storage.kv.put(VERSION_KEY, steps.length);
  });
}
