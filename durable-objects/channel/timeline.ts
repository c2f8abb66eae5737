import type { HistoryRequest, MessageFacts, Order, Thread, ThreadRequest } from '../../operations/ports.ts';
import { Address } from '../../protocol/addresses.ts';
import type { NostrEvent } from '../../protocol/event.ts';
import { Kind, MESSAGE_KINDS } from '../../protocol/kinds.ts';
import { LIMITS } from '../../protocol/limits.ts';
import { type Outcome, unknownMessage } from '../../protocol/refusal.ts';
import type { CanvasView, MessageView, Page, ThreadSummary } from '../../protocol/views.ts';
import { type EventLog, THREAD_GOES_ON } from '../log/event-log.ts';
import { Conditions, takeWithin } from '../shared/conditions.ts';
import { MESSAGE_COLUMNS, type MessageRow, messageViews } from '../shared/message-views.ts';

const SUMMARY_PARTICIPANTS = 10;
const PREVIEW_LENGTH = 600;

const listed = (): Conditions => new Conditions().add('listing IS NOT NULL');

function beyond(conditions: Conditions, order: Order, cursor: string | number | null | undefined): Conditions {
  if (cursor === undefined || cursor === null) return conditions;
  return conditions.add(order === 'newest' ? 'pos < ?' : 'pos > ?', Number(cursor));
}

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
    return row?.listing ? this.#views([row])[0] : undefined;
  }

  factsOf(eventId: string, reader: string, emoji: string | undefined): Outcome<MessageFacts> {
    const message = this.message(eventId);
    if (!message) return unknownMessage(eventId);
    return {
      pin_id: this.#log.at(Address.pin(eventId))?.id,
      reaction_id: emoji === undefined ? undefined : this.#log.at(Address.reaction(eventId, reader, emoji))?.id,
      own: message.pubkey === reader ? { content: message.content, mentions: message.mentions } : undefined,
    };
  }

  history(request: HistoryRequest): Page<MessageView> {
    const { limit, order, cursor, before, topLevel, withThreads } = request;
    // The plus keeps SQLite off the index on time, which would make it sort the whole channel.
    const conditions = beyond(listed(), order, cursor).addIfGiven('+created_at < ?', before);
    const page = topLevel
      ? this.#withDeletedRoots(this.#page(conditions.add("listing = 'top'"), order, limit), request)
      : this.#page(conditions, order, limit);
    for (const message of withThreads ? page.items : []) {
      const summary = message.depth === 0 ? this.#summary(message.event_id) : undefined;
      if (summary?.descendant_count)
        message.thread_summary = { ...summary, last_answer: this.#lastAnswer(message.event_id) };
    }
    return page;
  }

  thread({ eventId, limit, order, cursor, depthLimit }: ThreadRequest): Outcome<Thread> {
    const place = this.#log.placeOf(eventId);
    const root = place && this.#root(place.root ?? eventId);
    if (!root) return unknownMessage(eventId);
    const conditions = beyond(listed(), order, cursor)
      .add('root = ?', root.event_id)
      .addIfGiven('depth <= ?', depthLimit);
    const { items, next_cursor } = this.#page(conditions, order, limit);
    const summary = this.#summary(root.event_id);
    return {
      root: { ...root, thread_summary: summary },
      replies: items,
      total_replies: summary.descendant_count,
      next_cursor,
    };
  }

  /** What was last said in a thread, with its root, or without one in the whole channel. Oldest first. */
  latestOf(rootId: string | undefined): MessageView[] {
    const root = rootId === undefined ? undefined : this.message(rootId);
    const conditions = listed().add(`+kind != ${Kind.systemLine}`).addIfGiven('root = ?', rootId);
    const latest = this.#page(conditions, 'newest', LIMITS.promptMessages, LIMITS.promptBytes).items.reverse();
    return root ? [root, ...latest] : latest;
  }

  pins(): MessageView[] {
    const pinned = `SELECT substr(address, 1, 64) FROM events WHERE kind = ${Kind.pin} AND kind != ${Kind.message}`;
    return this.#page(new Conditions().add(`id IN (${pinned})`), 'newest', LIMITS.pinsPerChannel).items;
  }

  canvas(): CanvasView {
    const row = this.#log.byAddress(Address.canvas(this.#channelId));
    if (!row) return { content: null, revision: 0, updated_at: null, author: null };
    const { content } = JSON.parse(row.json) as NostrEvent;
    return { content, revision: row.pos, updated_at: row.created_at, author: row.actor };
  }

  lastMessageAt(): number | null {
    const statement = `SELECT created_at FROM events WHERE kind IN (${MESSAGE_KINDS}) ORDER BY pos DESC LIMIT 1`;
    return this.#sql.exec<{ created_at: number }>(statement).toArray()[0]?.created_at ?? null;
  }

  #page(conditions: Conditions, order: Order, limit: number, maxBytes = LIMITS.pageBytes): Page<MessageView> {
    const cursor = this.#sql.exec<MessageRow>(
      `SELECT ${MESSAGE_COLUMNS} FROM events WHERE ${conditions} ORDER BY pos ${order === 'newest' ? 'DESC' : 'ASC'} LIMIT ?`,
      ...conditions.values,
      limit + 1,
    );
    const { rows, cut } = takeWithin(cursor, maxBytes);
    const items = this.#views(rows.slice(0, limit));
    return { items, next_cursor: cut || rows.length > limit ? String(items.at(-1)?.seq) : null };
  }

  #root(rootId: string): MessageView | undefined {
    return this.message(rootId) ?? this.#deletedRoots(new Conditions().add('id = ?', rootId))[0];
  }

  /** Without its root, a thread could not be reached from the top level. */
  #withDeletedRoots(page: Page<MessageView>, { order, cursor, before, limit }: HistoryRequest): Page<MessageView> {
    const inRange = beyond(
      beyond(new Conditions(), order, cursor),
      order === 'newest' ? 'oldest' : 'newest',
      page.next_cursor,
    );
    const all = [...page.items, ...this.#deletedRoots(inRange.addIfGiven('created_at < ?', before))];
    all.sort((one, other) => (order === 'newest' ? other.seq - one.seq : one.seq - other.seq));
    return {
      items: all.slice(0, limit),
      next_cursor: all.length > limit ? String(all[limit - 1]?.seq) : page.next_cursor,
    };
  }

  #deletedRoots(conditions: Conditions): MessageView[] {
    const blank = "json_object('id', id, 'kind', kind, 'created_at', created_at, 'tags', json_array(), 'content', '')";
    const rows = this.#sql.exec<MessageRow>(
      `SELECT pos, actor, parent, root, depth, NULL AS edit, ${blank} AS json FROM gone
        WHERE ${conditions} AND depth = 0 AND ${THREAD_GOES_ON}`,
      ...conditions.values,
    );
    return this.#views(rows.toArray()).map((message) => ({ ...message, deleted: true }));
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

  #lastAnswer(rootId: string): ThreadSummary['last_answer'] {
    return this.#sql
      .exec<{ pubkey: string; content: string }>(
        `SELECT actor AS pubkey, substr(coalesce(edit, json) ->> 'content', 1, ${PREVIEW_LENGTH}) AS content FROM events
          WHERE root = ? AND listing IS NOT NULL AND cause IS NOT NULL ORDER BY pos DESC LIMIT 1`,
        rootId,
      )
      .toArray()[0];
  }

  #views(rows: MessageRow[]): MessageView[] {
    return messageViews(this.#sql, rows, (pos) => [this.#channelId, pos]);
  }
}
