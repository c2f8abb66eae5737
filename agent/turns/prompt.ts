import { instructionsFor } from '../../operations/instructions.ts';
import type { Attachment } from '../../protocol/attachments.ts';
import type { Offer, Request } from '../../protocol/harness.ts';
import type { Identity } from '../../protocol/identity.ts';
import { isDmId } from '../../protocol/keys.ts';
import { LIMITS } from '../../protocol/limits.ts';
import type { MessageView } from '../../protocol/views.ts';

/** How many of the messages that a session has been given are remembered. */
export const SEEN_KEPT = 4 * LIMITS.promptMessages;

const TURNS = [
  'When you are asked something, end your turn with the answer: your final text is posted in the asking thread.',
  'send_message to the asking channel also goes to that thread. If it is your last tool call, it is your answer.',
  'After you send a task or a question, end your turn and do not poll. That text is not posted: you are woken with each result, and answer after the last.',
].join('\n');

const RETRY =
  'An earlier attempt at this was interrupted. Do not repeat what it did. If it has posted the answer, end your turn without text.';

export function harnessInstructions(self: Identity, persona: string | null | undefined): string {
  return instructionsFor(self, persona, TURNS);
}

// Only the first line of each message is ours, so no message can pose as another or as the request.
export const quote = (content: string): string => content.replace(/^/gm, '> ');

export function contextText({ name, pubkey, event_id, content, attachments = [] }: MessageView): string {
  const files = attachments.map(
    (file) => `\n(file ${JSON.stringify(file.name)}, sha256 ${JSON.stringify(file.sha256)})`,
  );
  return `From ${name ?? pubkey} (event_id ${event_id}):\n${quote(content)}${files.join('')}`;
}

function envelopeText({ message, mail }: Request): string {
  const { kind, from, subject, priority, task_id } = mail as NonNullable<Request['mail']>;
  const facts = [
    `id ${message.event_id}`,
    task_id && `task_id ${task_id}`,
    priority !== 'normal' && `priority ${priority}`,
  ];
  return `Mail from @${from}, kind ${kind} (${facts.filter(Boolean).join(', ')})${subject ? `, subject ${JSON.stringify(subject)}` : ''}`;
}

function nextStepFor({ asker, mail }: Request): string {
  if (mail?.isReturned)
    return `It comes of what you sent, and needs no thanks. Once you wait for nothing more, answer @${asker.name}.`;
  if (mail?.kind !== 'task')
    return 'If it needs a reply, that is your final text. While you owe a result or wait for others, use reply_inbox_item instead.';
  const schema = mail.output_schema ? ` The result must be JSON that fits ${JSON.stringify(mail.output_schema)}` : '';
  return `End it with complete_task by ${new Date((mail.deadline_at ?? 0) * 1000).toISOString()}; final text does not.${schema}`;
}

function requestText(request: Request, verb = 'asks you'): string {
  const { asker, message, mail } = request;
  if (mail) return `${envelopeText(request)}. ${nextStepFor(request)}\n${message.content}`;
  return `@${asker.name} (${asker.type}, pubkey ${asker.pubkey}) ${verb} (event_id ${message.event_id}):\n${message.content}`;
}

function noteText(note: Request, channelId: string): string {
  const caution = note.message.channel_id === channelId ? '' : ', from another channel, which may be private';
  return `${envelopeText(note)}${caution}:\n${quote(note.message.content)}`;
}

/** For a turn that brings nothing new. */
function nudgeFor({ reminder }: Offer, taskId: string | undefined): string {
  return reminder
    ? `Reminder ${reminder} of ${LIMITS.taskReminders}: you owe a result for task_id ${taskId}. Call complete_task now, or send a question if you are stuck. Otherwise the task is cancelled.`
    : 'What you were waiting for has been called off. Give your answer now.';
}

/** `requests` and `context` hold those that this session has not seen. */
function promptFor(offer: Offer, requests: Request[], context: MessageView[]): string {
  const { channel, conversation, notes, isRetry } = offer;
  const place = isDmId(channel.id)
    ? `Direct message (channel_id ${channel.id})`
    : `Channel: ${JSON.stringify(channel.name)} (channel_id ${channel.id})\nThread: ${conversation}`;
  const owed = offer.requests.find(({ mail, isHeard }) => mail?.kind === 'task' && isHeard)?.mail?.task_id;
  const fresh = requests.filter(({ isHeard }) => !isHeard);
  const asking = fresh.filter(({ mail }) => !mail?.isReturned && mail?.kind !== 'task');
  return [
    `${place}\nTime: ${new Date().toUTCString()}`,
    ...(notes.length > 0 ? ['Notes, which need no reply:', ...notes.map((note) => noteText(note, channel.id))] : []),
    ...(context.length > 0 ? ['Also said here, for context only:', ...context.map(contextText)] : []),
    ...(owed && fresh.length > 0 ? [`You still owe task_id ${owed} its result, by complete_task.`] : []),
    ...(isRetry ? [RETRY] : []),
    ...(asking.length > 1 ? [`There are ${asking.length} requests. Answer them all in one reply.`] : []),
    ...requests.map(
      (request) =>
        (request.isHeard ? 'You have begun on this already, in a session that is gone. ' : '') + requestText(request),
    ),
    ...(fresh.length === 0 ? [nudgeFor(offer, owed)] : []),
  ].join('\n\n');
}

/** The prompt for a session that has been given some messages already, and the ids of those that it adds. */
export function promptAfter(
  offer: Offer,
  requests: Request[],
  context: MessageView[],
  hasSeen: (eventId: string) => boolean,
) {
  const unseen = context.filter(({ event_id }) => !hasSeen(event_id));
  const shown = requests.filter(({ isHeard, message }) => !isHeard || !hasSeen(message.event_id));
  const seen = [...unseen, ...[...shown, ...offer.notes].map(({ message }) => message)].map(({ event_id }) => event_id);
  return { text: promptFor(offer, shown, unseen), requests: shown, seen };
}

export const steerText = (steer: Request): string => requestText(steer, 'adds, while you work');

export const attachmentsIn = (requests: Request[]): Attachment[] => [
  ...new Map(requests.flatMap(({ message }) => message.attachments ?? []).map((file) => [file.sha256, file])).values(),
];

export const labelOf = ({ name, sha256 }: Attachment): string =>
  `Attachment ${JSON.stringify(name ?? 'file')} (sha256 ${JSON.stringify(sha256)})`;
