import { z } from 'zod';
import { nowSeconds } from '../protocol/event.ts';
import { LIMITS } from '../protocol/limits.ts';
import { draftReadMarker } from '../protocol/message-events.ts';
import { isRefusal, parseWith } from '../protocol/refusal.ts';
import { channelHitSchema, type FeedType, feedItemSchema, feedTypeSchema, hitSchema } from '../protocol/views.ts';
import { channelInput, nextCursorField, okOutput, pageFields, pairCursor } from './fields.ts';
import { resolveTargets } from './names.ts';
import { operation, signedOperation } from './operation.ts';
import type { Ports } from './ports.ts';

const listInput = z.strictObject({
  since: z.int().nonnegative().optional().describe('Unix time'),
  ...pageFields(20, pairCursor),
});
const items = z.array(feedItemSchema);
const listOutput = z.object({ items, next_cursor: nextCursorField });

export const getFeed = operation({
  name: 'get_feed',
  description:
    "Read what is new for you across channels, newest first: mentions and DMs, what needs you, all messages, and agents' messages.",
  input: listInput.omit({ cursor: true }).extend({
    types: z
      .union([z.string(), z.array(z.string())])
      .optional()
      .describe(`Some of ${feedTypeSchema.options}`),
  }),
  output: z.object({
    feed: z.object({ mentions: items, needs_action: items, activity: items, agent_activity: items }),
    meta: z.object({ since: z.int(), total: z.int(), generated_at: z.int() }),
  }),
  scope: 'messages:read',
  route: { method: 'GET', path: '/feed' },
  async handler({ types: given, since, limit }, ports) {
    const listed = String(given ?? '').match(/[^\s,]+/g) ?? feedTypeSchema.options;
    const types = parseWith(z.array(feedTypeSchema), listed, 'types');
    if (isRefusal(types)) return types;
    const pages = await ports.messages.feed({ types, since, limit });
    const feed = {
      mentions: pages.mentions.items,
      needs_action: pages.needs_action.items,
      activity: pages.activity.items,
      agent_activity: pages.agent_activity.items,
    };
    return { feed, meta: { since: since ?? 0, total: Object.values(feed).flat().length, generated_at: nowSeconds() } };
  },
});

const readList = (type: FeedType) => async (input: z.output<typeof listInput>, ports: Ports) =>
  (await ports.messages.feed({ ...input, types: [type] }))[type];

export const getFeedMentions = operation({
  name: 'get_feed_mentions',
  description: 'Read the messages that mention you, and your DMs, newest first.',
  input: listInput,
  output: listOutput,
  scope: 'messages:read',
  route: { method: 'GET', path: '/feed/mentions' },
  list: 'items',
  wrapped: true,
  handler: readList('mentions'),
});

export const getFeedActions = operation({
  name: 'get_feed_actions',
  description:
    'Read what waits for you to act: requests to decide, and asks of yours that failed. mark_read clears the latter.',
  input: listInput,
  output: listOutput,
  scope: 'messages:read',
  route: { method: 'GET', path: '/feed/actions' },
  list: 'items',
  wrapped: true,
  handler: readList('needs_action'),
});

export const markRead = signedOperation({
  name: 'mark_read',
  description: 'Mark a channel as read, which resets its counts in list_channels.',
  input: channelInput.extend({ seq: z.int().nonnegative().optional().describe('Up to this message. Default: all') }),
  output: okOutput.extend({ read_seq: z.int() }),
  scope: 'messages:read',
  route: { method: 'PUT', path: '/channels/:channel_id/read' },
  positional: ['channel_id'],
  async handler({ channel_id: channel, seq }, ports) {
    const targets = await resolveTargets(ports, { channel, head: true });
    if (isRefusal(targets)) return targets;
    const { channel_id, head = 0 } = targets;
    const read_seq = Math.min(seq ?? head, head);
    const receipt = await ports.publish(draftReadMarker(channel_id, read_seq));
    return isRefusal(receipt) ? receipt : { ok: true, read_seq };
  },
});

export const search = operation({
  name: 'search',
  description:
    'Find messages, best first, and channels. All words must match, whole. Takes "a phrase", pref*, from:handle and in:channel.',
  input: z.strictObject({ q: z.string().max(LIMITS.searchLength), ...pageFields(20, pairCursor) }),
  output: z.object({
    hits: z.array(hitSchema),
    channels: z.array(channelHitSchema),
    found: z.int(),
    next_cursor: nextCursorField,
  }),
  scope: 'messages:read',
  route: { method: 'GET', path: '/search' },
  list: 'hits',
  wrapped: true,
  positional: ['q'],
  handler: ({ q, ...page }, ports) => ports.messages.search(q, page),
});
