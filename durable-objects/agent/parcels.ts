import type { Verdict } from '../../core/asks.ts';
import { agentsCause } from '../../core/causes.ts';
import { reasonToRefuse } from '../../core/gate.ts';
import { type Mail, type Origin, partyOf } from '../../core/mail.ts';
import { ruleOf } from '../../core/mail-kinds.ts';
import { causeOfMail, type MailRequest, mailOf } from '../../core/sending.ts';
import { ancestryOf, checkDelegation, type Task, titleOf } from '../../core/tasks.ts';
import type { Submission } from '../../platform/object-apis.ts';
import { settingsOf } from '../../platform/settings.ts';
import { judgeAgain } from '../../platform/verdicts.ts';
import { type Draft, type NostrEvent, nowSeconds, sign } from '../../protocol/event.ts';
import type { Gate } from '../../protocol/identity.ts';
import { withEnvelope } from '../../protocol/mail.ts';
import { draftMessage } from '../../protocol/message-events.ts';
import { isRefusal, type Outcome, refuse } from '../../protocol/refusal.ts';
import { onBehalfOf } from '../../protocol/relay-events.ts';
import type { Cause } from '../../protocol/views.ts';
import { addressOf } from './addressing.ts';
import type { Parts } from './parts.ts';
import { ownOrigin, type Sender } from './sender.ts';
import type { SentRecord } from './sent-mail.ts';

/** Why the recipient's gate keeps the mail out, if it does. */
async function reasonToDistrust(
  { env }: Parts,
  { from, to }: MailRequest,
  mail: Mail,
  cause: Cause,
  gate: Gate | undefined,
): Promise<string | undefined> {
  const [judged] = await judgeAgain(env, [{ agent: to, asker: partyOf(from), cause, mail }]);
  return reasonToRefuse(judged?.verdict as Verdict, gate);
}

function newTask(
  request: MailRequest,
  { open, parent }: Sender,
  { origin, terms }: Mail,
  { log, event }: Submission,
  cause: Cause,
): Task {
  const { id, from, to, subject, body } = request;
  return {
    id,
    status: 'open',
    title: titleOf(subject, body),
    requester: from.pubkey,
    assignee: to.pubkey,
    assignee_identity: to,
    origin: origin as Origin,
    cause,
    ...ancestryOf({ requester: from.pubkey, assignee: to, parent, open }),
    replies: [],
    output_schema: terms?.output_schema ?? null,
    channel_id: log,
    message_id: event.id,
    result_message_id: null,
    reason: null,
    ended_by: null,
    deadline_at: terms?.deadline_at as number,
    created_at: nowSeconds(),
    ended_at: null,
  };
}

/** Decides all about some mail, and changes nothing. */
export async function pack(
  parts: Parts,
  request: MailRequest,
  sender: Sender,
  gate: Gate | undefined,
  dueAt: number,
): Promise<Outcome<SentRecord>> {
  const { id, from, to, kind, body, priority, subject } = request;
  const { open, parent, shared, question } = sender;
  const refusal = kind === 'task' && checkDelegation({ requester: from.pubkey, assignee: to, parent, open });
  if (refusal) return refusal;
  const unplaced = mailOf(request, sender, dueAt);
  const causeUnder = (eventId: string): Cause =>
    causeOfMail(request, sender, agentsCause(eventId, from.pubkey, (sender.origin ?? sender.referred)?.cause));
  const [address, distrust] = await Promise.all([
    addressOf(parts, request, sender),
    question ? undefined : reasonToDistrust(parts, request, unplaced, causeUnder(''), gate),
  ]);
  if (isRefusal(address)) return address;
  if (distrust && kind === 'task')
    return refuse(
      'forbidden',
      `@${to.name} will not take this task: ${distrust}`,
      'Do it yourself, or tell whoever asked you',
    );
  const { channelId, replyTo, opening } = address;
  const signed = (draft: Draft): NostrEvent => sign(onBehalfOf(draft, from.pubkey), settingsOf(parts.env).relayKey);
  const envelope = { kind, to: to.pubkey, priority, subject, task_id: unplaced.taskId, trusted: !distrust };
  const event = signed(
    withEnvelope(draftMessage({ channelId, content: body, mentions: [to.pubkey], replyTo }), envelope),
  );
  const mail = {
    ...unplaced,
    origin: sender.origin ?? ownOrigin(request, sender, { channelId, threadId: replyTo?.root ?? event.id }, event.id),
  };
  const cause = causeUnder(event.id);
  const written = { log: channelId, writer: { pubkey: from.pubkey, type: 'agent' } } as const;
  // An answer reaches the one who asked by the question's ending, like any other reply to it.
  const submission: Submission =
    question?.channelId === channelId
      ? {
          ...written,
          event,
          workingOn: question.cause,
          answers: { asks: [question], runId: parts.ledger.find(question.id)?.runId ?? question.id, keepsLease: true },
        }
      : { ...written, event, mail: { to: to.pubkey, mail, cause } };
  return {
    mail,
    to,
    sent: { message_id: event.id, task_id: mail.taskId, channel_id: channelId, trusted: !distrust },
    parcel: {
      submissions: opening ? [{ ...written, event: signed(opening) }, submission] : [submission],
      task: kind === 'task' ? newTask(request, sender, mail, submission, cause) : undefined,
      reply: shared && ruleOf(kind)?.bound ? { taskId: shared.id, id: question?.id ?? id } : undefined,
    },
  };
}
