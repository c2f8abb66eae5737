import { z } from 'zod';
import { draftMute, draftPushSubscription, muteTopic, pushSubscriptionSchema } from '../protocol/notifications.ts';
import { channelInput, eventIdField, okOutput } from './fields.ts';
import { sayOk, write } from './names.ts';
import { operation, signedOperation } from './operation.ts';

export const setMute = signedOperation({
  name: 'set_mute',
  description: 'Stop or resume notifications from a channel or a thread. Requests to decide and failures still come.',
  input: channelInput.extend({
    thread_id: eventIdField.optional().describe("The thread's root"),
    muted: z.boolean().default(true),
  }),
  output: okOutput,
  scope: 'messages:read',
  offeredAs: ['command'],
  route: { method: 'PUT', path: '/channels/:channel_id/mute' },
  positional: ['channel_id'],
  handler: ({ channel_id: channel, thread_id, muted }, ports) =>
    write(ports, { channel }, ({ channel_id }) => draftMute(muteTopic(channel_id, thread_id), muted), sayOk),
});

export const getNotifications = operation({
  name: 'get_notifications',
  description: "Show what you have muted, each as CHANNEL or CHANNEL:THREAD, and the relay's key for Web Push.",
  input: z.strictObject({}),
  output: z.object({ muted: z.array(z.string()), push_key: z.string() }),
  scope: 'messages:read',
  offeredAs: ['command'],
  route: { method: 'GET', path: '/notifications' },
  handler: (_input, ports) => ports.messages.notifications(),
});

export const subscribePush = signedOperation({
  name: 'subscribe_push',
  description: 'Have what needs you sent to a browser by Web Push, unless you read it first.',
  input: z.strictObject(pushSubscriptionSchema.shape),
  output: okOutput,
  scope: 'messages:read',
  offeredAs: [],
  route: { method: 'POST', path: '/notifications/subscribe' },
  handler: (target, ports) => write(ports, {}, () => draftPushSubscription(target.endpoint, target), sayOk),
});

export const unsubscribePush = signedOperation({
  name: 'unsubscribe_push',
  description: 'Send nothing more to a browser.',
  input: z.strictObject({ endpoint: pushSubscriptionSchema.shape.endpoint }),
  output: okOutput,
  scope: 'messages:read',
  offeredAs: [],
  route: { method: 'POST', path: '/notifications/unsubscribe' },
  handler: ({ endpoint }, ports) => write(ports, {}, () => draftPushSubscription(endpoint), sayOk),
});
