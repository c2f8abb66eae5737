import { isAddressableKind, isReplaceableKind } from 'nostr-tools/kinds';
import { type NostrEvent, tagValue } from '../../protocol/event.ts';
import { isSearchableTag } from '../../protocol/filter.ts';

/** NIP-01's coordinate of an event that newer ones replace. */
export function addressOf(event: NostrEvent): string | null {
  if (isReplaceableKind(event.kind)) return `${event.kind}:${event.pubkey}:`;
  return isAddressableKind(event.kind) ? `${event.kind}:${event.pubkey}:${tagValue(event, 'd') ?? ''}` : null;
}

// `h` is left out: the log that holds an event answers for it, which saves a row for every message.
function searchableTags(event: NostrEvent): string[][] {
  return event.tags.filter(([name = '', value]) => name !== 'h' && value !== undefined && isSearchableTag(name));
}

const COMMON_COLUMNS = ['pos', 'id', 'pubkey', 'kind', 'created_at', 'address', 'json'];

/** Writes the `events` and `tags` tables, which the logs and the `Index` have in common. */
export class EventTable<Extra extends string> {
  readonly #sql: SqlStorage;
  readonly #extraColumns: readonly Extra[];
  readonly #insert: string;

  constructor(sql: SqlStorage, extraColumns: readonly Extra[]) {
    const columns = [...COMMON_COLUMNS, ...extraColumns];
    this.#sql = sql;
    this.#extraColumns = extraColumns;
    this.#insert = `INSERT INTO events (${columns}) VALUES (${columns.map(() => '?')})`;
  }

  /** Stores an event, in place of any with the same address. */
  insert(pos: number, event: NostrEvent, json: string, extras: Partial<Record<Extra, SqlStorageValue>>): void {
    const address = addressOf(event);
    if (address !== null) this.#deleteAt(address);
    const extraValues = this.#extraColumns.map((column) => extras[column] ?? null);
    this.#sql.exec(
      this.#insert,
      pos,
      event.id,
      event.pubkey,
      event.kind,
      event.created_at,
      address,
      json,
      ...extraValues,
    );
    for (const [name, value] of searchableTags(event)) {
      this.#sql.exec('INSERT OR IGNORE INTO tags VALUES (?, ?, ?, ?)', name, value, event.created_at, pos);
    }
  }

  #deleteAt(address: string): void {
    const deleted = this.#sql.exec<{ pos: number; json: string }>(
      'DELETE FROM events WHERE address = ? RETURNING pos, json',
      address,
    );
    for (const { pos, json } of deleted.toArray()) {
      const event = JSON.parse(json) as NostrEvent;
      for (const [name, value] of searchableTags(event)) {
        const statement = 'DELETE FROM tags WHERE name = ? AND value = ? AND created_at = ? AND pos = ?';
        this.#sql.exec(statement, name, value, event.created_at, pos);
      }
    }
  }
}
