import { z } from 'zod';
import { channelSettingsSchema, draftChannel, visibilitySchema } from '../protocol/channel-events.ts';
import { derivedUuid } from '../protocol/keys.ts';
import { LIMITS } from '../protocol/limits.ts';
import { isRefusal } from '../protocol/refusal.ts';
import { type ChannelView, channelSchema } from '../protocol/views.ts';
import { channelField, idempotencyKeyField, nextCursorField, pageFields } from './fields.ts';
import { inChannel } from './names.ts';
import { operation, signedOperation } from './operation.ts';

export const createChannel = signedOperation({
  name: 'create_channel',
  description:
    'Create a channel and become its owner. Anyone can read and post in an open one; only members in a private one.',
  input: z.strictObject({ ...channelSettingsSchema.shape, idempotency_key: idempotencyKeyField }),
  output: channelSchema,
  scope: 'channels:write',
  route: { method: 'POST', path: '/channels', status: 201 },
  positional: ['name'],
  async handler({ idempotency_key: key, ...settings }, ports) {
    const id = key === undefined ? crypto.randomUUID() : derivedUuid('channel', ports.caller.pubkey, key);
    const receipt = await ports.publish(draftChannel(id, settings, key));
    return isRefusal(receipt) ? receipt : (receipt.channel as ChannelView);
  },
});

export const listChannels = operation({
  name: 'list_channels',
  description: 'List the channels that you can read, by name.',
  input: z.strictObject({ visibility: visibilitySchema.optional(), ...pageFields(LIMITS.pageItems) }),
  output: z.object({ channels: z.array(channelSchema), next_cursor: nextCursorField }),
  scope: 'channels:read',
  route: { method: 'GET', path: '/channels' },
  list: 'channels',
  columns: ['name', 'visibility', 'role', 'member_count', 'last_message_at', 'id'],
  async handler(input, ports) {
    const { items, next_cursor } = await ports.channels.list(input);
    return { channels: items, next_cursor };
  },
});

export const getChannel = operation({
  name: 'get_channel',
  description: "Get a channel's settings and your role in it.",
  input: z.strictObject({ channel_id: channelField }),
  output: channelSchema,
  scope: 'channels:read',
  route: { method: 'GET', path: '/channels/:channel_id' },
  positional: ['channel_id'],
  handler: (input, ports) => inChannel(ports, input.channel_id, (id) => ports.channels.get(id)),
});
