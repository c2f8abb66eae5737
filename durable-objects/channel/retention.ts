import { Address } from '../../protocol/addresses.ts';
import { draftInChannel } from '../../protocol/channel-events.ts';
import { nowSeconds } from '../../protocol/event.ts';
import { Kind } from '../../protocol/kinds.ts';
import { THREAD_GOES_ON } from '../log/event-log.ts';
import { EXPIRES, expiredThrough } from '../shared/event-table.ts';
import type { Room } from './room.ts';

const DAY_SECONDS = 86_400;
// Each round stores a record, so a busy channel gathers an hour's worth for it.
const GATHERING_SECONDS = 3600;
const ERASED_AT_ONCE = 200;

type Entry = { pos: number; created_at: number };

/** Erases what is older than the channel's setting. The record of it is in the log, so the `Index` and D1 follow. */
export class Retention {
  readonly #sql: SqlStorage;
  readonly #room: Room;

  constructor(sql: SqlStorage, room: Room) {
    this.#sql = sql;
    this.#room = room;
  }

  /** The date up to which events have had their time. Undefined if the channel keeps everything. */
  get #cutoff(): number | undefined {
    const days = this.#room.roster.state?.retention_days;
    return days ? nowSeconds() - days * DAY_SECONDS : undefined;
  }

  /** One round of erasing, if one is due, and the alarm for the next. */
  async enforce(): Promise<void> {
    const { journal } = this.#room;
    if (this.#secondsLeft() <= 0) await journal.commit(() => this.#eraseSome());
    const seconds = this.#secondsLeft();
    if (Number.isFinite(seconds)) journal.alarm.ringBy(Date.now() + Math.max(0, seconds) * 1000);
  }

  #oldest(count: number): Entry[] {
    return this.#sql
      .exec<Entry>(`SELECT pos, created_at FROM events WHERE ${EXPIRES} ORDER BY pos LIMIT ?`, count)
      .toArray();
  }

  #secondsLeft(): number {
    const cutoff = this.#cutoff;
    const [oldest] = cutoff === undefined ? [] : this.#oldest(1);
    return oldest && cutoff ? oldest.created_at + GATHERING_SECONDS - cutoff : Number.POSITIVE_INFINITY;
  }

  #eraseSome(): void {
    const { id, records } = this.#room;
    const cutoff = this.#cutoff ?? 0;
    const oldest = this.#oldest(ERASED_AT_ONCE);
    const firstKept = oldest.findIndex(({ created_at }) => created_at > cutoff);
    const last = firstKept < 0 ? oldest.at(-1) : oldest[firstKept - 1];
    if (!last) return;
    const draft = draftInChannel(Kind.deletion, id, [['until', String(last.created_at)]], 'expired');
    records.write(draft, { address: Address.expiry(id), target: expiredThrough(last.pos) });
    // None of these could be sent again, being too old.
    this.#sql.exec(`DELETE FROM gone WHERE pos <= ? AND NOT (depth IS 0 AND ${THREAD_GOES_ON})`, last.pos);
  }
}
