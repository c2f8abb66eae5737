import type { Ask } from '../../core/asks.ts';
import { alreadyEnded } from '../../core/tasks.ts';
import { unknownIdentity } from '../../operations/names.ts';
import type { Ports } from '../../operations/ports.ts';
import { findIdentities } from '../../platform/d1/identities.ts';
import { findTask, listTasks } from '../../platform/d1/tasks.ts';
import { dispatchInline } from '../../platform/dispatch.ts';
import { checkRate } from '../../platform/rate-limit.ts';
import { closeTasks } from '../../platform/task-endings.ts';
import { derivedUuid } from '../../protocol/keys.ts';
import { withEnvelope } from '../../protocol/mail.ts';
import { draftMessage } from '../../protocol/message-events.ts';
import { isRefusal, type Outcome, refuse } from '../../protocol/refusal.ts';
import type { Call } from '../request-context.ts';
import { publishDraft, signForCaller } from './writes.ts';

const NO_RECIPIENT = refuse(
  'invalid_input',
  'the mail has no recipient, and you have no primary peer',
  'Name one in to; list_agents has them',
);

async function recipientOf(
  { env, caller: { identity } }: Call,
  to: string | undefined,
): Promise<Outcome<Ask['agent']>> {
  const reference = to ?? (await findIdentities(env, [identity.pubkey])).get(identity.pubkey)?.settings.primary_peer;
  if (!reference) return NO_RECIPIENT;
  const found = (await findIdentities(env, [reference])).get(reference);
  if (!found) return unknownIdentity(reference);
  const { pubkey, name, owner, disabled } = found;
  if (disabled)
    return refuse('not_found', `@${name} has been removed from the workspace`, 'list_agents has the others');
  if (!owner) return refuse('invalid_input', `@${name} is a person`, 'Mention them with send_message');
  if (pubkey === identity.pubkey)
    return refuse('invalid_input', 'you cannot send mail to yourself', 'Name another agent');
  return { pubkey, name, owner };
}

export function mailPorts(call: Call): Ports['mail'] {
  const { env, objects, binding } = call;
  const { pubkey, name, owner } = call.caller.identity;
  return {
    async send({ to: reference, key, ...mail }) {
      const to = checkRate(env, pubkey, 'messages') ?? (await recipientOf(call, reference));
      if (isRefusal(to)) return to;
      const id = key === undefined ? crypto.randomUUID() : derivedUuid('mail', pubkey, key);
      const request = { ...mail, id, to, from: { pubkey, name, owner: owner as string } };
      const { gate } = await objects.agent(to.pubkey, (agent) => agent.presence());
      const mailed = await objects.agent(pubkey, (agent) => agent.sendMail(request, gate, binding));
      if (isRefusal(mailed)) return mailed;
      await dispatchInline(env, objects, mailed.wakes);
      return mailed.sent;
    },
  };
}

export function inboxPorts(call: Call): Ports['inbox'] {
  const { objects, binding } = call;
  const { pubkey } = call.caller.identity;
  return {
    check: (request) => objects.agent(pubkey, (agent) => agent.checkInbox(request, binding)),
    read: (id) => objects.agent(pubkey, (agent) => agent.readItem(id)),
    itemToEnd: (id) => objects.agent(pubkey, (agent) => agent.itemToEnd(id, binding)),
    answer: (id, draft) => publishDraft(call, draft, id),
    resolve: (id) => objects.agent(pubkey, (agent) => agent.resolveItem(id, binding)),
    detach: (instance) => objects.agent(pubkey, (agent) => agent.detach(instance)),
  };
}

export function taskPorts(call: Call): Ports['tasks'] {
  const { env, objects, binding } = call;
  const { pubkey } = call.caller.identity;
  return {
    list: (request) => listTasks(env, pubkey, request),
    find: (id) => findTask(env, id),
    async complete(task, content, attachments) {
      const refusal = await objects.agent(pubkey, (agent) => agent.checkConsumer(binding));
      if (refusal) return refusal;
      const { id, requester, channel_id, message_id } = task;
      const replyTo = { parent: message_id, root: message_id };
      const draft = draftMessage({ channelId: channel_id, content, attachments, replyTo, mentions: [requester] });
      const result = signForCaller(
        call,
        withEnvelope(draft, { kind: 'done', to: requester, priority: 'normal', task_id: id, trusted: true }),
      );
      const isEnded = (await closeTasks(env, objects, { ids: [id] }, { status: 'done', by: pubkey, result })) > 0;
      const after = isEnded ? undefined : await findTask(env, id);
      // D1 may have taken it on an attempt whose reply was lost.
      return after && after.result_message_id !== result.id
        ? alreadyEnded(after)
        : { message_id: result.id, task_id: id, channel_id, trusted: true };
    },
    async cancel({ id, requester }, reason) {
      const by = requester === pubkey ? pubkey : undefined;
      return (await closeTasks(env, objects, { ids: [id] }, { status: 'cancelled', reason, by })) > 0;
    },
  };
}
