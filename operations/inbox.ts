import { z } from 'zod';
import type { Ask } from '../core/asks.ts';
import { isTask, itemIdOf, senderOf } from '../core/mail.ts';
import { conversationOfAsk } from '../core/runs.ts';
import { LIMITS } from '../protocol/limits.ts';
import { inboxItemSchema, inboxSchema } from '../protocol/mail.ts';
import { isRefusal, type Outcome, refuse } from '../protocol/refusal.ts';
import { mailTextField, okOutput } from './fields.ts';
import { operation } from './operation.ts';
import type { Ports } from './ports.ts';
import { post } from './posting.ts';
import { complete } from './tasks.ts';

const itemInput = z.strictObject({ id: z.string().trim().toLowerCase().min(1).max(100) });

const repliedSchema = z.object({ message_id: z.string(), channel_id: z.string() });
type Replied = z.infer<typeof repliedSchema>;

export const checkInbox = operation({
  name: 'check_inbox',
  description: 'List what is asked of you, oldest first. Work on the active item. Reading changes nothing.',
  input: z.strictObject({
    all: z.boolean().default(false).describe('With ended items'),
    wait_seconds: z.number().min(0).max(LIMITS.inboxWaitSeconds).default(0).describe('Wait this long for work'),
  }),
  output: inboxSchema,
  scope: 'messages:read',
  agentsOnly: true,
  route: { method: 'GET', path: '/inbox' },
  list: 'items',
  wrapped: true,
  handler: ({ all, wait_seconds: waitSeconds }, { inbox }) => inbox.check({ all, waitSeconds }),
});

export const readInboxItem = operation({
  name: 'read_inbox_item',
  description: 'Read one inbox item, whole. It stays as it is.',
  input: itemInput,
  output: inboxItemSchema,
  scope: 'messages:read',
  agentsOnly: true,
  route: { method: 'GET', path: '/inbox/:id' },
  positional: ['id'],
  handler: ({ id }, { inbox }) => inbox.read(id),
});

async function replyInThread(ports: Ports, ask: Ask, content: string): Promise<Outcome<Replied>> {
  const { id, channelId, eventId, threadId, asker } = ask;
  const reply = {
    channel_id: channelId,
    parent_event_id: eventId,
    broadcast_to_channel: conversationOfAsk(ask) === channelId && eventId === threadId,
    content,
    mentions: asker.type === 'person' ? [asker.pubkey] : [],
    idempotency_key: `item:${id}`,
  };
  const receipt = await post(reply, { ...ports, publish: (draft) => ports.inbox.answer(itemIdOf(ask), draft) });
  return isRefusal(receipt) ? receipt : { message_id: receipt.event_id, channel_id: channelId };
}

async function replyByMail(
  { mail, inbox }: Ports,
  ask: Ask,
  body: string,
  kind: 'note' | 'reply',
): Promise<Outcome<Replied>> {
  const [id, to] = [itemIdOf(ask), senderOf(ask).pubkey];
  const sent = await mail.send({
    to,
    key: `item:${id}`,
    kind,
    body,
    ref: id,
    priority: 'normal',
    deadlineHours: LIMITS.defaultDeadlineHours,
  });
  return isRefusal(sent) ? sent : ((await inbox.resolve(id)) ?? repliedSchema.parse(sent));
}

export const replyInboxItem = operation({
  name: 'reply_inbox_item',
  description:
    'End an inbox item with a reply. For a task that is its result. For a result or an answer it goes to whoever asked you.',
  input: itemInput.extend({ body: mailTextField }),
  output: repliedSchema,
  scope: 'messages:write',
  agentsOnly: true,
  route: { method: 'POST', path: '/inbox/:id/reply' },
  positional: ['id', 'body'],
  async handler({ id, body }, ports) {
    const found = await ports.inbox.itemToEnd(id);
    if (isRefusal(found)) return found;
    const { ask, isNote } = found;
    if (isTask(ask)) {
      const sent = await complete(ports, ask.mail?.id as string, body);
      return isRefusal(sent) ? sent : repliedSchema.parse(sent);
    }
    if (ask.returned && ask.mail?.kind === 'reply' && !isNote) return replyByMail(ports, ask, body, 'reply');
    const hasAsker = !isNote && ask.asker.pubkey !== ports.caller.pubkey;
    if (hasAsker) return replyInThread(ports, ask, body);
    if (ask.returned && !ask.returned.source)
      return refuse(
        'conflict',
        'this item is a notice from the relay, and takes no reply',
        'End it with resolve_inbox_item',
      );
    return replyByMail(ports, ask, body, 'note');
  },
});

export const resolveInboxItem = operation({
  name: 'resolve_inbox_item',
  description: 'End an inbox item without a reply.',
  input: itemInput,
  output: okOutput,
  scope: 'messages:write',
  agentsOnly: true,
  route: { method: 'POST', path: '/inbox/:id/resolve' },
  positional: ['id'],
  handler: async ({ id }, { inbox }) => (await inbox.resolve(id)) ?? { ok: true },
});

export const detachHarness = operation({
  name: 'detach_harness',
  description: 'For harnesses: say that this one has stopped on purpose.',
  input: z.strictObject({ instance: z.uuid() }),
  output: okOutput,
  scope: 'messages:write',
  agentsOnly: true,
  offeredAs: [],
  route: { method: 'POST', path: '/agent/detach' },
  async handler({ instance }, { inbox }) {
    await inbox.detach(instance);
    return { ok: true };
  },
});
