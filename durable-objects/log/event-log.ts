import { isAddressableKind } from 'nostr-tools/kinds';
import type { Change, Held, Holdings, ThreadPlace } from '../../core/admission.ts';
import type { IndexEntry, Placement } from '../../platform/object-apis.ts';
import { Address, coordinateOf } from '../../protocol/addresses.ts';
import type { NostrEvent } from '../../protocol/event.ts';
import { Kind } from '../../protocol/kinds.ts';
import type { LinkLine } from '../../protocol/link.ts';
import { idempotencyKeyOf } from '../../protocol/nonce.ts';
import { type Outcome, refuse } from '../../protocol/refusal.ts';
import type { Cause, Receipt } from '../../protocol/views.ts';
import { takeWithin } from '../shared/conditions.ts';
import { EventTable, eventsTable, PLACEMENT_COLUMNS, type StoredRow, under } from '../shared/event-table.ts';

// A plain message writes three rows: its own, `by_id` and `by_time`. The other indexes leave it out.
// `gone` remembers what was deleted or replaced, without its content, so that sending it again cannot bring it back.
export const LOG_SCHEMA = `
  ${eventsTable('idempotency_key TEXT, cause TEXT')}
  CREATE UNIQUE INDEX by_id ON events (id);
  CREATE INDEX by_time ON events (created_at DESC, id);
  CREATE UNIQUE INDEX by_idempotency_key ON events (actor, idempotency_key) WHERE idempotency_key IS NOT NULL;
  CREATE INDEX by_root ON events (root) WHERE root IS NOT NULL;
  CREATE TABLE gone (
    pos INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, kind INTEGER NOT NULL, created_at INTEGER NOT NULL,
    actor TEXT NOT NULL, idempotency_key TEXT, parent TEXT, root TEXT, depth INTEGER);
  CREATE INDEX gone_by_key ON gone (actor, idempotency_key) WHERE idempotency_key IS NOT NULL;`;

/** True of a row of `gone` whose thread goes on. */
export const THREAD_GOES_ON =
  'EXISTS (SELECT 1 FROM events WHERE events.root = coalesce(gone.root, gone.id) AND listing IS NOT NULL)';

/** What is stored beside an event, where its author cannot set it. */
export interface Annotations extends Partial<Placement> {
  actor: string;
  /** Only an agent's is stored. A person's follows from the event. */
  cause?: Cause;
}

type Extras = { idempotency_key: string | null; cause: string | null };
export type EventRow = StoredRow & Extras;

const PAGE_ENTRIES = 1000;
const PAGE_BYTES = 2 * 1024 * 1024;
const HELD_COLUMNS = 'id, pos AS seq, kind, actor, address, audience, created_at';
const UNPLACED = Object.fromEntries(PLACEMENT_COLUMNS.map((column) => [column, null])) as Record<keyof Placement, null>;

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

export function annotationsOf(actor: string, event: NostrEvent, change: Change): Annotations {
  const { message, erases, mentions } = change;
  return {
    actor,
    address: change.address ?? coordinateOf(event, actor) ?? null,
    audience: change.audience ?? null,
    // By address where there is one: the `Index` may still hold an event that the erased one had replaced.
    target: (event.kind === Kind.edit ? mentions?.messageId : (erases?.address ?? erases?.id)) ?? null,
    ...(message && {
      listing: message.topLevel ? 'top' : 'reply',
      parent: message.parent,
      root: message.root,
      depth: message.depth,
    }),
  };
}

const saysTheSame = (one: NostrEvent, other: NostrEvent): boolean =>
  one.kind === other.kind && one.content === other.content && JSON.stringify(one.tags) === JSON.stringify(other.tags);

/** An ordered log of events. `pos` is the sequence number. */
export class EventLog implements Holdings {
  readonly #storage: DurableObjectStorage;
  readonly #table: EventTable<Extras>;
  #head: number;
  #appended: LinkLine[] = [];

  constructor(storage: DurableObjectStorage) {
    this.#storage = storage;
    this.#table = new EventTable<Extras>(storage.sql, 0, ['idempotency_key', 'cause'], (row) => this.#remember(row));
    // Only a newer event removes an older one, so the highest number is never lost.
    this.#head = storage.sql.exec<{ head: number }>('SELECT coalesce(max(pos), 0) AS head FROM events').one().head;
  }

  get head(): number {
    return this.#head;
  }

  /** Runs `work` atomically, and gives the entries that it appended. */
  transaction<Result>(work: () => Result): { result: Result; appended: LinkLine[] } {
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
    const placement = { ...UNPLACED, ...annotations };
    const cause = annotations.cause ? JSON.stringify(annotations.cause) : null;
    this.#table.insert(seq, event, json, placement, { cause, idempotency_key: idempotencyKeyOf(event) ?? null });
    this.#appended.push({ seq, json, audience: placement.audience });
    this.#head = seq;
    return seq;
  }

