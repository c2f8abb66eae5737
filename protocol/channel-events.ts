import { z } from 'zod';
import { type Draft, hex64Schema, type NostrEvent, tagValue, tagValues } from './event.ts';
import { Kind } from './kinds.ts';
import { LIMITS } from './limits.ts';
import { nonceTag } from './nonce.ts';
import { type Outcome, parseWith, type Refusal, refuse } from './refusal.ts';

export const roleSchema = z.enum(['owner', 'admin', 'member', 'guest', 'bot']);
export type Role = z.infer<typeof roleSchema>;

export const manages = (role: Role | undefined): boolean => role === 'owner' || role === 'admin';

export const visibilitySchema = z.enum(['open', 'private']);
export const channelTypeSchema = z.enum(['stream', 'forum', 'dm']);

const nameSchema = z
  .string()
  .trim()
  .max(LIMITS.channelNameLength)
  .regex(/[^#\s]/, 'must not be empty')
  .refine((name) => !/\p{Cc}/u.test(name), 'must be one line, without control characters');
const textSchema = z.string().max(LIMITS.descriptionLength);

export const channelSettingsSchema = z.object({
  name: nameSchema,
  channel_type: channelTypeSchema.exclude(['dm']).default('stream'),
  visibility: visibilitySchema.default('open'),
  description: textSchema.optional(),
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

function readSettings(event: NostrEvent): Record<string, unknown> {
  // NIP-29 clients mark a group with a bare tag. Ignoring `private` would publish what they meant to hide.
  const marked = (mark: string): boolean => event.tags.some(([name]) => name === mark);
  return {
    name: tagValue(event, 'name'),
    visibility: marked('private')
      ? 'private'
      : (tagValue(event, 'visibility') ?? (marked('public') ? 'open' : undefined)),
    description: tagValue(event, 'about'),
  };
}

function checkNoExpiry(event: NostrEvent): Refusal | undefined {
  if (!tagValue(event, 'ttl')) return undefined;
  return refuse('invalid_input', 'channels do not expire here, so the ttl tag cannot be honoured', 'Leave it out');
}

export function parseChannelSettings(event: NostrEvent): Outcome<ChannelSettings> {
  // NIP-29 clients create a group bare, and name it with their next event.
  const name = tagValue(event, 'name') ?? tagValue(event, 'h');
  const settings = { ...readSettings(event), name, channel_type: tagValue(event, 'channel_type') };
  return checkNoExpiry(event) ?? parseWith(channelSettingsSchema, settings, 'channel');
}

/** 0 keeps everything. */
export const retentionDaysSchema = z.int().min(0).max(LIMITS.retentionDays);

export const channelChangesSchema = z
  .object({
    name: nameSchema,
    description: textSchema,
    visibility: visibilitySchema,
    topic: textSchema,
    purpose: textSchema,
    archived: z.stringbool(),
    retention_days: z.string().regex(/^\d+$/, 'expected a whole number').transform(Number).pipe(retentionDaysSchema),
  })
  .partial();

export type ChannelChanges = z.output<typeof channelChangesSchema>;

export function draftChanges(channelId: string, { description: about, ...changes }: ChannelChanges): Draft {
  const given = Object.entries({ ...changes, about }).filter(([, value]) => value !== undefined);
  return draftInChannel(
    Kind.changeChannel,
    channelId,
    given.map(([name, value]) => [name, String(value)]),
  );
}

export function parseChanges(event: NostrEvent): Outcome<ChannelChanges> {
  const tagged = ['topic', 'purpose', 'archived', 'retention_days'].map((name) => [name, tagValue(event, name)]);
  const changes = { ...readSettings(event), ...Object.fromEntries(tagged) };
  if (Object.values(changes).every((value) => value === undefined)) {
    const hint = 'Give a name, a description (about), visibility, a topic, a purpose, archived or retention_days';
    return refuse('invalid_input', 'this changes nothing about the channel', hint);
  }
  return checkNoExpiry(event) ?? parseWith(channelChangesSchema, changes, 'change');
}

export function draftInChannel(kind: number, channelId: string, tags: string[][] = [], content = ''): Draft {
  return { kind, tags: [['h', channelId], ...tags, nonceTag()], content };
}

export const keyTags = (pubkeys: Iterable<string>): string[][] => Array.from(new Set(pubkeys), (key) => ['p', key]);

export function draftDm(pubkeys: string[]): Draft {
  return { kind: Kind.openDm, tags: [...keyTags(pubkeys), nonceTag()], content: '' };
}

export const namedKeysSchema = z.array(hex64Schema).min(1, 'a p tag must name someone').max(LIMITS.membersPerAddition);

const additionsSchema = z
  .array(z.object({ pubkey: hex64Schema, role: roleSchema.optional() }))
  .min(1, 'a p tag must name the member')
  .max(LIMITS.membersPerAddition);

/** Without a role, a new member becomes `member` and an existing one keeps theirs. */
export type Addition = z.infer<typeof additionsSchema>[number];

export function draftAdditions(channelId: string, pubkeys: string[], role?: Role): Draft {
  return draftInChannel(Kind.addMember, channelId, [...keyTags(pubkeys), ...(role ? [['role', role]] : [])]);
}

/** The role is a tag of its own or, as in NIP-29, follows the key. */
export function parseAdditions(event: NostrEvent): Outcome<Addition[]> {
  const roles = new Map(event.tags.filter(([name]) => name === 'p').map(([, pubkey, role]) => [pubkey, role]));
  const sharedRole = tagValue(event, 'role');
  const additions = tagValues(event, 'p').map((pubkey) => ({ pubkey, role: roles.get(pubkey) || sharedRole }));
  return parseWith(additionsSchema, additions, 'list of members');
}
