import { addNames, findIdentities } from '../../platform/d1/identities.ts';
import type { Env } from '../../platform/env.ts';
import { sendPush } from '../../platform/web-push.ts';
import { Address } from '../../protocol/addresses.ts';
import { backoffMs } from '../../protocol/backoff.ts';
import { nowSeconds } from '../../protocol/event.ts';
import { isDmId } from '../../protocol/keys.ts';
import { Kind } from '../../protocol/kinds.ts';
import { isMuted, messagePath, type PushPayload } from '../../protocol/notifications.ts';
import type { FeedItem } from '../../protocol/views.ts';
import { Alarm } from '../shared/alarm.ts';
import { MESSAGE_COLUMNS, type MessageRow } from '../shared/message-views.ts';
import { markersOf, READ_SEQ } from './feed.ts';
import { readableBy, SPAN } from './layout.ts';
import { Logs } from './logs.ts';

/** Whoever is looking at a message has marked it as read by then. */
const GRACE_MS = 3000;
/** Anything older is being copied again, and is no news. */
const NEWS_SECONDS = 3600;
const ATTEMPTS = 5;
const LONGEST_RETRY_MS = 600_000;
const PUSHES_AT_ONCE = 24;
const DEVICES = 10;
const BODY_LENGTH = 300;

type Due = { recipient: string; message: number; device: string; attempts: number };

/** SQL for the events at addresses under a prefix, which it binds twice, unless they are blank. */
const SET_UNDER = "address > ? AND address < ? || '~' AND json ->> 'content' != ''";

export function mutedBy(sql: SqlStorage, reader: string): string[] {
  const prefix = Address.mute(reader, '');
  const rows = sql.exec<{ address: string }>(`SELECT address FROM events WHERE ${SET_UNDER}`, prefix, prefix);
  return rows.toArray().map(({ address }) => address.slice(prefix.length));
}

function payloadOf(item: FeedItem): PushPayload {
  const who = item.kind === Kind.systemLine ? 'Needs you' : item.name;
  return {
    title: isDmId(item.channel_id) ? `${who}` : `${who} in #${item.channel_name}`,
    body: (item.content || 'Sent a file').slice(0, BODY_LENGTH).toWellFormed(),
    tag: item.event_id,
    path: messagePath(item),
  };
}

/** Sends each notice to its recipient's browsers, unless they have read or muted it. */
export class Pushes {
  readonly #sql: SqlStorage;
  readonly #kv: SyncKvStorage;
  readonly #env: Env;
  readonly #alarm: Alarm;

  constructor(storage: DurableObjectStorage, env: Env) {
    this.#sql = storage.sql;
    this.#kv = storage.kv;
    this.#env = env;
    this.#alarm = new Alarm(storage);
  }

  /** It writes nothing for a recipient who has no subscription. */
  add(recipient: string, message: number, dated: number): void {
    if (dated < nowSeconds() - NEWS_SECONDS) return;
    const prefix = Address.pushSubscription(recipient, '');
    const devices = this.#sql.exec<{ id: string }>(
      `SELECT id FROM events WHERE ${SET_UNDER} ORDER BY +pos DESC LIMIT ${DEVICES}`,
      prefix,
      prefix,
    );
    for (const { id } of devices.toArray().filter(({ id }) => !this.#kv.get(`gone:${id}`))) {
      this.#sql.exec(
        'INSERT OR IGNORE INTO pushes VALUES (?, ?, ?, 0, ?)',
        message,
        id,
        recipient,
        Date.now() + GRACE_MS,
      );
      this.#ringForNext();
    }
  }

  async onAlarm(): Promise<void> {
    this.#alarm.rang();
    const due = this.#sql
      .exec<Due>(`SELECT * FROM pushes WHERE due_at <= ? ORDER BY due_at LIMIT ${PUSHES_AT_ONCE}`, Date.now())
      .toArray();
    await Promise.all(
      due.map(async (push) => {
        const { message, device, attempts } = push;
        const isDone = (await this.#send(push).catch(() => false)) || attempts + 1 === ATTEMPTS;
        const again = Date.now() + backoffMs(attempts + 1, GRACE_MS, LONGEST_RETRY_MS);
        if (isDone) this.#sql.exec('DELETE FROM pushes WHERE message = ? AND device = ?', message, device);
        else
          this.#sql.exec(
            'UPDATE pushes SET attempts = attempts + 1, due_at = ? WHERE message = ? AND device = ?',
            again,
            message,
            device,
          );
      }),
    );
    this.#ringForNext();
  }

  #ringForNext(): void {
    const { next } = this.#sql.exec<{ next: number | null }>('SELECT min(due_at) AS next FROM pushes').one();
    if (next !== null) this.#alarm.ringBy(next);
  }

  #unread({ recipient, message }: Due): FeedItem | undefined {
    const conditions = readableBy(recipient)
      .add('pos = ?', message)
      .add(
        `pos % ${SPAN} > (SELECT coalesce(${READ_SEQ}, 0) FROM logs WHERE number = events.log)`,
        markersOf(recipient),
      );
    const rows = this.#sql.exec<MessageRow>(
      `SELECT ${MESSAGE_COLUMNS} FROM events WHERE ${conditions}`,
      ...conditions.values,
    );
    const [item] = new Logs(this.#sql).items(rows.toArray());
    return item && (item.kind === Kind.systemLine || !isMuted(mutedBy(this.#sql, recipient), item)) ? item : undefined;
  }

  /** False if it is to be tried again. */
  async #send(push: Due): Promise<boolean> {
    const { recipient, device } = push;
    const item = this.#unread(push);
    const [target] = this.#sql.exec<{ content: string }>(
      "SELECT json ->> 'content' AS content FROM events WHERE id = ?",
      device,
    );
    if (!item || !target) return true;
    const [identities] = await Promise.all([findIdentities(this.#env, [recipient]), addNames(this.#env, [item])]);
    if (identities.get(recipient)?.disabled !== false) return true;
    const outcome = await sendPush(this.#env, JSON.parse(target.content), payloadOf(item));
    if (outcome === 'gone') this.#kv.put(`gone:${device}`, true);
    return outcome !== 'later';
  }
}
