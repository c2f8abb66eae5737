import type { Ask } from '../../core/asks.ts';
import type { Mail } from '../../core/mail.ts';
import type { Task } from '../../core/tasks.ts';
import type { Submission } from '../../platform/object-apis.ts';
import { LIMITS } from '../../protocol/limits.ts';
import type { Sent } from '../../protocol/mail.ts';

// `parcel` is there until D1 and the channel have the mail. `due_at` is there while it is being waited for.
export const SENT_SCHEMA = `
  CREATE TABLE sent (
    position INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, message_id TEXT NOT NULL, record TEXT NOT NULL,
    parcel TEXT, due_at INTEGER);
  CREATE INDEX sent_by_message ON sent (message_id);
  CREATE INDEX unposted_mail ON sent (position) WHERE parcel IS NOT NULL;
  CREATE INDEX awaited_mail ON sent (due_at) WHERE due_at IS NOT NULL;`;

/** All that sending some mail takes. Each step of it is safe to repeat. */
export interface Parcel {
  /** The mail comes last, after the event that opens its DM if it needs one. */
  submissions: Submission[];
  task?: Task;
  /** How it counts among a task's replies. */
  reply?: { taskId: string; id: string };
}

export interface SentRecord {
  mail: Mail;
  to: Pick<Ask['agent'], 'pubkey' | 'name'>;
  sent: Sent;
  /** Tells a repeated call from another one with the same idempotency key. */
  digest?: string;
  parcel?: Parcel;
}

/** What an agent has sent, with the deadline of each task and question. */
export class SentMail {
  readonly #sql: SqlStorage;

  constructor(sql: SqlStorage) {
    this.#sql = sql;
  }

  add({ parcel, ...record }: SentRecord, dueAt?: number): void {
    const values = [
      record.mail.id,
      record.sent.message_id,
      JSON.stringify(record),
      parcel ? JSON.stringify(parcel) : null,
      dueAt ?? null,
    ];
    this.#sql.exec('INSERT INTO sent VALUES (NULL, ?, ?, ?, ?, ?) ON CONFLICT DO NOTHING', ...values);
    this.#sql.exec(
      'DELETE FROM sent WHERE position < (SELECT max(position) FROM sent) - ? AND +parcel IS NULL AND +due_at IS NULL',
      LIMITS.inboxHistory,
    );
  }

  find(id: string): SentRecord | undefined {
    return this.#select('id = ?', id)[0];
  }

  withMessage(messageId: string): SentRecord | undefined {
    return this.#select('message_id = ?', messageId)[0];
  }

  unposted(limit: number): SentRecord[] {
    return this.#select('parcel IS NOT NULL ORDER BY position LIMIT ?', limit);
  }

  overdue(now: number, limit: number): SentRecord[] {
    return this.#select('due_at <= ? AND parcel IS NULL ORDER BY due_at LIMIT ?', now, limit);
  }

  nextDeadline(after: number): number | undefined {
    return (
      this.#sql.exec<{ at: number | null }>('SELECT min(due_at) AS at FROM sent WHERE due_at > ?', after).one().at ??
      undefined
    );
  }

  markPosted(id: string): void {
    this.#sql.exec('UPDATE sent SET parcel = NULL WHERE id = ?', id);
  }

  disarm(id: string): void {
    this.#sql.exec('UPDATE sent SET due_at = NULL WHERE id = ? AND due_at IS NOT NULL', id);
  }

  remove(id: string): void {
    this.#sql.exec('DELETE FROM sent WHERE id = ?', id);
  }

  #select(condition: string, ...values: SqlStorageValue[]): SentRecord[] {
    const rows = this.#sql.exec<{ record: string; parcel: string | null }>(
      `SELECT record, parcel FROM sent WHERE ${condition}`,
      ...values,
    );
    return Array.from(rows, ({ record, parcel }) => ({
      ...JSON.parse(record),
      parcel: parcel ? JSON.parse(parcel) : undefined,
    }));
  }
}