  /** Leaves only the latest event, which keeps the head in place. */
  eraseHistory(): void {
    this.#storage.sql.exec('DELETE FROM events WHERE pos < ?', this.#head);
    this.#storage.sql.exec('DELETE FROM tags; DELETE FROM gone');
  }

  byId(id: string): EventRow | undefined {
    return this.#first('SELECT * FROM events WHERE id = ?', id);
  }

  byAddress(address: string): EventRow | undefined {
    return this.#first('SELECT * FROM events WHERE address = ?', address);
  }

  find(eventId: string): Held | undefined {
    return this.#first(`SELECT ${HELD_COLUMNS} FROM events WHERE id = ?`, eventId);
  }

  at(address: string): Held | undefined {
    return this.#first(`SELECT ${HELD_COLUMNS} FROM events WHERE address = ?`, address);
  }

  countUnder(addressPrefix: string): number {
    const conditions = under(addressPrefix);
    return this.#count(`${conditions}`, ...conditions.values);
  }

  allUnder(addressPrefix: string): EventRow[] {
    const conditions = under(addressPrefix);
    return this.#storage.sql
      .exec<EventRow>(`SELECT * FROM events WHERE ${conditions} ORDER BY +pos`, ...conditions.values)
      .toArray();
  }

  countOfKind(kind: number): number {
    return this.#count(`kind = ? AND kind != ${Kind.message}`, kind);
  }

  placeOf(messageId: string): ThreadPlace | undefined {
    return (
      this.#first('SELECT parent, root, depth FROM events WHERE id = ? AND listing IS NOT NULL', messageId) ??
      this.#first(
        `SELECT parent, root, depth FROM gone WHERE id = ? AND depth IS NOT NULL AND ${THREAD_GOES_ON}`,
        messageId,
      )
    );
  }

  /** The event that makes this one a repeat: itself, a retry of it, or a later one at its coordinate. */
  findRepeated(event: NostrEvent, actor: string): Outcome<Placed> | undefined {
    const key = idempotencyKeyOf(event);
    const [condition, ...values] =
      key === undefined ? ['id = ?', event.id] : ['actor = ? AND idempotency_key = ?', actor, key];
    const columns = 'pos, id, created_at, parent, root, depth';
    const original = this.#first<Placed & { json: string | null }>(
      `SELECT ${columns}, json FROM events WHERE ${condition} UNION ALL SELECT ${columns}, NULL FROM gone WHERE ${condition}`,
      ...values,
      ...values,
    );
    if (original?.json === null && key === undefined) {
      return refuse('conflict', 'this event has been deleted or replaced', 'Sign a new one');
    }
    if (original?.json && !saysTheSame(JSON.parse(original.json), event)) {
      return refuse('conflict', 'this idempotency key was used for something else', 'Use a new key');
    }
    const coordinate = coordinateOf(event, actor);
    if (original || coordinate === undefined) return original;
    // NIP-01: the later date wins, and then the lower id.
    const statement = `SELECT ${columns} FROM events WHERE address = ? AND (created_at, ?) > (?, id)`;
    return this.#first<Placed>(statement, coordinate, event.id, event.created_at);
  }

  /** One page of the entries after `seq`. */
  after(seq: number): IndexEntry[] {
    const cursor = this.#storage.sql.exec<IndexEntry>(
      `SELECT pos AS seq, ${PLACEMENT_COLUMNS}, cause IS NOT NULL AS byAgent, json FROM events WHERE pos > ? ORDER BY pos LIMIT ?`,
      seq,
      PAGE_ENTRIES,
    );
    return takeWithin(cursor, PAGE_BYTES).rows;
  }

  messagesDeletedAfter(seq: number): { id: string; actor: string }[] {
    const statement = `SELECT gone.id, gone.actor FROM events JOIN gone ON gone.id = events.target
      WHERE events.pos > ? AND gone.depth IS NOT NULL`;
    return this.#storage.sql.exec<{ id: string; actor: string }>(statement, seq).toArray();
  }

  #remember({ pos, id, kind, created_at, actor, idempotency_key, parent, root, depth, address }: EventRow): void {
    // These are replaced all the time, and an old one does no harm.
    if (
      isAddressableKind(kind) ||
      kind === Kind.readMarker ||
      kind === Kind.systemLine ||
      address?.startsWith(Address.expiry(''))
    )
      return;
    const values = [pos, id, kind, created_at, actor, idempotency_key, parent, root, depth];
    this.#storage.sql.exec(`INSERT INTO gone VALUES (${values.map(() => '?')})`, ...values);
  }

  #count(condition: string, ...values: SqlStorageValue[]): number {
    return this.#storage.sql.exec<{ n: number }>(`SELECT count(*) AS n FROM events WHERE ${condition}`, ...values).one()
      .n;
  }

  #first<Row>(statement: string, ...values: SqlStorageValue[]): Row | undefined {
    return this.#storage.sql.exec(statement, ...values).toArray()[0] as Row | undefined;
  }
}
