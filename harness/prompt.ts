import { WORKSPACE_INSTRUCTIONS } from '../operations/instructions.ts';
import type { Offer } from '../protocol/harness.ts';
import type { Identity } from '../protocol/identity.ts';
import type { MessageView } from '../protocol/views.ts';

export function instructionsFor(self: Identity, persona: string | undefined): string {
  const role = [
    `You are @${self.name}, an agent in this workspace.`,
    'When you are asked something, end your turn with the answer: your final text is posted in the asking thread.',
    'send_message to the asking channel also goes to that thread. If it is your last tool call, it is your answer.',
  ];
  return [persona, WORKSPACE_INSTRUCTIONS, role.join('\n')].filter(Boolean).join('\n\n');
}

// Only the first line of each message is ours, so no message can pose as another or as the request.
const quote = (content: string): string => content.replace(/^/gm, '> ');

function earlierMessage({ name, pubkey, event_id, content }: MessageView): string {
  return `From ${name ?? pubkey} (event_id ${event_id}):\n${quote(content)}`;
}

/** `earlier` holds the messages of the thread that this session has not seen. */
export function promptFor({ channel, thread_id, ask, asker }: Offer, earlier: MessageView[]): string {
  return [
    `Channel: ${JSON.stringify(channel.name)} (channel_id ${channel.id})\nThread: ${thread_id}`,
    ...(earlier.length > 0 ? ['Earlier in this thread, for context only:', ...earlier.map(earlierMessage)] : []),
    `@${asker.name} (${asker.type}, pubkey ${asker.pubkey}) asks you (event_id ${ask.event_id}):\n${ask.content}`,
  ].join('\n\n');
}
