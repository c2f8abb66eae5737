import { ruleOf } from '../../core/mail-kinds.ts';
import type { MailRequest } from '../../core/sending.ts';
import { noOpenTask, REPLIES_SPENT } from '../../core/tasks.ts';
import { countReply, forgetTask, insertTask } from '../../platform/d1/tasks.ts';
import type { Mailed } from '../../platform/object-apis.ts';
import type { RunBinding } from '../../protocol/harness.ts';
import type { Gate } from '../../protocol/identity.ts';
import { sha256Hex } from '../../protocol/keys.ts';
import { isRefusal, type Outcome, type Refusal, refuse } from '../../protocol/refusal.ts';
import { beginAwaiting, stopAwaiting } from './awaits.ts';
import { checkConsumer, settleItem } from './items.ts';
import { pack } from './parcels.ts';
import type { Parts } from './parts.ts';
import { locateSender } from './sender.ts';
import type { Parcel, SentRecord } from './sent-mail.ts';

const OVERTAKEN = refuse(
  'conflict',
  'your own task was called off, or the recipient was removed, a moment ago',
  'See list_tasks',
);
const KEY_REUSED = refuse('conflict', 'this idempotency key was used for something else', 'Use a new key');

async function admit({ env }: Parts, { task, reply }: Parcel): Promise<Refusal | undefined> {
  if (task) return (await insertTask(env, task)) ? undefined : OVERTAKEN;
  const counted = reply && (await countReply(env, reply.taskId, reply.id));
  if (counted === 'ended') return noOpenTask(`${reply?.taskId}: it ended a moment ago`);
  return counted === 'spent' ? REPLIES_SPENT : undefined;
}

/** Takes mail that the agent has stored to D1, which keeps the limits, and then to its channel. */
export async function postMail(parts: Parts, { mail, sent, parcel }: SentRecord): Promise<Outcome<Mailed>> {
  const { env, objects, sentMail } = parts;
  if (!parcel) return { sent, wakes: [] };
  const published =
    (await admit(parts, parcel)) ??
    (await objects.channel(sent.channel_id, (channel) => channel.publish(parcel.submissions)));
  const outcome = isRefusal(published) ? published : (published.receipts.find(isRefusal) ?? published);
  if (isRefusal(outcome)) {
    if (parcel.task) await forgetTask(env, mail.id);
    stopAwaiting(parts, mail.id);
    sentMail.remove(mail.id);
    return outcome;
  }
  for (const ask of parcel.submissions.at(-1)?.answers?.asks ?? []) await settleItem(parts, ask);
  sentMail.markPosted(mail.id);
  return { sent, wakes: outcome.wakes };
}

export async function sendMail(
  parts: Parts,
  request: MailRequest,
  gate: Gate | undefined,
  binding: RunBinding | undefined,
): Promise<Outcome<Mailed>> {
  const { inbox, sentMail } = parts;
  const { id, to, kind, body, deadlineHours } = request;
  const digest = sha256Hex(JSON.stringify([to.pubkey, kind, body]));
  const repeated = sentMail.find(id);
  if (repeated) return repeated.digest === digest ? postMail(parts, repeated) : KEY_REUSED;
  const dueAt = Date.now() + Math.round(deadlineHours * 3_600_000);
  const sender = await locateSender(parts, request, binding);
  const packed = isRefusal(sender) ? sender : await pack(parts, request, sender, gate, dueAt);
  if (isRefusal(packed)) return packed;
  const refusal = packed.parcel?.submissions.at(-1)?.answers && checkConsumer(parts, binding);
  if (refusal) return refusal;
  const waiting = ruleOf(kind)?.isAwaited && inbox.find(packed.mail.origin?.runId ?? '');
  const record = { ...packed, digest };
  sentMail.add(record, waiting || kind === 'task' ? dueAt : undefined);
  if (waiting) beginAwaiting(parts, waiting, { id, label: `@${to.name}` });
  return postMail(parts, record);
}
