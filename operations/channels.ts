import { z } from 'zod';
import {
  type ChannelChanges,
  channelChangesSchema,
  channelSettingsSchema,
  draftChanges,
  draftChannel,
  draftInChannel,
  retentionDaysSchema,
  visibilitySchema,
} from '../protocol/channel-events.ts';
import { derivedUuid } from '../protocol/keys.ts';
import { Kind } from '../protocol/kinds.ts';
import { LIMITS } from '../protocol/limits.ts';
import { isRefusal, type Outcome } from '../protocol/refusal.ts';
import { type ChannelDetails, channelDetailsSchema, listedChannelSchema, type Receipt } from '../protocol/views.ts';
import { channelInput, idempotencyKeyField, nextCursorField, okOutput, pageFields } from './fields.ts';
import { inChannel, sayOk, write } from './names.ts';
import { operation, signedOperation } from './operation.ts';
import type { SigningPorts } from './ports.ts';

export const channelOf = (receipt: Receipt): ChannelDetails => receipt.channel as ChannelDetails;

export const createChannel = signedOperation({
  name: 'create_channel',
  description:
    'Create a channel and become its owner. Anyone can read and post in an open one; only members in a private one.',
  input: z.strictObject({ ...channelSettingsSchema.shape, idempotency_key: idempotencyKeyField }),
  output: channelDetailsSchema,
  scope: 'channels:write',
  route: { method: 'POST', path: '/channels', status: 201 },
  positional: ['name'],
  async handler({ idempotency_key: key, ...settings }, ports) {
    const id = key === undefined ? crypto.randomUUID() : derivedUuid('channel', ports.caller.pubkey, key);
    const receipt = await ports.publish(draftChannel(id, settings, key));
    return isRefusal(receipt) ? receipt : channelOf(receipt);
  },
});

export const listChannels = operation({
  name: 'list_channels',
  description: 'List the channels and DMs that you can read, by name, with your unread and mention counts.',
  input: z.strictObject({ visibility: visibilitySchema.optional(), ...pageFields(LIMITS.pageItems) }),
  output: z.object({ channels: z.array(listedChannelSchema), next_cursor: nextCursorField }),
  scope: 'channels:read',
  route: { method: 'GET', path: '/channels' },
  list: 'channels',
  columns: ['name', 'visibility', 'role', 'member_count', 'unread_count', 'last_message_at', 'id'],
  async handler(input, ports) {
    const { items, next_cursor } = await ports.channels.list(input);
    return { channels: items, next_cursor };
  },
});

export const getChannel = operation({
  name: 'get_channel',
  description: "Get a channel's settings and your role in it.",
  input: channelInput,
  output: channelDetailsSchema,
  scope: 'channels:read',
  route: { method: 'GET', path: '/channels/:channel_id' },
  positional: ['channel_id'],
  handler: (input, ports) => inChannel(ports, input.channel_id, (id) => ports.channels.get(id)),
});

function change(ports: SigningPorts, channel: string, changes: ChannelChanges): Promise<Outcome<{ ok: boolean }>> {
  return write(ports, { channel }, ({ channel_id }) => draftChanges(channel_id, changes), sayOk);
}

const { name, description, visibility, topic, purpose } = channelChangesSchema.shape;

export const updateChannel = signedOperation({
  name: 'update_channel',
  description: "Change a channel's name, description or visibility. For its owners and admins.",
  input: channelInput.extend({ name, description, visibility }),
  output: channelDetailsSchema,
  scope: 'channels:write',
  route: { method: 'PUT', path: '/channels/:channel_id' },
  positional: ['channel_id'],
  handler: ({ channel_id: channel, ...changes }, ports) =>
    write(ports, { channel }, ({ channel_id }) => draftChanges(channel_id, changes), channelOf),
});

export const setChannelTopic = signedOperation({
  name: 'set_channel_topic',
  description: "Set a channel's topic: what it is talking about now. For its members. Empty text clears it.",
  input: channelInput.extend({ topic: topic.unwrap() }),
  output: okOutput,
  scope: 'channels:write',
  route: { method: 'PUT', path: '/channels/:channel_id/topic' },
  positional: ['channel_id', 'topic'],
  handler: ({ channel_id, ...changes }, ports) => change(ports, channel_id, changes),
});

export const setChannelPurpose = signedOperation({
  name: 'set_channel_purpose',
  description: "Set a channel's purpose: why it exists. For its members. Empty text clears it.",
  input: channelInput.extend({ purpose: purpose.unwrap() }),
  output: okOutput,
  scope: 'channels:write',
  route: { method: 'PUT', path: '/channels/:channel_id/purpose' },
  positional: ['channel_id', 'purpose'],
  handler: ({ channel_id, ...changes }, ports) => change(ports, channel_id, changes),
});

export const setChannelRetention = signedOperation({
  name: 'set_channel_retention',
  description:
    "Erase a channel's messages for good once they are so many days old, also those that are older already. For its owners.",
  input: channelInput.extend({ days: retentionDaysSchema.describe('0 keeps everything') }),
  output: channelDetailsSchema,
  scope: 'channels:write',
  offeredAs: ['command'],
  route: { method: 'PUT', path: '/channels/:channel_id/retention' },
  positional: ['channel_id', 'days'],
  handler: ({ channel_id: channel, days }, ports) =>
    write(ports, { channel }, ({ channel_id }) => draftChanges(channel_id, { retention_days: days }), channelOf),
});

export const archiveChannel = signedOperation({
  name: 'archive_channel',
  description: 'Make a channel read-only. For its owners and admins.',
  input: channelInput,
  output: okOutput,
  scope: 'channels:write',
  route: { method: 'POST', path: '/channels/:channel_id/archive' },
  positional: ['channel_id'],
  handler: ({ channel_id }, ports) => change(ports, channel_id, { archived: true }),
});

export const unarchiveChannel = signedOperation({
  name: 'unarchive_channel',
  description: 'Let an archived channel be written to again. For its owners and admins.',
  input: channelInput,
  output: okOutput,
  scope: 'channels:write',
  route: { method: 'POST', path: '/channels/:channel_id/unarchive' },
  positional: ['channel_id'],
  handler: ({ channel_id }, ports) => change(ports, channel_id, { archived: false }),
});

export const deleteChannel = signedOperation({
  name: 'delete_channel',
  description: 'Erase a channel and all its messages, for good. For its owners. archive_channel keeps them.',
  input: channelInput,
  output: okOutput.extend({ deleted: z.boolean() }),
  scope: 'channels:write',
  route: { method: 'DELETE', path: '/channels/:channel_id' },
  positional: ['channel_id'],
  handler: ({ channel_id: channel }, ports) =>
    write(
      ports,
      { channel },
      ({ channel_id }) => draftInChannel(Kind.deleteChannel, channel_id),
      () => ({ ok: true, deleted: true }),
    ),
});
