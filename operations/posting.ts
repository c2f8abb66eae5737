import { z } from 'zod';
import { checkSize } from '../protocol/event.ts';
import { mentionedHandles } from '../protocol/identity.ts';
import { MESSAGE_KINDS } from '../protocol/kinds.ts';
import { LIMITS } from '../protocol/limits.ts';
import { draftMessage } from '../protocol/message-events.ts';
import { isRefusal, type Outcome } from '../protocol/refusal.ts';
import { type Receipt, receiptSchema } from '../protocol/views.ts';
import { channelField, eventIdField, idempotencyKeyField, identityField } from './fields.ts';
import { resolveTargets, unknownIdentity } from './names.ts';
import { operation, signedOperation } from './operation.ts';
import type { SigningPorts } from './ports.ts';

const messageInput = z.strictObject({
  channel_id: channelField,
  content: z.string().regex(/\S/, 'must not be empty').describe('Markdown. @handle mentions someone'),
  parent_event_id: eventIdField.optional().describe('The message to reply to'),
  broadcast_to_channel: z.boolean().optional().describe('Show a reply at the top level too'),
  mentions: z.array(identityField).max(LIMITS.mentionsPerMessage).optional().describe('Pubkeys or handles'),
  kind: z.literal(MESSAGE_KINDS).optional(),
  idempotency_key: idempotencyKeyField,
});

async function post(input: z.output<typeof messageInput>, ports: SigningPorts): Promise<Outcome<Receipt>> {
  const { content, mentions: listed = [] } = input;
  const oversized = checkSize({ kind: 0, tags: [], content });
  if (oversized) return oversized;
  const references = [...listed, ...mentionedHandles(content)];
  const targets = await resolveTargets(ports, {
    channel: input.channel_id,
    identities: references,
    parent: input.parent_event_id,
  });
  if (isRefusal(targets)) return targets;
  // An @word that names nobody is only text, but a listed mention must not vanish.
  const unknown = listed.find((reference) => !targets.keyOf(reference));
  if (unknown !== undefined) return unknownIdentity(unknown);
  return ports.publish(
    draftMessage({
      channelId: targets.channel_id,
      content,
      kind: input.kind,
      mentions: references.flatMap((reference) => targets.keyOf(reference) ?? []),
      replyTo: targets.reply_to,
      broadcast: input.broadcast_to_channel,
      idempotencyKey: input.idempotency_key,
    }),
  );
}

export const sendMessage = signedOperation({
  name: 'send_message',
  description: 'Post a message in a channel. Mentioning an agent asks it to answer.',
  input: messageInput,
  output: receiptSchema,
  scope: 'messages:write',
  route: { method: 'POST', path: '/channels/:channel_id/messages' },
  positional: ['channel_id', 'content'],
  handler: post,
});

export const sendReply = signedOperation({
  name: 'send_reply',
  description: "Reply to a message, in that message's thread.",
  input: messageInput.omit({ kind: true }).extend({ parent_event_id: eventIdField }),
  output: receiptSchema,
  scope: 'messages:write',
  route: { method: 'POST', path: '/channels/:channel_id/threads/:parent_event_id' },
  positional: ['channel_id', 'parent_event_id', 'content'],
  handler: post,
});

export const publishEvent = operation({
  name: 'publish_event',
  description: 'Publish an event that you signed. Its kind decides the scope that it needs.',
  input: z.strictObject({ event: z.unknown() }),
  output: receiptSchema,
  scope: null,
  offeredAs: [],
  route: { method: 'POST', path: '/events' },
  handler: ({ event }, ports) => ports.publishSigned(event),
});
