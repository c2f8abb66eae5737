import { canRead, type Membership } from '../../core/admission.ts';
import type { Ended } from '../../core/asks.ts';
import type { WakeMessage } from '../../platform/env.ts';
import { logFault } from '../../platform/log.ts';
import type { MessageWake, Tidings, Wake } from '../../platform/object-apis.ts';
import { isDmId } from '../../protocol/keys.ts';
import type { EventLog } from '../log/event-log.ts';

// A wake stands by itself, since its message may be deleted before it is handed over.
export const WAKES_SCHEMA = 'CREATE TABLE wakes (seq INTEGER PRIMARY KEY, wake TEXT NOT NULL);';

const QUEUE_BATCH = 100;

const PEOPLE_KEY = 'people';

export type PendingMessage = Omit<MessageWake, 'channelId' | 'targets'> & { asked: string[]; overhearing: string[] };

type PendingWake = Tidings & { message?: PendingMessage };

/** Wakes that have not been handed over yet. The Queue loses messages, so each stays here until it has been. */
export class Wakes {
  readonly #sql: SqlStorage;
  readonly #kv: SyncKvStorage;
  readonly #log: EventLog;
  readonly #channel: Membership;
  readonly #queue: Queue<WakeMessage>;

  constructor({ sql, kv }: DurableObjectStorage, log: EventLog, channel: Membership, queue: Queue<WakeMessage>) {
    this.#sql = sql;
    this.#kv = kv;
    this.#log = log;
    this.#channel = channel;
    this.#queue = queue;
  }

  /** Of a DM, where each message is for all the others. Without this, each would cost a wake. */
  get knownPeople(): string[] {
    return isDmId(this.#channel.id) ? (this.#kv.get(PEOPLE_KEY) ?? []) : [];
  }

  add(pending: PendingWake): void {
    this.#sql.exec('INSERT INTO wakes VALUES (?, ?)', pending.seq, JSON.stringify(pending));
  }

  /** A deleted channel writes no line for an ending, and then the wake goes past the head of the log. */
  addEnding(ended: Ended): number {
    const { last } = this.#sql.exec<{ last: number }>('SELECT coalesce(max(seq), 0) AS last FROM wakes').one();
    const seq = Math.max(this.#log.head, last + 1);
    this.add({ seq, ended });
    return seq;
  }

  remove(seq: number, people: string[]): void {
    this.#sql.exec('DELETE FROM wakes WHERE seq = ?', seq);
    const known = this.knownPeople;
    const learnt = people.filter(
      (pubkey) => this.#channel.state?.participant_pubkeys.includes(pubkey) && !known.includes(pubkey),
    );
    if (learnt.length > 0) this.#kv.put(PEOPLE_KEY, [...known, ...learnt]);
  }

  find(seq: number): Wake | undefined {
    const [row] = this.#sql.exec<{ wake: string }>('SELECT wake FROM wakes WHERE seq = ?', seq);
    if (!row) return undefined;
    const { message, ...tidings } = JSON.parse(row.wake) as PendingWake;
    const channelId = this.#channel.id;
    if (!message) return { ...tidings, channelId };
    const { asked, overhearing, ...pending } = message;
    const targets = [...asked, ...overhearing].map((pubkey) => ({
      pubkey,
      canRead: canRead(this.#channel, pubkey),
      overhears: overhearing.includes(pubkey),
    }));
    return { ...tidings, channelId, message: { ...pending, channelId, targets } };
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
