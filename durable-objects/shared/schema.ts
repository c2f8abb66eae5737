import { newerFormat } from '../../protocol/formats.ts';
import { dropSnapshot } from './snapshot.ts';

export const VERSION_KEY = 'schema-version';

/** SQL, or a change to the key-value entries. */
export type Migration = string | ((kv: SyncKvStorage) => void);

/** How many steps this object has seen. */
export const formatOf = (storage: DurableObjectStorage): number => storage.kv.get(VERSION_KEY) ?? 0;

export const hasSchema = (storage: DurableObjectStorage): boolean => formatOf(storage) > 0;

/** Applies the steps that this object has not seen. A released step is never edited: add another. */
export function migrate(storage: DurableObjectStorage, steps: readonly Migration[]): void {
  const version = formatOf(storage);
  if (version > steps.length) throw new Error(newerFormat("an object's storage", version, steps.length).message);
  if (version === steps.length) return;
  // Its triggers name the columns as they were.
  if (version > 0) dropSnapshot(storage);
  storage.transactionSync(() => {
    for (const step of steps.slice(version)) {
      if (typeof step === 'string') storage.sql.exec(step);
      else step(storage.kv);
    }
    storage.kv.put(VERSION_KEY, steps.length);
  });
}
