import type { Part } from '../../platform/index/parts.ts';
import type { IndexFeed } from '../../platform/object-apis.ts';
import { Copier, type Stores } from './copier.ts';
import { Documents } from './documents.ts';
import { SPAN, withinLog } from './layout.ts';
import type { Pushes } from './pushes.ts';

type LogRow = { number: number; access_seq: number; head: number };

function findLog(sql: SqlStorage, name: string): LogRow | undefined {
  const [known] = sql.exec<LogRow>(
    `SELECT number, access_seq, coalesce((SELECT max(pos) FROM events WHERE ${withinLog('number')}), 0) % ${SPAN} AS head
      FROM logs WHERE name = ?`,
    name,
  );
  return known;
}

/** No other part gives the same number, so a position means one event in all of them. */
function addLog({ sql, part }: Stores, name: string): LogRow {
  const statement = `INSERT INTO logs (number, name) SELECT coalesce(max(number), ?) + ?, ? FROM logs
    RETURNING number, access_seq, 0 AS head`;
  return sql.exec<LogRow>(statement, part.number, part.count, name).one();
}

/** Gives the log's head in the index. */
function applyFeed(stores: Stores, { log: name, after, entries, through, newsAfter, access }: IndexFeed): number {
  const known = findLog(stores.sql, name);
  if (!known && after > 0) return 0;
  const { number, access_seq, head } = known ?? addLog(stores, name);
  // A part that holds only its share of a log cannot tell a gap from what went to the others.
  if (head < after && through === undefined) return head;
  const copier = new Copier(stores, number, name);
  if (access && access.seq > access_seq) copier.setAccess(access);
  // A long channel is erased over several feeds, so that other logs are served in between.
  if (access?.deleted && copier.eraseSome(access.seq)) return after;
  for (const entry of entries) if (entry.seq > head) copier.copy(entry, entry.seq > newsAfter);
  return through ?? Math.max(head, entries.at(-1)?.seq ?? 0);
}

/** All that changes a part of the index. */
export class Intake {
  readonly #storage: DurableObjectStorage;
  readonly #pushes: Pushes;
  readonly #part: Part;

  constructor(storage: DurableObjectStorage, pushes: Pushes, part: Part) {
    this.#storage = storage;
    this.#pushes = pushes;
    this.#part = part;
  }

  /** Gives each log's head. */
  apply(feeds: IndexFeed[]): number[] {
    return this.#transaction((stores) => feeds.map((feed) => applyFeed(stores, feed)));
  }

  /** With the last of a log's events go its readers. It keeps its number, and so its place among equal dates. */
  forgetSome(name: string): boolean {
    return this.#transaction((stores) => {
      const log = findLog(stores.sql, name)?.number;
      if (log === undefined) return false;
      if (new Copier(stores, log, name).eraseSome(SPAN)) return true;
      stores.sql.exec('DELETE FROM members WHERE log = ?', log);
      stores.sql.exec('UPDATE logs SET open = 0, access_seq = 0 WHERE number = ?', log);
      return false;
    });
  }

  #transaction<Result>(work: (stores: Stores) => Result): Result {
    const { sql } = this.#storage;
    const stores = { sql, pushes: this.#pushes, part: this.#part, documents: new Documents(sql, this.#part) };
    return this.#storage.transactionSync(() => {
      const result = work(stores);
      stores.documents.flush();
      return result;
    });
  }
}
