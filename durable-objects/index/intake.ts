import type { AccessUpdate, IndexEntry, IndexFeed } from '../../platform/object-apis.ts';
import { attachmentsOf } from '../../protocol/attachments.ts';
import type { NostrEvent } from '../../protocol/event.ts';
import { isDmId } from '../../protocol/keys.ts';
import { isMessageKind, Kind } from '../../protocol/kinds.ts';
import { currentMentions } from '../../protocol/message-events.ts';
import { searchableText } from '../../protocol/search.ts';
import { Conditions } from '../shared/conditions.ts';
import { EventTable, type StoredRow } from '../shared/event-table.ts';
import { Documents } from './documents.ts';
import { SPAN, withinLog } from './layout.ts';
import type { Pushes } from './pushes.ts';

const ERASED_PER_FEED = 500;

type LogRow = { number: number; access_seq: number; head: number };
type Extras = { log: number; by_agent: number; document: number | null };
type Row = StoredRow & Extras;
type Stores = { sql: SqlStorage; pushes: Pushes; documents: Documents };

function findOrAddLog(sql: SqlStorage, name: string): LogRow {
  const [known] = sql.exec<LogRow>(
    `SELECT number, access_seq, coalesce((SELECT max(pos) FROM events WHERE ${withinLog('number')}), 0) % ${SPAN} AS head
      FROM logs WHERE name = ?`,
    name,
  );
  return (
    known ?? sql.exec<LogRow>('INSERT INTO logs (name) VALUES (?) RETURNING number, access_seq, 0 AS head', name).one()
  );
}

/** Copies one log's entries, and keeps what is derived from its messages in step with their edits and deletions. */
class Copier {
  readonly #sql: SqlStorage;
  readonly #log: number;
  readonly #isDm: boolean;
  readonly #table: EventTable<Extras>;

  readonly #pushes: Pushes;
  readonly #documents: Documents;

  constructor({ sql, pushes, documents }: Stores, log: number, name: string) {
    this.#documents = documents;
    this.#pushes = pushes;
    this.#sql = sql;
    this.#log = log;
    this.#isDm = isDmId(name);
    this.#table = new EventTable<Extras>(sql, ['log', 'by_agent', 'document'], (row) => this.#forget(row));
  }

  setAccess({ seq, open, title, members }: AccessUpdate): void {
    this.#sql.exec(
      'UPDATE logs SET open = ?, title = ?, access_seq = ? WHERE number = ?',
      Number(open),
      title,
      seq,
      this.#log,
    );
    for (const [pubkey, since] of members) {
      if (since === null) this.#sql.exec('DELETE FROM members WHERE pubkey = ? AND log = ?', pubkey, this.#log);
      else this.#sql.exec('REPLACE INTO members VALUES (?, ?, ?)', pubkey, this.#log, since);
    }
  }

  /** Erases the oldest of the events before `seq`. Tells whether some may be left. */
  eraseSome(seq: number): boolean {
    const oldest = `SELECT pos FROM events WHERE pos > ? AND pos < ? ORDER BY pos LIMIT ${ERASED_PER_FEED}`;
    const base = this.#log * SPAN;
    return this.#table.remove(new Conditions().add(`pos IN (${oldest})`, base, base + seq)) === ERASED_PER_FEED;
  }

  copy(entry: IndexEntry): void {
    const { seq, json, actor, listing, target } = entry;
    const pos = this.#log * SPAN + seq;
    const event = JSON.parse(json) as NostrEvent;
    if (event.kind === Kind.edit) this.#applyEdit(target, event);
    const text = searchableText(event);
    const document = text === undefined ? null : this.#documents.add({ pos, actor, kind: event.kind, text });
    const by_agent = Number(listing !== null && (entry.byAgent === 1 || event.kind === Kind.systemLine));
    this.#table.insert(pos, event, json, entry, { log: this.#log, by_agent, document });
    if (listing !== null) this.#derive(pos, actor, event, undefined);
  }

  #applyEdit(messageId: string | null, edit: NostrEvent): void {
    const [row] = this.#sql.exec<Row>('SELECT * FROM events WHERE id = ?', messageId);
    if (!row) return;
    this.#forget(row);
    this.#documents.restore({ ...row, text: edit.content }, row.document);
    this.#derive(row.pos, row.actor, JSON.parse(row.json), edit);
  }

  #derive(pos: number, actor: string, message: NostrEvent, edit: NostrEvent | undefined): void {
    const needsAction = Number(message.kind === Kind.systemLine);
    for (const recipient of this.#recipients(actor, message, edit)) {
      this.#sql.exec('INSERT INTO notices VALUES (?, ?, ?, ?)', recipient, pos, message.created_at, needsAction);
      if (!edit) this.#pushes.add(recipient, pos, message.created_at);
    }
    for (const { sha256, name } of attachmentsOf(message)) {
      this.#sql.exec('INSERT OR IGNORE INTO attachments VALUES (?, ?, ?)', sha256, pos, name);
    }
  }

  #forget({ pos, actor, listing, document, edit, json }: Row): void {
    if (document !== null) this.#documents.remove(document);
    if (listing === null) return;
    const message = JSON.parse(json) as NostrEvent;
    for (const recipient of this.#recipients(actor, message, edit === null ? undefined : JSON.parse(edit))) {
      this.#sql.exec('DELETE FROM notices WHERE recipient = ? AND message = ?', recipient, pos);
    }
    for (const { sha256 } of attachmentsOf(message)) {
      this.#sql.exec('DELETE FROM attachments WHERE sha256 = ? AND message = ?', sha256, pos);
    }
  }

  #recipients(actor: string, message: NostrEvent, edit: NostrEvent | undefined): string[] {
    const pubkeys =
      this.#isDm && isMessageKind(message.kind)
        ? this.#sql
            .exec<{ pubkey: string }>('SELECT pubkey FROM members WHERE log = ?', this.#log)
            .toArray()
            .map(({ pubkey }) => pubkey)
        : currentMentions(message, edit);
    return pubkeys.filter((pubkey) => pubkey !== actor);
  }
}

/** Gives the log's head in the index. */
function applyFeed(stores: Stores, { log: name, after, entries, access }: IndexFeed): number {
  const { number, access_seq, head } = findOrAddLog(stores.sql, name);
  if (head < after) return head;
  const copier = new Copier(stores, number, name);
  if (access && access.seq > access_seq) copier.setAccess(access);
  // A long channel is erased over several feeds, so that other logs are served in between.
  if (access?.deleted && copier.eraseSome(access.seq)) return after;
  for (const entry of entries) if (entry.seq > head) copier.copy(entry);
  return Math.max(head, entries.at(-1)?.seq ?? 0);
}

/** In one transaction. Gives each log's head. */
export function applyFeeds(storage: DurableObjectStorage, pushes: Pushes, feeds: IndexFeed[]): number[] {
  const stores = { sql: storage.sql, pushes, documents: new Documents(storage.sql) };
  return storage.transactionSync(() => {
    const heads = feeds.map((feed) => applyFeed(stores, feed));
    stores.documents.flush();
    return heads;
  });
}
