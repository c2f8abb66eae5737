import { z } from 'zod';
import { draftAdditions, draftInChannel, keyTags, roleSchema } from '../protocol/channel-events.ts';
import { Kind } from '../protocol/kinds.ts';
import { LIMITS } from '../protocol/limits.ts';
import { isRefusal } from '../protocol/refusal.ts';
import { channelDetailsSchema, channelSchema, memberSchema } from '../protocol/views.ts';
import { channelOf } from './channels.ts';
import { channelField, channelInput, identityField, nextCursorField, pageFields } from './fields.ts';
import { inChannel, resolveTargets, unknownIdentity, write } from './names.ts';
import { operation, signedOperation } from './operation.ts';

export const joinChannel = signedOperation({
  name: 'join_channel',
  description: 'Join an open channel. Joining again changes nothing.',
  input: channelInput,
  output: z.object({ joined: z.boolean(), role: roleSchema.nullable() }),
  scope: 'channels:write',
  route: { method: 'POST', path: '/channels/:channel_id/join' },
  positional: ['channel_id'],
  handler: ({ channel_id: channel }, ports) =>
    write(
      ports,
      { channel },
      ({ channel_id }) => draftInChannel(Kind.joinChannel, channel_id),
      (receipt) => ({ joined: true, role: channelOf(receipt).role }),
    ),
});

export const leaveChannel = signedOperation({
  name: 'leave_channel',
  description: 'Leave a channel. You can still read and post in an open one. Its last owner cannot leave.',
  input: channelInput,
  output: z.object({ left: z.boolean() }),
  scope: 'channels:write',
  route: { method: 'POST', path: '/channels/:channel_id/leave' },
  positional: ['channel_id'],
  handler: ({ channel_id: channel }, ports) =>
    write(
      ports,
      { channel },
      ({ channel_id }) => draftInChannel(Kind.leaveChannel, channel_id),
      ({ duplicate }) => ({ left: !duplicate }),
    ),
});

export const addChannelMember = signedOperation({
  name: 'add_channel_member',
  description:
    "Add someone to a channel, or change a member's role. Only its owners and admins can set or grant those roles.",
  input: z
    .strictObject({
      channel_id: channelField,
      pubkey: identityField.optional().describe('Pubkey or handle'),
      pubkeys: z.array(identityField).max(LIMITS.membersPerAddition).optional().describe('Several at once'),
      role: roleSchema.optional(),
    })
    .refine(({ pubkey, pubkeys }) => pubkey !== undefined || pubkeys?.length, 'give pubkey or pubkeys'),
  output: z.object({
    added: z.array(z.string()),
    errors: z.array(z.object({ pubkey: z.string(), error: z.string() })),
  }),
  scope: 'channels:write',
  route: { method: 'POST', path: '/channels/:channel_id/members' },
  positional: ['channel_id', 'pubkey'],
  async handler({ channel_id, pubkey, pubkeys = [], role }, ports) {
    const references = pubkey === undefined ? pubkeys : [pubkey, ...pubkeys];
    const targets = await resolveTargets(ports, { channel: channel_id, identities: references });
    if (isRefusal(targets)) return targets;
    const added = [...new Set(references.flatMap((reference) => targets.keyOf(reference) ?? []))];
    const unknown = references.filter((reference) => !targets.keyOf(reference));
    if (added.length === 0) return unknownIdentity(unknown.join(', '));
    const receipt = await ports.publish(draftAdditions(targets.channel_id, added, role));
    if (isRefusal(receipt)) return receipt;
    return { added, errors: unknown.map((name) => ({ pubkey: name, error: unknownIdentity(name).message })) };
  },
});

export const removeChannelMember = signedOperation({
  name: 'remove_channel_member',
  description: 'Take someone out of a channel. For its owners and admins; a member can remove their own agent.',
  input: channelInput.extend({ pubkey: identityField.describe('Pubkey or handle') }),
  output: z.object({ removed: z.boolean() }),
  scope: 'channels:write',
  route: { method: 'DELETE', path: '/channels/:channel_id/members/:pubkey' },
  positional: ['channel_id', 'pubkey'],
  handler: ({ channel_id: channel, pubkey }, ports) =>
    write(
      ports,
      { channel, identities: [pubkey] },
      ({ channel_id, keysOf }) => {
        const keys = keysOf([pubkey]);
        return isRefusal(keys) ? keys : draftInChannel(Kind.removeMember, channel_id, keyTags(keys));
      },
      ({ duplicate }) => ({ removed: !duplicate }),
    ),
});

export const listChannelMembers = operation({
  name: 'list_channel_members',
  description: "List a channel's members with their roles.",
  input: z.strictObject({ channel_id: channelField, ...pageFields(LIMITS.pageItems) }),
  output: z.object({ members: z.array(memberSchema), next_cursor: nextCursorField }),
  scope: 'channels:read',
  route: { method: 'GET', path: '/channels/:channel_id/members' },
  list: 'members',
  positional: ['channel_id'],
  columns: ['name', 'display_name', 'role', 'joined_at', 'pubkey'],
  async handler({ channel_id, ...request }, ports) {
    const page = await inChannel(ports, channel_id, (id) => ports.channels.members(id, request));
    return isRefusal(page) ? page : { members: page.items, next_cursor: page.next_cursor };
  },
});

export const listOrphanedChannels = operation({
  name: 'list_orphaned_channels',
  description: 'List the channels, private ones too, whose owners have all been removed from the workspace.',
  input: z.strictObject(pageFields(LIMITS.pageItems)),
  output: z.object({ channels: z.array(channelSchema), next_cursor: nextCursorField }),
  scope: 'admin:channels',
  route: { method: 'GET', path: '/orphaned-channels' },
  list: 'channels',
  columns: ['name', 'visibility', 'member_count', 'id'],
  async handler(input, ports) {
    const { items, next_cursor } = await ports.channels.listOrphaned(input);
    return { channels: items, next_cursor };
  },
});

export const recoverChannel = operation({
  name: 'recover_channel',
  description: 'Give a new owner to a channel whose owners have all been removed from the workspace.',
  input: channelInput.extend({ pubkey: identityField.optional().describe('The new owner. Default: you') }),
  output: channelDetailsSchema.pick({ id: true }).extend({ owner: z.string() }),
  scope: 'admin:channels',
  route: { method: 'POST', path: '/channels/:channel_id/recover' },
  positional: ['channel_id', 'pubkey'],
  async handler({ channel_id, pubkey: reference }, { caller, channels, credentials }) {
    const successor = await credentials.findIdentity(reference ?? caller.pubkey);
    if (!successor || successor.disabled) return unknownIdentity(reference ?? caller.pubkey);
    const receipt = await channels.recover(channel_id, successor.pubkey);
    return isRefusal(receipt) ? receipt : { id: receipt.channel_id as string, owner: successor.pubkey };
  },
});
