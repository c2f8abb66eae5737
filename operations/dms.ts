import { z } from 'zod';
import { draftDm, draftInChannel, keyTags } from '../protocol/channel-events.ts';
import { Kind } from '../protocol/kinds.ts';
import { LIMITS } from '../protocol/limits.ts';
import { isRefusal } from '../protocol/refusal.ts';
import { type ListedChannel, listedChannelSchema, pageOf, type Receipt } from '../protocol/views.ts';
import { channelOf } from './channels.ts';
import { channelInput, contentField, identityField, nextCursorField, pageFields } from './fields.ts';
import { write } from './names.ts';
import { operation, signedOperation } from './operation.ts';
import { checkContent, post } from './posting.ts';

const pubkeysField = z.array(identityField).min(1).max(LIMITS.membersPerAddition);
const openedSchema = z.object({
  channel_id: z.string(),
  created: z.boolean(),
  participants: listedChannelSchema.shape.participants,
});

function opened(receipt: Receipt): z.output<typeof openedSchema> {
  const { id, participants } = channelOf(receipt);
  return { channel_id: id, created: !receipt.duplicate, participants };
}

export const openDm = signedOperation({
  name: 'open_dm',
  description: `Open the DM between you and up to ${LIMITS.dmParticipants - 1} others, or find it. Its channel_id works like any channel's.`,
  input: z.strictObject({
    pubkeys: pubkeysField.describe('Pubkeys or handles'),
    content: contentField.optional().describe('A first message'),
  }),
  output: openedSchema.extend({ event_id: z.string().optional() }),
  scope: 'messages:write',
  route: { method: 'POST', path: '/dms' },
  positional: ['pubkeys', 'content'],
  async handler({ pubkeys, content }, ports) {
    const dm =
      checkContent(content ?? '') ??
      (await write(
        ports,
        { identities: pubkeys },
        ({ keysOf }) => {
          const keys = keysOf(pubkeys);
          return isRefusal(keys) ? keys : draftDm(keys);
        },
        opened,
      ));
    if (isRefusal(dm) || content === undefined) return dm;
    const receipt = await post({ channel_id: dm.channel_id, content }, ports);
    return isRefusal(receipt) ? receipt : { ...dm, event_id: receipt.event_id };
  },
});

export const addDmMember = signedOperation({
  name: 'add_dm_member',
  description: "Open the DM of this one's participants and someone more. It has its own channel_id and history.",
  input: channelInput
    .extend({
      pubkey: identityField.optional().describe('Pubkey or handle'),
      pubkeys: pubkeysField.optional().describe('Several at once'),
    })
    .refine(({ pubkey, pubkeys }) => pubkey ?? pubkeys, 'give pubkey or pubkeys'),
  output: openedSchema,
  scope: 'messages:write',
  route: { method: 'POST', path: '/dms/:channel_id/members' },
  positional: ['channel_id', 'pubkey'],
  handler({ channel_id: channel, pubkey, pubkeys = [] }, ports) {
    const identities = pubkey === undefined ? pubkeys : [pubkey, ...pubkeys];
    return write(
      ports,
      { channel, identities },
      ({ channel_id, keysOf }) => {
        const keys = keysOf(identities);
        return isRefusal(keys) ? keys : draftInChannel(Kind.extendDm, channel_id, keyTags(keys));
      },
      opened,
    );
  },
});

const dmSchema = listedChannelSchema
  .pick({ participants: true, last_message_at: true, created_at: true, unread_count: true })
  .extend({ channel_id: z.string() });

const placeOf = ({ last_message_at, created_at, id }: ListedChannel): string =>
  `${last_message_at ?? created_at}:${id}`;

export const listDms = operation({
  name: 'list_dms',
  description: 'List your DMs, the most recently used first.',
  input: z.strictObject(pageFields(50)),
  output: z.object({ dms: z.array(dmSchema), next_cursor: nextCursorField }),
  scope: 'messages:read',
  route: { method: 'GET', path: '/dms' },
  list: 'dms',
  wrapped: true,
  columns: ['participants', 'unread_count', 'last_message_at', 'channel_id'],
  async handler({ limit, cursor }, ports) {
    const remaining = (await ports.channels.listDms()).filter((dm) => cursor === undefined || placeOf(dm) < cursor);
    const page = pageOf(
      remaining.sort((one, other) => (placeOf(one) < placeOf(other) ? 1 : -1)),
      limit,
      placeOf,
    );
    return { dms: page.items.map((dm) => dmSchema.parse({ ...dm, channel_id: dm.id })), next_cursor: page.next_cursor };
  },
});
