import { z } from 'zod';
import { eventSchema } from '../protocol/event.ts';
import { isRefusal, unknownMessage } from '../protocol/refusal.ts';
import { messageSchema } from '../protocol/views.ts';
import { channelField, eventIdField, messageInput, nextCursorField, pageFields, sequenceCursor } from './fields.ts';
import { inChannel } from './names.ts';
import { operation } from './operation.ts';

const orderField = z.enum(['newest', 'oldest']).describe("Which come first. Any message's seq serves as a cursor");

export const getChannelHistory = operation({
  name: 'get_channel_history',
  description: "Read a channel's latest messages, newest first, thread replies included.",
  input: z.strictObject({
    channel_id: channelField,
    ...pageFields(50, sequenceCursor),
    order: orderField.default('newest'),
    before: z.int().nonnegative().optional().describe('Only messages dated before this Unix time'),
    top_level: z.boolean().default(false).describe('Leave thread replies out'),
    with_threads: z.boolean().default(false).describe('Add a summary to each message that has replies'),
  }),
  output: z.object({ messages: z.array(messageSchema), next_cursor: nextCursorField }),
  scope: 'messages:read',
  route: { method: 'GET', path: '/channels/:channel_id/messages' },
  list: 'messages',
  positional: ['channel_id'],
  async handler({ channel_id, top_level, with_threads, ...page }, ports) {
    const request = { ...page, topLevel: top_level, withThreads: with_threads };
    const history = await inChannel(ports, channel_id, (id) => ports.messages.history(id, request));
    return isRefusal(history) ? history : { messages: history.items, next_cursor: history.next_cursor };
  },
});

export const getThread = operation({
  name: 'get_thread',
  description: 'Read the thread that a message belongs to: its root, and the replies oldest first.',
  input: z.strictObject({
    channel_id: channelField,
    event_id: eventIdField.describe('Any message of the thread'),
    depth_limit: z.int().min(1).optional(),
    ...pageFields(100, sequenceCursor),
    order: orderField.default('oldest'),
  }),
  output: z.object({
    root: messageSchema,
    replies: z.array(messageSchema),
    total_replies: z.int(),
    next_cursor: nextCursorField,
  }),
  scope: 'messages:read',
  route: { method: 'GET', path: '/channels/:channel_id/threads/:event_id' },
  positional: ['channel_id', 'event_id'],
  handler: ({ channel_id, event_id, depth_limit, ...page }, ports) =>
    inChannel(ports, channel_id, (id) =>
      ports.messages.thread(id, { ...page, eventId: event_id, depthLimit: depth_limit }),
    ),
});

export const getEvent = operation({
  name: 'get_event',
  description: 'Get an event as it was signed. An edit is an event of its own, and is not applied.',
  input: messageInput,
  output: eventSchema,
  scope: 'messages:read',
  offeredAs: ['command'],
  route: { method: 'GET', path: '/events/:event_id' },
  positional: ['event_id'],
  handler: async ({ event_id }, ports) => (await ports.messages.event(event_id)) ?? unknownMessage(event_id),
});
