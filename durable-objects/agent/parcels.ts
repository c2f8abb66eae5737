import type { Ask, Verdict } from '../../core/asks.ts';
import { agentsCause } from '../../core/causes.ts';
import { reasonToRefuse } from '../../core/gate.ts';
import { isAwaited, isTask, itemIdOf, type Mail, type Origin, partyOf } from '../../core/mail.ts';
import { ruleOf } from '../../core/mail-kinds.ts';
import { causeOfMail, type MailRequest } from '../../core/sending.ts';
import { ancestryOf, checkDelegation, type Task, titleOf } from '../../core/tasks.ts';
import type { Submission } from '../../platform/object-apis.ts';
import { settingsOf } from '../../platform/settings.ts';
import { judgeAgain } from '../../platform/verdicts.ts';
import { draftDm } from '../../protocol/channel-events.ts';
import { type Draft, type NostrEvent, nowSeconds, sign } from '../../protocol/event.ts';
import type { Gate } from '../../protocol/identity.ts';
import { dmId } from '../../protocol/keys.ts';
import { LIMITS } from '../../protocol/limits.ts';
import { withEnvelope } from '../../protocol/mail.ts';
import { draftMessage, type ReplyTarget } from '../../protocol/message-events.ts';
import { isRefusal, type Outcome, refuse } from '../../protocol/refusal.ts';
import { onBehalfOf } from '../../protocol/relay-events.ts';
import type { Cause } from '../../protocol/views.ts';
import type { Parts } from './parts.ts';
import { ownOrigin, type Sender } from './sender.ts';
import type { SentRecord } from './sent-mail.ts';

interface Address {
  channelId: string;
  replyTo?: ReplyTarget;
  /** The other participants of its DM, if it goes to one that may not be open yet. */
  dmWith?: string[];
}

/** The open question of the recipient's that this mail answers. */
function questionAnswered(
  { inbox, ledger }: Parts,
  { to, kind, ref }: MailRequest,
  { shared }: Sender,
): Ask | undefined {
  if (kind !== 'reply' && !ruleOf(kind)?.isAnswer) return undefined;
  const runs =
    ref === undefined ? inbox.open(LIMITS.inboxItems) : [inbox.find(ledger.item(ref)?.runId ?? '') ?? []].flat();
  const isMeant = (ask: Ask): boolean =>
    ref === undefined
      ? ask.mail?.taskId === shared?.id && [ruleOf(ask.mail?.kind)?.response, 'reply'].includes(kind)
      : itemIdOf(ask) === ref;
  return runs
    .flatMap(({ items }) => items)
    .find(
      ({ ask, isEnded }) =>
        !isEnded && isAwaited(ask) && !isTask(ask) && ask.asker.pubkey === to.pubkey && isMeant(ask),
    )?.ask;
}

/** A task begins a thread. Other mail goes on in the thread that it is about, if both agents can write there. */
async function addressOf(
  { objects }: Parts,
  request: MailRequest,
  { shared, referred, origin }: Sender,
  question: Ask | undefined,
): Promise<Outcome<Address>> {
  const { from, to, kind, channelId: named } = request;
  const ofTask =
    shared && referred?.taskId !== shared.id ? { channelId: shared.channel_id, eventId: shared.message_id } : undefined;
  const about = question ?? ofTask ?? (kind === 'task' ? undefined : referred) ?? origin;
  const channelId = (shared || question ? undefined : named) ?? about?.channelId;
  const eventId = kind !== 'task' && channelId === about?.channelId ? about?.eventId : undefined;
  const found =
    channelId &&
    (await objects.channel(channelId, (channel) => channel.meetingPlace([from.pubkey, to.pubkey], eventId)));
  if (found) return { channelId, ...found };
  if (named !== undefined && channelId === named) {
    const message = `you and @${to.name} cannot both write in that channel, or it does not exist`;
    return refuse('forbidden', message, 'Leave out channel_id, and the mail goes to a DM');
  }
  const dmWith = [...new Set([to.pubkey, from.owner, to.owner])];
  return { channelId: dmId([from.pubkey, ...dmWith]), dmWith };
}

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

function mailOf(
  { id, to, kind, priority, subject, outputSchema }: MailRequest,
  { shared }: Sender,
  dueAt: number,
): Mail {
  const mail = { id, kind, priority, subject };
  if (kind === 'task')
    return { ...mail, taskId: id, terms: { deadline_at: Math.ceil(dueAt / 1000), output_schema: outputSchema } };
  if (shared?.requester !== to.pubkey) return { ...mail, taskId: shared?.id };
  const { channelId, threadId, conversation } = shared.origin.session ?? shared.origin;
  return { ...mail, taskId: shared.id, isSolicited: true, session: { channelId, threadId, conversation } };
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
  const { open, parent, shared } = sender;
  const refusal = kind === 'task' && checkDelegation({ requester: from.pubkey, assignee: to, parent, open });
  if (refusal) return refusal;
  const unplaced = mailOf(request, sender, dueAt);
  const causeUnder = (eventId: string): Cause =>
    causeOfMail(request, shared, agentsCause(eventId, from.pubkey, sender.origin?.cause));
  const question = questionAnswered(parts, request, sender);
  const [address, distrust] = await Promise.all([
    addressOf(parts, request, sender, question),
    question ? undefined : reasonToDistrust(parts, request, unplaced, causeUnder(''), gate),
  ]);
  if (isRefusal(address)) return address;
  if (distrust && kind === 'task')
    return refuse(
      'forbidden',
      `@${to.name} will not take this task: ${distrust}`,
      'Do it yourself, or tell whoever asked you',
    );
  const { channelId, replyTo, dmWith } = address;
  const signed = (draft: Draft): NostrEvent => sign(onBehalfOf(draft, from.pubkey), settingsOf(parts.env).relayKey);
  const envelope = { kind, to: to.pubkey, priority, subject, task_id: unplaced.taskId, trusted: !distrust };
  const event = signed(
    withEnvelope(draftMessage({ channelId, content: body, mentions: [to.pubkey], replyTo }), envelope),
  );
  const mail = {
    ...unplaced,
    origin: sender.origin ?? ownOrigin(request, channelId, event.id, replyTo?.root ?? event.id),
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
      submissions: dmWith ? [{ ...written, event: signed(draftDm(dmWith)) }, submission] : [submission],
      task: kind === 'task' ? newTask(request, sender, mail, submission, cause) : undefined,
      reply: shared && ruleOf(kind)?.bound ? { taskId: shared.id, id: question?.id ?? id } : undefined,
    },
  };
}
