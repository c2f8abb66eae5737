import { z } from 'zod';
import { Kind } from '../protocol/kinds.ts';
import { LIMITS } from '../protocol/limits.ts';
import { draftAbout, VOTES } from '../protocol/message-events.ts';
import { isRefusal, type Outcome, quoted, refuse } from '../protocol/refusal.ts';
import { messageSchema, reactionSchema } from '../protocol/views.ts';
import { channelInput, messageInput, nextCursorField, okOutput } from './fields.ts';
import { inChannel, sayOk, write } from './names.ts';
import { operation, signedOperation } from './operation.ts';
import type { SigningPorts } from './ports.ts';

const reactionInput = messageInput.extend({
  emoji: z
    .string()
    .trim()
    .min(1)
    .max(2 * LIMITS.emojiLength),
});

function mark<Output>(
  ports: SigningPorts,
  kind: number,
  eventId: string,
  content: string,
  output: Output,
): Promise<Outcome<Output>> {
  return write(
    ports,
    { message: eventId },
    ({ channel_id }) => draftAbout(kind, channel_id, eventId, content),
    () => output,
  );
}

export const addReaction = signedOperation({
  name: 'add_reaction',
  description: 'React to a message with an emoji. The same one twice is refused.',
  input: reactionInput,
  output: z.object({ added: z.boolean() }),
  scope: 'messages:write',
  route: { method: 'POST', path: '/messages/:event_id/reactions' },
  positional: ['event_id', 'emoji'],
  handler: ({ event_id, emoji }, ports) => mark(ports, Kind.reaction, event_id, emoji, { added: true }),
});

export const removeReaction = signedOperation({
  name: 'remove_reaction',
  description: 'Take back a reaction of yours.',
  input: reactionInput,
  output: z.object({ removed: z.boolean() }),
  scope: 'messages:write',
  route: { method: 'DELETE', path: '/messages/:event_id/reactions/:emoji' },
  positional: ['event_id', 'emoji'],
  handler: ({ event_id, emoji }, ports) =>
    write(
      ports,
      { message: event_id, emoji },
      ({ channel_id, message }) =>
        message?.reaction_id
          ? draftAbout(Kind.deletion, channel_id, message.reaction_id)
          : refuse(
              'not_found',
              `reaction ${quoted(emoji)} not found among yours`,
              'get_reactions shows whose they are',
            ),
      () => ({ removed: true }),
    ),
});

export const getReactions = operation({
  name: 'get_reactions',
  description: "List a message's reactions, each with the pubkeys of all who added it.",
  input: messageInput,
  output: z.object({ reactions: z.array(reactionSchema), next_cursor: nextCursorField }),
  scope: 'messages:read',
  route: { method: 'GET', path: '/messages/:event_id/reactions' },
  list: 'reactions',
  wrapped: true,
  positional: ['event_id'],
  columns: ['emoji', 'count', 'users'],
  async handler({ event_id }, ports) {
    const reactions = await ports.messages.reactions(event_id);
    return isRefusal(reactions) ? reactions : { reactions, next_cursor: null };
  },
});

export const pinMessage = signedOperation({
  name: 'pin_message',
  description: 'Pin a message in its channel.',
  input: messageInput,
  output: okOutput,
  scope: 'messages:write',
  route: { method: 'PUT', path: '/messages/:event_id/pin' },
  positional: ['event_id'],
  handler: ({ event_id }, ports) => mark(ports, Kind.pin, event_id, '', sayOk()),
});

export const unpinMessage = signedOperation({
  name: 'unpin_message',
  description: 'Unpin a message, whoever pinned it.',
  input: messageInput,
  output: okOutput,
  scope: 'messages:write',
  route: { method: 'DELETE', path: '/messages/:event_id/pin' },
  positional: ['event_id'],
  handler: ({ event_id }, ports) =>
    write(
      ports,
      { message: event_id },
      ({ channel_id, message }) =>
        message?.pin_id
          ? draftAbout(Kind.deletion, channel_id, message.pin_id)
          : refuse('not_found', 'pin not found: this message is not pinned', 'list_pins shows those that are'),
      sayOk,
    ),
});

export const listPins = operation({
  name: 'list_pins',
  description: "Read a channel's pinned messages, newest first.",
  input: channelInput,
  output: z.object({ messages: z.array(messageSchema) }),
  scope: 'messages:read',
  route: { method: 'GET', path: '/channels/:channel_id/pins' },
  list: 'messages',
  wrapped: true,
  positional: ['channel_id'],
  async handler({ channel_id }, ports) {
    const messages = await inChannel(ports, channel_id, (id) => ports.messages.pins(id));
    return isRefusal(messages) ? messages : { messages };
  },
});

export const vote = signedOperation({
  name: 'vote',
  description: 'Vote on a post or comment in a forum. Your latest vote on it counts.',
  input: messageInput.extend({ vote: z.enum(['up', 'down', 'none']) }),
  output: okOutput,
  scope: 'messages:write',
  route: { method: 'PUT', path: '/messages/:event_id/vote' },
  positional: ['event_id', 'vote'],
  handler: ({ event_id, vote: choice }, ports) => mark(ports, Kind.vote, event_id, VOTES[choice], sayOk()),
});
