import type { Placement } from '../../platform/object-apis.ts';
import { Address } from '../../protocol/addresses.ts';
import { hex64Schema, type NostrEvent } from '../../protocol/event.ts';
import { isSearchableTag } from '../../protocol/filter.ts';
import { Kind } from '../../protocol/kinds.ts';
import { Conditions } from './conditions.ts';

/** `edit` is a copy of a message's latest edit. The long columns come last, so that a scan need not pass them. */
export const eventsTable = (extraColumns: string): string => `
  CREATE TABLE events (
    pos INTEGER PRIMARY KEY, id TEXT NOT NULL, pubkey TEXT NOT NULL, kind INTEGER NOT NULL, created_at INTEGER NOT NULL,
    actor TEXT NOT NULL, listing TEXT, address TEXT, audience TEXT, parent TEXT, root TEXT, depth INTEGER, target TEXT,
    ${extraColumns}, edit TEXT, json TEXT NOT NULL);
  CREATE INDEX by_kind ON events (kind, created_at DESC, id) WHERE kind != ${Kind.message};
  CREATE UNIQUE INDEX by_address ON events (address) WHERE address IS NOT NULL;
  CREATE TABLE tags (
    name TEXT, value TEXT, created_at INTEGER, pos INTEGER, PRIMARY KEY (name, value, created_at, pos)) WITHOUT ROWID;`;

export type StoredRow = Placement & {
  pos: number;
  id: string;
  kind: number;
  created_at: number;
  edit: string | null;
  json: string;
};

export const PLACEMENT_COLUMNS = [
  'actor',
  'listing',
  'address',
  'audience',
  'parent',
  'root',
  'depth',
  'target',
] as const;

/** True of the rows that retention erases by their own age. What belongs to a message goes with it. */
export const EXPIRES = '(listing IS NOT NULL OR address IS NULL)';

const EXPIRED = 'expired:';

/** The target that erases a log's expiring entries up to this one. */
export const expiredThrough = (seq: number): string => EXPIRED + seq;

export function under(addressPrefix: string): Conditions {
  return new Conditions().add('address > ? AND address < ?', addressPrefix, `${addressPrefix}\u{10FFFF}`);
}

// `h` is left out: the log that holds an event answers for it, which saves a row for every message.
// So are the keys in a list of members, which would otherwise all be written again whenever one joins.
function searchableTags(event: NostrEvent): string[][] {
  const isLeftOut = (name: string): boolean => name === 'h' || (name === 'p' && event.kind === Kind.groupMembers);
  return event.tags.filter(([name = '', value]) => !isLeftOut(name) && value !== undefined && isSearchableTag(name));
}

/** Writes the `events` and `tags` tables, so that the `Index` replaces, edits and erases exactly as the logs do. */
export class EventTable<Extras extends Record<string, SqlStorageValue>> {
  readonly #sql: SqlStorage;
  readonly #extraColumns: readonly (keyof Extras)[];
  readonly #onRemoved: (row: StoredRow & Extras) => void;
  readonly #insert: string;
  readonly #base: number;

  /** An entry's `pos` is `base` plus its sequence number. */
  constructor(
    sql: SqlStorage,
    base: number,
    extraColumns: readonly (keyof Extras)[],
    onRemoved: (row: StoredRow & Extras) => void,
  ) {
    this.#base = base;
    const columns = ['pos', 'id', 'pubkey', 'kind', 'created_at', 'json', ...PLACEMENT_COLUMNS, ...extraColumns];
    this.#sql = sql;
    this.#extraColumns = extraColumns;
    this.#onRemoved = onRemoved;
    this.#insert = `INSERT INTO events (${columns}) VALUES (${columns.map(() => '?')})`;
  }

  insert(pos: number, event: NostrEvent, json: string, placement: Placement, extras: Extras): void {
    const { address, target } = placement;
    if (address !== null) this.remove(new Conditions().add('address = ?', address));
    if (event.kind === Kind.edit) this.#sql.exec('UPDATE events SET edit = ? WHERE id = ?', json, target);
    else if (target !== null) this.#erase(target);
    this.#sql.exec(
      this.#insert,
      pos,
      event.id,
      event.pubkey,
      event.kind,
      event.created_at,
      json,
      ...PLACEMENT_COLUMNS.map((column) => placement[column]),
      ...this.#extraColumns.map((column) => extras[column]),
    );
    for (const [name, value] of searchableTags(event)) {
      this.#sql.exec('INSERT OR IGNORE INTO tags VALUES (?, ?, ?, ?)', name, value, event.created_at, pos);
    }
  }

  /** Tells how many it removed. */
  remove(conditions: Conditions): number {
    const statement = `DELETE FROM events WHERE ${conditions} RETURNING *`;
    const rows = this.#sql.exec<StoredRow & Extras>(statement, ...conditions.values).toArray();
    for (const row of rows) {
      for (const [name, value] of searchableTags(JSON.parse(row.json))) {
        const untag = 'DELETE FROM tags WHERE name = ? AND value = ? AND created_at = ? AND pos = ?';
        this.#sql.exec(untag, name, value, row.created_at, row.pos);
      }
      this.#onRemoved(row);
    }
    return rows.length;
  }

  #erase(target: string): void {
    if (target.startsWith(EXPIRED)) {
      const statement = `SELECT id FROM events WHERE pos > ? AND pos <= ? AND ${EXPIRES}`;
      const expired = this.#sql.exec<{ id: string }>(
        statement,
        this.#base,
        this.#base + Number(target.slice(EXPIRED.length)),
      );
      for (const { id } of expired.toArray()) this.#erase(id);
      return;
    }
    const isId = hex64Schema.safeParse(target).success;
    this.remove(new Conditions().add(isId ? 'id = ?' : 'address = ?', target));
    if (isId) this.remove(under(Address.under(target)));
  }
}
