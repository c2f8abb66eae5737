import type { IndexEntry } from '../../platform/object-apis.ts';
import type { NostrEvent } from '../../protocol/event.ts';
import { idempotencyKeyOf } from '../../protocol/nonce.ts';
import { type Outcome, refuse } from '../../protocol/refusal.ts';
import type { Cause, Receipt } from '../../protocol/views.ts';
import { takeWithin } from '../shared/conditions.ts';
import { addressOf, EventTable } from '../shared/event-table.ts';

// A plain message writes three rows: its own, `by_id` and `by_time`. The other indexes leave it out.
export const LOG_SCHEMA = `
  CREATE TABLE events (
    pos INTEGER PRIMARY KEY, id TEXT NOT NULL, pubkey TEXT NOT NULL, kind INTEGER NOT NULL,
    created_at INTEGER NOT NULL, address TEXT, audience TEXT, actor TEXT NOT NULL, idempotency_key TEXT,
    listing TEXT, parent TEXT, root TEXT, depth INTEGER, cause TEXT, json TEXT NOT NULL);
  CREATE UNIQUE INDEX by_id ON events (id);
  CREATE INDEX by_time ON events (created_at DESC, id);
  CREATE INDEX by_kind ON events (kind, created_at DESC, id) WHERE kind != 9;
  CREATE UNIQUE INDEX by_address ON events (address) WHERE address IS NOT NULL;
  CREATE UNIQUE INDEX by_idempotency_key ON events (actor, idempotency_key) WHERE idempotency_key IS NOT NULL;
  CREATE INDEX by_root ON events (root) WHERE root IS NOT NULL;
  CREATE TABLE tags (
    name TEXT, value TEXT, created_at INTEGER, pos INTEGER, PRIMARY KEY (name, value, created_at, pos)) WITHOUT ROWID;`;

/** What is stored beside an event, where its author cannot set it. */
export interface Annotations {
  actor: string;
  audience?: string;
  /** Where the event shows in history and threads, if it does. */
  listing?: 'top' | 'reply';
  parent?: string | null;
  root?: string | null;
  depth?: number;
  /** Only an agent's is stored. A person's follows from the event. */
  cause?: Cause;
}

export type EventRow = {
  pos: number;
  id: string;
  kind: number;
  created_at: number;
  actor: string;
  listing: string | null;
  parent: string | null;
  root: string | null;
  depth: number | null;
  cause: string | null;
  json: string;
};

const EXTRA_COLUMNS = ['audience', 'actor', 'idempotency_key', 'listing', 'parent', 'root', 'depth', 'cause'] as const;
const PAGE_ENTRIES = 1000;
const PAGE_BYTES = 2 * 1024 * 1024;

type Placed = Pick<EventRow, 'id' | 'created_at' | 'pos'> & Partial<Pick<EventRow, 'parent' | 'root' | 'depth'>>;

export function receiptOf(row: Placed, channelId: string | null, duplicate: boolean): Receipt {
  return {
    event_id: row.id,
    channel_id: channelId,
    seq: row.pos,
    created_at: row.created_at,
    parent_event_id: row.parent ?? null,
    root_event_id: row.root ?? null,
    depth: row.depth ?? 0,
    duplicate,
  };
}

const saysTheSame = (one: NostrEvent, other: NostrEvent): boolean =>
  one.kind === other.kind && one.content === other.content && JSON.stringify(one.tags) === JSON.stringify(other.tags);

/** An ordered log of events. `pos` is the sequence number. */
export class EventLog {
  readonly #storage: DurableObjectStorage;
  readonly #table: EventTable<(typeof EXTRA_COLUMNS)[number]>;
  #head: number;
  #appended: IndexEntry[] = [];

  constructor(storage: DurableObjectStorage) {
    this.#storage = storage;
    this.#table = new EventTable(storage.sql, EXTRA_COLUMNS);
    // Only a newer event removes an older one, so the highest number is never lost.
    this.#head = storage.sql.exec<{ head: number }>('SELECT coalesce(max(pos), 0) AS head FROM events').one().head;
  }

  get head(): number {
    return this.#head;
  }

  /** Runs `work` atomically, and gives the entries that it appended. */
  transaction<Result>(work: () => Result): { result: Result; appended: IndexEntry[] } {
    const headBefore = this.#head;
    try {
      return { result: this.#storage.transactionSync(work), appended: this.#appended };
    } catch (error) {
      this.#head = headBefore;
      throw error;
    } finally {
      this.#appended = [];
    }
  }

  append(event: NostrEvent, annotations: Annotations): number {
    const seq = this.#head + 1;
    const json = JSON.stringify(event);
    const cause = annotations.cause && JSON.stringify(annotations.cause);
    this.#table.insert(seq, event, json, { ...annotations, cause, idempotency_key: idempotencyKeyOf(event) });
    this.#appended.push({ seq, json, audience: annotations.audience ?? null });
    this.#head = seq;
    return seq;
  }

  byId(id: string): EventRow | undefined {
    return this.#find('id = ?', id);
  }

  at(seq: number): EventRow | undefined {
    return this.#find('pos = ?', seq);
  }

  /** The stored event that makes this one a repeat: itself, a retry of it, or a newer one at its address. */
  findRepeated(event: NostrEvent, actor: string): Outcome<EventRow> | undefined {
    const key = idempotencyKeyOf(event);
    const original =
      key === undefined ? this.byId(event.id) : this.#find('actor = ? AND idempotency_key = ?', actor, key);
    if (original && !saysTheSame(JSON.parse(original.json), event)) {
      return refuse('conflict', 'this idempotency key was used for something else', 'Use a new key');
    }
    const address = addressOf(event);
    if (original || address === null) return original;
    // NIP-01: the later date wins, and then the lower id.
    return this.#find('address = ? AND (created_at, ?) > (?, id)', address, event.id, event.created_at);
  }

  /** One page of the entries after `seq`. */
  after(seq: number): IndexEntry[] {
    const cursor = this.#storage.sql.exec<{ seq: number; json: string; audience: string | null }>(
      'SELECT pos AS seq, json, audience FROM events WHERE pos > ? ORDER BY pos LIMIT ?',
      seq,
      PAGE_ENTRIES,
    );
    return takeWithin(cursor, PAGE_BYTES).rows;
  }

  #find(condition: string, ...values: SqlStorageValue[]): EventRow | undefined {
    return this.#storage.sql.exec<EventRow>(`SELECT * FROM events WHERE ${condition}`, ...values).toArray()[0];
  }
}
