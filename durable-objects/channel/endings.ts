import type { Ask } from '../../core/asks.ts';
import { replyTarget } from '../../core/rules/message.ts';
import { LEASE_LOST, type Lease } from '../../protocol/harness.ts';
import type { Refusal } from '../../protocol/refusal.ts';
import { draftEndingLine, type Ending } from '../../protocol/relay-events.ts';
import type { EventLog } from '../log/event-log.ts';
import type { Records } from './records.ts';

export const ENDINGS_SCHEMA = `
  CREATE TABLE asks (id TEXT PRIMARY KEY, lease INTEGER NOT NULL DEFAULT 0, ending TEXT) WITHOUT ROWID;`;

type AskRow = { lease: number; ending: string | null };

/** The channel's half of "every ask ends once": it fences old leases, and stores one ending for each ask. */
export class Endings {
  readonly #sql: SqlStorage;
  readonly #log: EventLog;
  readonly #records: Records;

  constructor(sql: SqlStorage, log: EventLog, records: Records) {
    this.#sql = sql;
    this.#log = log;
    this.#records = records;
  }

  of(askId: string): Ending | undefined {
    const ending = this.#row(askId)?.ending;
    return ending ? JSON.parse(ending) : undefined;
  }

  fence(askId: string, leaseNumber: number): void {
    const statement =
      'INSERT INTO asks (id, lease) VALUES (?, ?) ON CONFLICT DO UPDATE SET lease = max(lease, excluded.lease)';
    this.#sql.exec(statement, askId, leaseNumber);
  }

  checkLease({ run_id, number }: Lease): Refusal | undefined {
    const row = this.#row(run_id);
    return row?.lease === number && row.ending === null ? undefined : LEASE_LOST;
  }

  /** Stores the ending with the relay's line about it, unless the ask has one. Gives the ending that stands. */
  end(ask: Ask, ending: Ending): Ending {
    const earlier = this.of(ask.id);
    if (earlier) return earlier;
    const statement = 'INSERT INTO asks (id, ending) VALUES (?, ?) ON CONFLICT DO UPDATE SET ending = excluded.ending';
    this.#sql.exec(statement, ask.id, JSON.stringify(ending));
    const place = this.#log.placeOf(ask.eventId) ?? { parent: null, root: ask.threadId, depth: 0 };
    const target = replyTarget(ask.eventId, place);
    this.#records.write(draftEndingLine(ask.channelId, target, ask.asker.pubkey, ending), {
      // An answer speaks for itself, so its line is for clients to read and not for a thread to show.
      listing: ending.outcome === 'answered' ? null : 'reply',
      ...target,
      depth: target.parent === ask.eventId ? place.depth + 1 : 1,
    });
    return ending;
  }

  #row(askId: string): AskRow | undefined {
    return this.#sql.exec<AskRow>('SELECT lease, ending FROM asks WHERE id = ?', askId).toArray()[0];
  }
}
