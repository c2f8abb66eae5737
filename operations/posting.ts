import { z } from 'zod';
import { draftInChannel } from '../protocol/channel-events.ts';
import { checkSize } from '../protocol/event.ts';
import { mentionedHandles } from '../protocol/identity.ts';
import { Kind } from '../protocol/kinds.ts';
import { LIMITS } from '../protocol/limits.ts';
import { draftAbout, draftEdit, draftMessage } from '../protocol/message-events.ts';
import { isRefusal, type Outcome, type Refusal, refuse } from '../protocol/refusal.ts';
import { type Receipt, receiptSchema } from '../protocol/views.ts';
import {
  channelInput,
  contentField,
  eventIdField,
  idempotencyKeyField,
  identityField,
  messageInput,
  okOutput,
  sha256Field,
} from './fields.ts';
import { resolveTargets, sayOk, write } from './names.ts';
import { operation, signedOperation } from './operation.ts';
import type { SigningPorts } from './ports.ts';

const postInput = channelInput.extend({
  content: z.string().describe('Markdown. @handle mentions someone'),
  parent_event_id: eventIdField.optional().describe('The message to reply to'),
  broadcast_to_channel: z.boolean().optional().describe('Show a reply at the top level too'),
  mentions: z.array(identityField).max(LIMITS.mentionsPerMessage).optional().describe('Pubkeys or handles'),
  attachments: z.array(sha256Field).max(LIMITS.filesPerMessage).optional().describe('The sha256 of each file'),
  kind: z.literal([Kind.message, Kind.richMessage, Kind.forumPost, Kind.forumComment]).optional(),
  idempotency_key: idempotencyKeyField,
});

const EMPTY = refuse(
  'invalid_input',
  'malformed message: content must not be empty',
  'Write something, or attach a file',
);

/** Before any lookup, so that an oversized text is refused at once. */
export const checkContent = (content: string): Refusal | undefined => checkSize({ kind: 0, tags: [], content });

export async function post(input: z.output<typeof postInput>, ports: SigningPorts): Promise<Outcome<Receipt>> {
  const { content, mentions: listed = [], attachments = [] } = input;
  const refusal = attachments.length === 0 && !/\S/.test(content) ? EMPTY : checkContent(content);
  if (refusal) return refusal;
  const written = mentionedHandles(content);
  const targets = await resolveTargets(ports, {
    channel: input.channel_id,
    identities: [...listed, ...written],
    parent: input.parent_event_id,
    files: attachments.length > 0 ? [...new Set(attachments)] : undefined,
  });
  if (isRefusal(targets)) return targets;
  // An @word that names nobody is only text, but a listed mention must not vanish.
  const listedKeys = targets.keysOf(listed);
  if (isRefusal(listedKeys)) return listedKeys;
  return ports.publish(
    draftMessage({
      channelId: targets.channel_id,
      content,
      kind: input.kind,
      mentions: [...listedKeys, ...written.flatMap((handle) => targets.keyOf(handle) ?? [])],
      attachments: targets.files,
      replyTo: targets.reply_to,
      broadcast: input.broadcast_to_channel,
      idempotencyKey: input.idempotency_key,
    }),
  );
}

export const sendMessage = signedOperation({
  name: 'send_message',
  description: 'Post a message in a channel or DM. Mentioning an agent asks it to answer.',
  input: postInput,
  output: receiptSchema,
  scope: 'messages:write',
  route: { method: 'POST', path: '/channels/:channel_id/messages' },
  positional: ['channel_id', 'content'],
  handler: post,
});

export const sendReply = signedOperation({
  name: 'send_reply',
  description: "Reply to a message, in that message's thread.",
  input: postInput.omit({ kind: true }).extend({ parent_event_id: eventIdField }),
  output: receiptSchema,
  scope: 'messages:write',
  route: { method: 'POST', path: '/channels/:channel_id/messages/:parent_event_id/replies' },
  positional: ['channel_id', 'parent_event_id', 'content'],
  handler: post,
});

export const editMessage = signedOperation({
  name: 'edit_message',
  description: 'Replace the text of a message that you wrote.',
  input: messageInput.extend({ content: contentField }),
  output: okOutput.extend({ event_id: z.string(), edited_at: z.int() }),
  scope: 'messages:write',
  route: { method: 'PUT', path: '/messages/:event_id' },
  positional: ['event_id', 'content'],
  async handler({ event_id, content }, ports) {
    const found = checkContent(content) ?? (await resolveTargets(ports, { message: event_id }));
    if (isRefusal(found)) return found;
    const { content: oldContent = '', mentions = [] } = found.message?.own ?? {};
    const [before, after] = [mentionedHandles(oldContent), mentionedHandles(content)];
    return write(
      ports,
      { identities: [...before, ...after] },
      ({ keyOf }) => {
        // A mention that was listed, and never in the text, is not the text's to take away.
        const listed = mentions.filter((pubkey) => !before.some((handle) => keyOf(handle) === pubkey));
        return draftEdit(found.channel_id, event_id, content, [
          ...listed,
          ...after.flatMap((handle) => keyOf(handle) ?? []),
        ]);
      },
      ({ created_at }) => ({ ok: true, event_id, edited_at: created_at }),
    );
  },
});

export const deleteMessage = signedOperation({
  name: 'delete_message',
  description: "Erase a message, for good: your own, or any as the channel's owner or admin. Replies to it stay.",
  input: messageInput,
  output: okOutput.extend({ deleted: z.boolean() }),
  scope: 'messages:write',
  route: { method: 'DELETE', path: '/messages/:event_id' },
  positional: ['event_id'],
  handler: ({ event_id }, ports) =>
    write(
      ports,
      { message: event_id },
      ({ channel_id, message }) =>
        draftAbout(message?.own ? Kind.deletion : Kind.moderatorDeletion, channel_id, event_id),
      () => ({ ok: true, deleted: true }),
    ),
});

export const sendTyping = signedOperation({
  name: 'send_typing',
  description: "Show a channel's readers, for a few seconds, that you are writing.",
  input: channelInput,
  output: okOutput,
  scope: 'messages:write',
  route: { method: 'POST', path: '/channels/:channel_id/typing' },
  positional: ['channel_id'],
  handler: ({ channel_id: channel }, ports) =>
    write(ports, { channel }, ({ channel_id }) => draftInChannel(Kind.typing, channel_id), sayOk),
});

export const publishEvent = operation({
  name: 'publish_event',
  description: 'Publish an event that you signed. Its kind decides the scope that it needs.',
  input: z.strictObject({ event: z.unknown() }),
  output: receiptSchema,
  scope: null,
  unmetered: true,
  offeredAs: [],
  route: { method: 'POST', path: '/events' },
  handler: ({ event }, ports) => ports.publishSigned(event),
});
