import { agentLineOf, endingOf, standingOf } from '../../protocol/agent-lines.ts';
import { attachmentsOf } from '../../protocol/attachments.ts';
import type { NostrEvent } from '../../protocol/event.ts';
import { Kind } from '../../protocol/kinds.ts';
import { envelopeOf } from '../../protocol/mail.ts';
import { currentMentions, emojiKey, VOTES } from '../../protocol/message-events.ts';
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

function viewOf(row: MessageRow, locate: Locate): MessageView {
  const event = JSON.parse(row.json) as NostrEvent;
  const edit = row.edit === null ? undefined : (JSON.parse(row.edit) as NostrEvent);
  const line = agentLineOf(event);
  const attachments = attachmentsOf(event);
  const [channel_id, seq] = locate(row.pos);
  const message: MessageView = {
    event_id: event.id,
    channel_id,
    seq,
    pubkey: row.actor,
    // Handles are not a log's business; the caller adds them. No handle has brackets.
    name: line ? '[relay]' : null,
    content: line?.text ?? (edit ?? event).content,
    kind: event.kind,
    created_at: event.created_at,
    parent_event_id: row.parent,
    root_event_id: row.root,
    depth: row.depth ?? 0,
    mentions: currentMentions(event, edit),
  };
  if (line?.type === 'ask_ended') message.ending = endingOf(event);
  if (line?.type === 'approval_request') message.approval_token = line.approval_token;
  const mail = event.pubkey === row.actor ? undefined : envelopeOf(event);
  if (mail) message.mail = mail;
  if (edit) message.edited_at = edit.created_at;
  if (attachments.length > 0) message.attachments = attachments;
  return message;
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
