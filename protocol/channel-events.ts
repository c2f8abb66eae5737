import { z } from 'zod';
import { type Draft, hex64Schema, type NostrEvent, tagValue, tagValues } from './event.ts';
import { Kind } from './kinds.ts';
import { LIMITS } from './limits.ts';
import { nonceTag } from './nonce.ts';
import { type Outcome, parseWith } from './refusal.ts';

export const roleSchema = z.enum(['owner', 'admin', 'member', 'guest', 'bot']);
export type Role = z.infer<typeof roleSchema>;

export const visibilitySchema = z.enum(['open', 'private']);
export const channelTypeSchema = z.enum(['stream', 'forum']);

export const channelSettingsSchema = z.object({
  name: z
    .string()
    .trim()
    .max(LIMITS.channelNameLength)
    .regex(/[^#\s]/, 'must not be empty')
    .refine((name) => !/\p{Cc}/u.test(name), 'must be one line, without control characters'),
  channel_type: channelTypeSchema.default('stream'),
  visibility: visibilitySchema.default('open'),
  description: z.string().max(LIMITS.descriptionLength).optional(),
});

export type ChannelSettings = z.infer<typeof channelSettingsSchema>;

/** The form in which channel names are compared. */
export function channelNameKey(name: string): string {
  return name.normalize('NFKC').trim().replace(/^#/, '').toLowerCase();
}

export function draftChannel(channelId: string, settings: ChannelSettings, idempotencyKey?: string): Draft {
  const tags = [
    ['h', channelId],
    ['name', settings.name],
    ['visibility', settings.visibility],
    ['channel_type', settings.channel_type],
    nonceTag(idempotencyKey),
  ];
  if (settings.description) tags.push(['about', settings.description]);
  return { kind: Kind.createChannel, tags, content: '' };
}

export function parseChannelSettings(event: NostrEvent): Outcome<ChannelSettings> {
  // NIP-29 clients mark a private group with a bare tag. Ignoring it would publish what they meant to hide.
  const markedPrivate = event.tags.some(([name]) => name === 'private');
  const settings = {
    name: tagValue(event, 'name'),
    channel_type: tagValue(event, 'channel_type'),
    visibility: markedPrivate ? 'private' : tagValue(event, 'visibility'),
    description: tagValue(event, 'about'),
  };
  return parseWith(channelSettingsSchema, settings, 'channel');
}

export function draftJoin(channelId: string): Draft {
  return { kind: Kind.joinChannel, tags: [['h', channelId], nonceTag()], content: '' };
}

const additionsSchema = z
  .array(z.object({ pubkey: hex64Schema, role: roleSchema.optional() }))
  .min(1, 'a p tag must name the member')
  .max(LIMITS.membersPerAddition);

/** Without a role, a new member becomes `member` and an existing one keeps theirs. */
export type Addition = z.infer<typeof additionsSchema>[number];

export function draftAdditions(channelId: string, pubkeys: string[], role?: Role): Draft {
  const tags = [['h', channelId], ...pubkeys.map((pubkey) => ['p', pubkey]), nonceTag()];
  if (role) tags.push(['role', role]);
  return { kind: Kind.addMember, tags, content: '' };
}

/** The role is a tag of its own or, as in NIP-29, follows the key. */
export function parseAdditions(event: NostrEvent): Outcome<Addition[]> {
  const roles = new Map(event.tags.filter(([name]) => name === 'p').map(([, pubkey, role]) => [pubkey, role]));
  const sharedRole = tagValue(event, 'role');
  const additions = tagValues(event, 'p').map((pubkey) => ({ pubkey, role: roles.get(pubkey) || sharedRole }));
  return parseWith(additionsSchema, additions, 'list of members');
}
