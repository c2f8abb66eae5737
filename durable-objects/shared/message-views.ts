import { agentLineOf, standingOf } from '../../protocol/agent-lines.ts';
import { Kind } from '../../protocol/kinds.ts';
import { emojiKey, VOTES } from '../../protocol/message-events.ts';
import { messageView } from '../../protocol/message-view.ts';
import type { MessageView, ReactionView } from '../../protocol/views.ts';
import type { StoredRow } from './event-table.ts';

const USERS_SHOWN = 10;

export const MESSAGE_COLUMNS = 'pos, actor, parent, root, depth, edit, json';

export type MessageRow = Pick<StoredRow, 'pos' | 'actor' | 'parent' | 'root' | 'depth' | 'edit' | 'json'>;
export type Locate = (pos: number) => [log: string, seq: number];

type Mark = { message: string; kind: number; actor: string; content: string };

function marksOn(sql: SqlStorage, messageIds: string[]): Mark[] {
  const statement = `SELECT ids.value AS message, kind, actor, events.json ->> 'content' AS content
    FROM json_each(?) ids CROSS JOIN events ON address > ids.value || ':' AND address < ids.value || ';'
    WHERE +kind != ${Kind.edit} ORDER BY pos`;
  return messageIds.length === 0 ? [] : sql.exec<Mark>(statement, JSON.stringify(messageIds)).toArray();
}

function tallyReactions(marks: Mark[], usersShown: number): ReactionView[] {
  const reactions = marks.filter(({ kind }) => kind === Kind.reaction);
  return Array.from(
    Map.groupBy(reactions, ({ content }) => emojiKey(content)),
    ([key, same]) => ({
      emoji: same[0]?.content.trim() || key,
      count: same.length,
      users: same.slice(0, usersShown).map(({ actor }) => actor),
    }),
  );
}

export function reactionsTo(sql: SqlStorage, messageId: string): ReactionView[] {
  return tallyReactions(marksOn(sql, [messageId]), Number.POSITIVE_INFINITY);
}

function applyMarks(message: MessageView, marks: Mark[]): void {
  const reactions = tallyReactions(marks, USERS_SHOWN);
  const votes = marks.filter(({ kind }) => kind === Kind.vote);
  const [up = 0, down = 0] = [VOTES.up, VOTES.down].map(
    (vote) => votes.filter(({ content }) => content === vote).length,
  );
  const asks = marks.flatMap((mark) => standingOf(agentLineOf(mark)) ?? []);
  if (asks.length > 0) message.asks = asks;
  if (reactions.length > 0) message.reactions = reactions;
  if (up + down > 0) message.votes = { score: up - down, up, down };
  if (marks.some(({ kind }) => kind === Kind.pin)) message.pinned = true;
}

function viewOf({ pos, json, edit, ...place }: MessageRow, locate: Locate): MessageView {
  const [channelId, seq] = locate(pos);
  return messageView(JSON.parse(json), { ...place, channelId, seq }, edit === null ? undefined : JSON.parse(edit));
}

/** Messages as they stand now: edited, and with their reactions, votes and pins. */
export function messageViews(sql: SqlStorage, rows: MessageRow[], locate: Locate): MessageView[] {
  const messages = rows.map((row) => viewOf(row, locate));
  const marks = Map.groupBy(
    marksOn(
      sql,
      messages.map(({ event_id }) => event_id),
    ),
    ({ message }) => message,
  );
  for (const message of messages) {
    const own = marks.get(message.event_id);
    if (own) applyMarks(message, own);
  }
  return messages;
}
