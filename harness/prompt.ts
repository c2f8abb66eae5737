import { instructionsFor } from '../operations/instructions.ts';
import type { Offer, Request } from '../protocol/harness.ts';
import type { Identity } from '../protocol/identity.ts';
import { isDmId } from '../protocol/keys.ts';
import type { MessageView } from '../protocol/views.ts';

const TURNS = [
  'When you are asked something, end your turn with the answer: your final text is posted in the asking thread.',
  'send_message to the asking channel also goes to that thread. If it is your last tool call, it is your answer.',
].join('\n');

const RETRY =
  'An earlier attempt at this was interrupted. Do not repeat what it did. If it has posted the answer, end your turn without text.';

export function harnessInstructions(self: Identity, persona: string | null | undefined): string {
  return `${instructionsFor(self, persona)}\n\n${TURNS}`;
}

// Only the first line of each message is ours, so no message can pose as another or as the request.
export const quote = (content: string): string => content.replace(/^/gm, '> ');

export function contextText({ name, pubkey, event_id, content, attachments = [] }: MessageView): string {
  const files = attachments.map(
    (file) => `\n(file ${JSON.stringify(file.name)}, sha256 ${JSON.stringify(file.sha256)})`,
  );
  return `From ${name ?? pubkey} (event_id ${event_id}):\n${quote(content)}${files.join('')}`;
}

export function requestText({ asker, message }: Request, verb = 'asks you'): string {
  return `@${asker.name} (${asker.type}, pubkey ${asker.pubkey}) ${verb} (event_id ${message.event_id}):\n${message.content}`;
}

/** `context` holds the messages of the conversation that this session has not seen. */
export function promptFor(
  { lease, channel, conversation }: Offer,
  requests: Request[],
  context: MessageView[],
): string {
  const place = isDmId(channel.id)
    ? `Direct message (channel_id ${channel.id})`
    : `Channel: ${JSON.stringify(channel.name)} (channel_id ${channel.id})\nThread: ${conversation}`;
  return [
    place,
    ...(context.length > 0 ? ['Also said here, for context only:', ...context.map(contextText)] : []),
    ...(lease.number > 1 ? [RETRY] : []),
    ...(requests.length > 1 ? [`There are ${requests.length} requests. Answer them all in one reply.`] : []),
    ...requests.map((request) => requestText(request)),
  ].join('\n\n');
}
