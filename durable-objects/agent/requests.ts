import type { Ask } from '../../core/asks.ts';
import { itemIdOf, senderOf, UNREADABLE } from '../../core/mail.ts';
import type { Request } from '../../protocol/harness.ts';
import { Kind } from '../../protocol/kinds.ts';
import type { MessageView } from '../../protocol/views.ts';
import type { Parts } from './parts.ts';

/** By event id. */
export type Messages = Map<string, MessageView>;

/** The messages that some asks bring. Their channels check that the agent may still read them. */
export async function messagesOf({ pubkey, objects }: Parts, asks: Ask[]): Promise<Messages> {
  const byChannel = Map.groupBy(asks, (ask) => (ask.returned ? ask.returned.source : ask)?.channelId);
  const found = await Promise.all(
    [...byChannel].map(([channelId, same]) =>
      channelId ? objects.channel(channelId, (channel) => channel.messages(pubkey, same.map(itemIdOf))) : [],
    ),
  );
  return new Map(found.flat().map((message) => [message.event_id, message]));
}

export const isMissing = (ask: Ask, messages: Messages): boolean => !ask.returned && !messages.has(ask.eventId);

export function messageOf(ask: Ask, messages: Messages): MessageView {
  const { pubkey, name } = senderOf(ask);
  return (
    messages.get(itemIdOf(ask)) ?? {
      event_id: itemIdOf(ask),
      channel_id: ask.channelId,
      seq: ask.seq,
      pubkey,
      name,
      content: ask.returned?.text ?? UNREADABLE,
      kind: Kind.systemLine,
      created_at: Math.floor(ask.askedAt / 1000),
      parent_event_id: null,
      root_event_id: null,
      depth: 0,
      mentions: [],
    }
  );
}

/** An ask as a harness is given it. */
export function requestOf(ask: Ask, messages: Messages): Request {
  const { asker, eventId, threadId, mail, returned } = ask;
  return {
    message: messageOf(ask, messages),
    asker,
    replyTo: { eventId, isTopLevel: eventId === threadId },
    mail: mail && {
      kind: mail.kind,
      priority: mail.priority,
      subject: mail.subject,
      task_id: mail.taskId,
      ...mail.terms,
      from: senderOf(ask).name,
      isReturned: returned !== undefined,
    },
  };
}
