import { DurableObject } from 'cloudflare:workers';
import { readTables } from '../../platform/archive/snapshot.ts';
import { insertionOf } from '../../platform/archive/tables.ts';
import type { Env } from '../../platform/env.ts';
import type { ArchivedApi } from '../../platform/object-apis.ts';
import type { PageRead, Place, StorePage } from '../../protocol/archive.ts';
import { newerFormat } from '../../protocol/formats.ts';
import type { Refusal } from '../../protocol/refusal.ts';
import { decode, keptEntry, readEntries } from './entries.ts';
import { formatOf, VERSION_KEY } from './schema.ts';
import {
  dropSnapshot,
  rowsOf,
  snapshotOf,
  storesNothing,
  tablesIn,
  takeSnapshot,
  watchReplacements,
} from './snapshot.ts';

/** An object whose tables and entries can be exported and imported, whatever they are. */
export abstract class ArchivedObject extends DurableObject<Env> implements ArchivedApi {
  constructor(ctx: DurableObjectState, env: Env) {
    super(ctx, env);
    if (snapshotOf(ctx.storage) !== undefined) watchReplacements(ctx.storage);
  }

  markSnapshot(id: string, heldUntil: number): boolean {
    const { storage } = this.ctx;
    const isFilled = !storesNothing(storage);
    if (isFilled) takeSnapshot(storage, id);
    if (heldUntil > Date.now()) void this.ctx.blockConcurrencyWhile(() => scheduler.wait(heldUntil - Date.now()));
    return isFilled;
  }

  async readSnapshot(id: string, from: Place): Promise<PageRead | undefined> {
    const { storage } = this.ctx;
    if (snapshotOf(storage) !== id) return undefined;
    const all = tablesIn(storage);
    const format = keptEntry<number>(storage.kv, VERSION_KEY) as number;
    const { tables, next } = await readTables((...query) => rowsOf(storage.sql, ...query), all, from);
    if (next.part < all.length) return { page: { format, tables, entries: [] }, next };
    const { entries, isAll } = readEntries(storage.kv, from.part === all.length ? `${from.after?.[0] ?? ''}` : '');
    const page = { format, tables, entries: entries.filter(([key]) => key !== VERSION_KEY) };
    return { page, next: isAll ? undefined : { part: all.length, after: [entries.at(-1)?.[0] ?? ''] } };
  }

  async releaseSnapshot(id: string): Promise<void> {
    const { storage } = this.ctx;
    if (snapshotOf(storage) !== id) return;
    if (storesNothing(storage)) await storage.deleteAll();
    else dropSnapshot(storage);
  }

  /** The object must have its schema by now, and afterwards has to forget what it has read of its storage. */
  loadPage({ format, tables, entries }: StorePage): Refusal | undefined {
    const { storage } = this.ctx;
    const known = formatOf(storage);
    if (format > known) return newerFormat(`the archive's object ${this.ctx.id.name}`, format, known);
    storage.transactionSync(() => {
      for (const rows of tables) {
        const insertion = insertionOf(rows);
        for (const row of rows.rows) storage.sql.exec(insertion, ...row);
      }
      for (const [key, text] of entries) storage.kv.put(key, decode(text));
    });
    return undefined;
  }

  /** An archive holds no alarms: one that is ringing cannot be read, and each object works out its next as it rings. */
  wake(): Promise<void> {
    return this.ctx.storage.setAlarm(Date.now());
  }
}
