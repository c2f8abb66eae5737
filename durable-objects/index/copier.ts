import type { Part } from '../../platform/index/parts.ts';
import type { AccessUpdate, IndexEntry } from '../../platform/object-apis.ts';
import { attachmentsOf } from '../../protocol/attachments.ts';
import type { NostrEvent } from '../../protocol/event.ts';
import { isDmId } from '../../protocol/keys.ts';
import { isMessageKind, Kind } from '../../protocol/kinds.ts';
import { currentMentions } from '../../protocol/message-events.ts';
import { searchableText } from '../../protocol/search.ts';
import { Conditions } from '../shared/conditions.ts';
import { EventTable, type StoredRow } from '../shared/event-table.ts';
import { type Documents, documentWords } from './documents.ts';
import { SPAN } from './layout.ts';
import type { Pushes } from './pushes.ts';

const ERASED_PER_FEED = 500;

type Extras = { log: number; by_agent: number; document: number | null; words: string | null };
type Row = StoredRow & Extras;

export type Stores = { sql: SqlStorage; pushes: Pushes; documents: Documents; part: Part };

/** Copies one log's entries, and keeps what is derived from its messages in step with their edits and deletions. */
export class Copier {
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
    this.#table = new EventTable<Extras>(sql, log * SPAN, ['log', 'by_agent', 'document', 'words'], (row) =>
      this.#forget(row),
    );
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

  copy(entry: IndexEntry, isNews: boolean): void {
    const { seq, json, actor, listing, target } = entry;
    const pos = this.#log * SPAN + seq;
    const event = JSON.parse(json) as NostrEvent;
    if (event.kind === Kind.edit) this.#applyEdit(target, event);
    const text = searchableText(event);
    const words = text === undefined ? null : documentWords({ pos, actor, kind: event.kind }, text);
    const document = words === null ? null : this.#documents.newNumber(event.created_at);
    const by_agent = Number(listing !== null && (entry.byAgent === 1 || event.kind === Kind.systemLine));
    this.#table.insert(pos, event, json, entry, { log: this.#log, by_agent, document, words });
    if (document !== null) this.#documents.add(document);
    if (listing !== null) this.#derive(pos, actor, event, undefined, isNews);
  }

  #applyEdit(messageId: string | null, edit: NostrEvent): void {
    const [row] = this.#sql.exec<Row>('SELECT * FROM events WHERE id = ?', messageId);
    if (!row) return;
    this.#forget(row);
    this.#sql.exec('UPDATE events SET words = ? WHERE pos = ?', documentWords(row, edit.content), row.pos);
    if (row.document !== null) this.#documents.add(row.document);
    this.#derive(row.pos, row.actor, JSON.parse(row.json), edit, false);
  }

  #derive(pos: number, actor: string, message: NostrEvent, edit: NostrEvent | undefined, isNews: boolean): void {
    const needsAction = Number(message.kind === Kind.systemLine);
    for (const recipient of this.#recipients(actor, message, edit)) {
      this.#sql.exec('INSERT INTO notices VALUES (?, ?, ?, ?)', recipient, pos, message.created_at, needsAction);
      if (isNews) this.#pushes.add(recipient, pos, message.created_at);
    }
    for (const { sha256, name } of attachmentsOf(message)) {
      this.#sql.exec('INSERT OR IGNORE INTO attachments VALUES (?, ?, ?)', sha256, pos, name);
    }
  }

  #forget({ pos, actor, listing, document, words, edit, json }: Row): void {
    if (document !== null && words !== null) this.#documents.remove(document, words);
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
