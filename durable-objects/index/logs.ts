import { WORKSPACE_LOG } from '../../protocol/link.ts';
import type { FeedItem } from '../../protocol/views.ts';
import { Conditions } from '../shared/conditions.ts';
import { type MessageRow, messageViews } from '../shared/message-views.ts';
import { READER_MAY_READ_LOG, SPAN } from './layout.ts';

const FEW_LOGS = 32;

type Names = { name: string; title: string };

/** Finds logs by name and by position, for the length of one read. */
export class Logs {
  readonly #sql: SqlStorage;
  readonly #names = new Map<number, Names>();

  constructor(sql: SqlStorage) {
    this.#sql = sql;
  }

  readable(names: Iterable<string>, reader: string): number[] {
    const conditions = new Conditions().among('name', [...names]).add(READER_MAY_READ_LOG, reader);
    const rows = this.#sql.exec<{ number: number }>(
      `SELECT number FROM logs WHERE ${conditions}`,
      ...conditions.values,
    );
    return rows.toArray().map(({ number }) => number);
  }

  /**
   * The reader's channels, if they are few. A read that goes through the whole workspace, newest first,
   * could pass nearly all of it before it has a page for such a reader, so it should keep to these.
   */
  channelsIfFew(reader: string): number[] | undefined {
    const statement = `SELECT number FROM logs WHERE open AND name != ?
      UNION ALL SELECT log FROM members CROSS JOIN logs ON number = log WHERE pubkey = ? AND NOT open LIMIT ?`;
    const numbers = [...this.#sql.exec(statement, WORKSPACE_LOG, reader, FEW_LOGS + 1).raw<[number]>()].flat();
    return numbers.length <= FEW_LOGS ? numbers : undefined;
  }

  /** The same with the workspace's own log, which holds profiles. */
  allIfFew(reader: string): number[] | undefined {
    return this.channelsIfFew(reader)?.concat(this.readable([WORKSPACE_LOG], reader));
  }

  of(pos: number): Names {
    const log = Math.floor(pos / SPAN);
    const names =
      this.#names.get(log) ?? this.#sql.exec<Names>('SELECT name, title FROM logs WHERE number = ?', log).one();
    this.#names.set(log, names);
    return names;
  }

  readonly locate = (pos: number): [log: string, seq: number] => [this.of(pos).name, pos % SPAN];

  items(rows: MessageRow[]): FeedItem[] {
    const messages = messageViews(this.#sql, rows, this.locate);
    return messages.map((message, at) => Object.assign(message, { channel_name: this.of(rows[at]?.pos ?? 0).title }));
  }
}
