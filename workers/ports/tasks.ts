import { alreadyEnded } from '../../core/tasks.ts';
import type { Ports } from '../../operations/ports.ts';
import { findTask, listTasks } from '../../platform/d1/tasks.ts';
import { closeTasks } from '../../platform/task-endings.ts';
import { withEnvelope } from '../../protocol/mail.ts';
import { draftMessage } from '../../protocol/message-events.ts';
import type { Call } from '../request-context.ts';
import { signForCaller } from './writes.ts';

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
