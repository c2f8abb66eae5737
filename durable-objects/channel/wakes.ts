import { type ChannelFacts, canRead } from '../../core/admission.ts';
import { personsCause } from '../../core/causes.ts';
import type { WakeMessage } from '../../platform/env.ts';
import { logFault } from '../../platform/log.ts';
import type { Wake } from '../../platform/object-apis.ts';
import type { Cause } from '../../protocol/views.ts';
import type { EventLog, EventRow } from '../log/event-log.ts';

export const WAKES_SCHEMA = 'CREATE TABLE wakes (seq INTEGER PRIMARY KEY, mentioned TEXT NOT NULL);';

const QUEUE_BATCH = 100;

export function causeOf(row: EventRow): Cause {
  return row.cause === null ? personsCause(row.id, row.actor) : JSON.parse(row.cause);
}

/** Mentions that have not been handed over yet. The Queue loses messages, so each stays here until it has been. */
export class Wakes {
  readonly #sql: SqlStorage;
  readonly #log: EventLog;
  readonly #channel: ChannelFacts;
  readonly #queue: Queue<WakeMessage>;

  constructor(sql: SqlStorage, log: EventLog, channel: ChannelFacts, queue: Queue<WakeMessage>) {
    this.#sql = sql;
    this.#log = log;
    this.#channel = channel;
    this.#queue = queue;
  }

  add(seq: number, mentioned: string[]): void {
    this.#sql.exec('INSERT INTO wakes VALUES (?, ?)', seq, JSON.stringify(mentioned));
  }

  remove(seq: number): void {
    this.#sql.exec('DELETE FROM wakes WHERE seq = ?', seq);
  }

  find(seq: number): Wake | undefined {
    const [pending] = this.#sql.exec<{ mentioned: string }>('SELECT mentioned FROM wakes WHERE seq = ?', seq);
    const row = pending && this.#log.at(seq);
    if (!pending || !row) return undefined;
    const mentioned = JSON.parse(pending.mentioned) as string[];
    return {
      channelId: this.#channel.id,
      seq,
      eventId: row.id,
      threadId: row.root ?? row.id,
      asker: row.actor,
      cause: causeOf(row),
      mentioned: mentioned.map((pubkey) => ({ pubkey, canRead: canRead(this.#channel, pubkey) })),
    };
  }

  /** Queues one batch of the wakes after `cursor`, and gives the new cursor. */
  async queueAfter(cursor: number): Promise<number> {
    const { head } = this.#log;
    const seqs = this.#pendingAfter(cursor);
    if (seqs.length > 0)
      await this.#queue.sendBatch(seqs.map((seq) => ({ body: { channelId: this.#channel.id, seq } })));
    return seqs[QUEUE_BATCH - 1] ?? head;
  }

  /** Queues the oldest pending wakes once more. Tells whether there were none. */
  async queueAgain(): Promise<boolean> {
    if (this.#pendingAfter(0).length === 0) return true;
    await this.queueAfter(0).catch((error: unknown) =>
      logFault('queueing wakes', error, { channel: this.#channel.id }),
    );
    return false;
  }

  #pendingAfter(cursor: number): number[] {
    const rows = this.#sql.exec<{ seq: number }>(
      'SELECT seq FROM wakes WHERE seq > ? ORDER BY seq LIMIT ?',
      cursor,
      QUEUE_BATCH,
    );
    return rows.toArray().map(({ seq }) => seq);
  }
}
