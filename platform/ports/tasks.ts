import { alreadyEnded } from '../../core/tasks.ts';
import type { Ports } from '../../operations/ports.ts';
import { withEnvelope } from '../../protocol/mail.ts';
import { draftMessage } from '../../protocol/message-events.ts';
import { findTask, listTasks } from '../d1/tasks.ts';
import { findMeetingPlace } from '../meeting-place.ts';
import { closeTasks } from '../task-endings.ts';
import type { Call } from './call.ts';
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
      const { id, requester, assignee_identity: self, origin } = task;
      const { channelId, replyTo, opening } = await findMeetingPlace(
        objects,
        self,
        origin.agent,
        task.channel_id,
        task.message_id,
      );
      const draft = draftMessage({ channelId, content, attachments, replyTo, mentions: [requester] });
      const event = signForCaller(
        call,
        withEnvelope(draft, { kind: 'done', to: requester, priority: 'normal', task_id: id, trusted: true }),
      );
      const result = { channelId, event, opening: opening && signForCaller(call, opening) };
      const isEnded = (await closeTasks(env, objects, { ids: [id] }, { status: 'done', by: pubkey, result })) > 0;
      const after = isEnded ? undefined : await findTask(env, id);
      // D1 may have taken it on an attempt whose reply was lost.
      return after && after.result_message_id !== event.id
        ? alreadyEnded(after)
        : { message_id: event.id, task_id: id, channel_id: channelId, trusted: true };
    },
    async cancel({ id, requester }, reason) {
      const by = requester === pubkey ? pubkey : undefined;
      return (await closeTasks(env, objects, { ids: [id] }, { status: 'cancelled', reason, by })) > 0;
    },
  };
}
