import { z } from 'zod';
import { draftAdditions, draftJoin, roleSchema } from '../protocol/channel-events.ts';
import { LIMITS } from '../protocol/limits.ts';
import { isRefusal } from '../protocol/refusal.ts';
import { memberSchema } from '../protocol/views.ts';
import { channelField, identityField, nextCursorField, pageFields } from './fields.ts';
import { inChannel, resolveTargets, unknownIdentity } from './names.ts';
import { operation, signedOperation } from './operation.ts';

export const joinChannel = signedOperation({
  name: 'join_channel',
  description: 'Join an open channel. Joining again changes nothing.',
  input: z.strictObject({ channel_id: channelField }),
  output: z.object({ joined: z.boolean(), role: roleSchema.nullable() }),
  scope: 'channels:write',
  route: { method: 'POST', path: '/channels/:channel_id/join' },
  positional: ['channel_id'],
  async handler(input, ports) {
    const receipt = await inChannel(ports, input.channel_id, (id) => ports.publish(draftJoin(id)));
    return isRefusal(receipt) ? receipt : { joined: true, role: receipt.channel?.role ?? null };
  },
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

export const listChannelMembers = operation({
  name: 'list_channel_members',
  description: "List a channel's members with their roles.",
  input: z.strictObject({ channel_id: channelField, ...pageFields(LIMITS.pageItems) }),
  output: z.object({ members: z.array(memberSchema), next_cursor: nextCursorField }),
  scope: 'channels:read',
  route: { method: 'GET', path: '/channels/:channel_id/members' },
  list: 'members',
  positional: ['channel_id'],
  columns: ['name', 'role', 'joined_at', 'pubkey'],
  async handler({ channel_id, ...request }, ports) {
    const page = await inChannel(ports, channel_id, (id) => ports.channels.members(id, request));
    return isRefusal(page) ? page : { members: page.items, next_cursor: page.next_cursor };
  },
});
