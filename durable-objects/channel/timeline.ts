import { unknownMessage } from '../../core/rules/message.ts';
import type { HistoryRequest, Thread, ThreadRequest } from '../../operations/ports.ts';
import { type NostrEvent, tagValues } from '../../protocol/event.ts';
import { Kind, MESSAGE_KINDS } from '../../protocol/kinds.ts';
import { LIMITS } from '../../protocol/limits.ts';
import type { Outcome } from '../../protocol/refusal.ts';
import { endingOf } from '../../protocol/relay-events.ts';
import type { MessageView, Page, ThreadSummary } from '../../protocol/views.ts';
import type { EventLog, EventRow } from '../log/event-log.ts';
import { Conditions, takeWithin } from '../shared/conditions.ts';

const SUMMARY_PARTICIPANTS = 10;

type MessageRow = Pick<EventRow, 'pos' | 'actor' | 'parent' | 'root' | 'depth' | 'json'>;

const listed = (): Conditions => new Conditions().add('listing IS NOT NULL');
const asNumber = (cursor: string | undefined): number | undefined =>
  cursor === undefined ? undefined : Number(cursor);

/** A channel's messages as people and agents read them, in the order of its log. */
export class Timeline {
  readonly #channelId: string;
  readonly #sql: SqlStorage;
  readonly #log: EventLog;

  constructor(channelId: string, sql: SqlStorage, log: EventLog) {
    this.#channelId = channelId;
    this.#sql = sql;
    this.#log = log;
  }

  message(eventId: string): MessageView | undefined {
    const row = this.#log.byId(eventId);
    return row?.listing ? this.#view(row) : undefined;
  }

  history({ limit, cursor, before, topLevel, withThreads }: HistoryRequest): Page<MessageView> {
    // The plus keeps SQLite off the index on time, which would make it sort the whole channel.
    const conditions = listed().addIfGiven('pos < ?', asNumber(cursor)).addIfGiven('+created_at < ?', before);
    const page = this.#page(topLevel ? conditions.add("listing = 'top'") : conditions, 'DESC', limit);
    for (const message of withThreads ? page.items : []) {
      const summary = message.depth === 0 ? this.#summary(message.event_id) : undefined;
      if (summary?.descendant_count) message.thread_summary = summary;
    }
    return page;
  }

  thread({ eventId, limit, cursor, depthLimit }: ThreadRequest): Outcome<Thread> {
    const message = this.message(eventId);
    const root = message?.root_event_id ? this.message(message.root_event_id) : message;
    if (!root) return unknownMessage(eventId);
    const conditions = listed()
      .add('root = ?', root.event_id)
      .addIfGiven('pos > ?', asNumber(cursor))
      .addIfGiven('depth <= ?', depthLimit);
    const { items, next_cursor } = this.#page(conditions, 'ASC', limit);
    const summary = this.#summary(root.event_id);
    return {
      root: { ...root, thread_summary: summary },
      replies: items,
      total_replies: summary.descendant_count,
      next_cursor,
    };
  }

  /** The root of a message's thread and the latest replies before the message, oldest first. */
  leadingUpTo({ root_event_id: rootId, seq }: MessageView): MessageView[] {
    const root = rootId === null ? undefined : this.message(rootId);
    if (!root) return [];
    const conditions = listed().add('root = ? AND pos < ?', rootId, seq);
    return [root, ...this.#page(conditions, 'DESC', LIMITS.promptMessages - 1, LIMITS.promptBytes).items.reverse()];
  }

  lastMessageAt(): number | null {
    const statement = `SELECT created_at FROM events WHERE kind IN (${MESSAGE_KINDS}) ORDER BY pos DESC LIMIT 1`;
    return this.#sql.exec<{ created_at: number }>(statement).toArray()[0]?.created_at ?? null;
  }

  #page(conditions: Conditions, order: 'ASC' | 'DESC', limit: number, maxBytes = LIMITS.pageBytes): Page<MessageView> {
    const cursor = this.#sql.exec<MessageRow>(
      `SELECT pos, actor, parent, root, depth, json FROM events WHERE ${conditions} ORDER BY pos ${order} LIMIT ?`,
      ...conditions.values,
      limit + 1,
    );
    const { rows, cut } = takeWithin(cursor, maxBytes);
    const items = rows.slice(0, limit).map((row) => this.#view(row));
    return { items, next_cursor: cut || rows.length > limit ? String(items.at(-1)?.seq) : null };
  }

  #summary(rootId: string): ThreadSummary {
    const authors = this.#sql
      .exec<{ actor: string; direct: number; total: number; latest: number; spoke: number }>(
        `SELECT actor, sum(depth = 1) AS direct, count(*) AS total, max(created_at) AS latest,
            max(kind != ${Kind.systemLine}) AS spoke
          FROM events WHERE root = ? AND listing IS NOT NULL GROUP BY actor ORDER BY min(pos)`,
        rootId,
      )
      .toArray();
    const speakers = authors.filter(({ spoke }) => spoke);
    return {
      reply_count: authors.reduce((sum, { direct }) => sum + direct, 0),
      descendant_count: authors.reduce((sum, { total }) => sum + total, 0),
      last_reply_at: authors.length > 0 ? Math.max(...authors.map(({ latest }) => latest)) : null,
      participants: speakers.slice(0, SUMMARY_PARTICIPANTS).map(({ actor }) => actor),
    };
  }

  #view(row: MessageRow): MessageView {
    const event = JSON.parse(row.json) as NostrEvent;
    const ending = endingOf(event);
    return {
      event_id: event.id,
      channel_id: this.#channelId,
      seq: row.pos,
      pubkey: row.actor,
      // Handles are not a channel's business; the caller adds them. No handle has brackets.
      name: ending ? '[relay]' : null,
      content: ending?.text ?? event.content,
      kind: event.kind,
      created_at: event.created_at,
      parent_event_id: row.parent,
      root_event_id: row.root,
      depth: row.depth ?? 0,
      mentions: tagValues(event, 'p'),
      ...(ending && { ending }),
    };
  }
}
