import { z } from 'zod';
import { PROFILE_CHANGED } from '../core/rules/personal.ts';
import { type Draft, datedAfter } from '../protocol/event.ts';
import { SELF } from '../protocol/identity.ts';
import { parsePublicKey } from '../protocol/keys.ts';
import { Kind } from '../protocol/kinds.ts';
import { LIMITS } from '../protocol/limits.ts';
import { nonceTag } from '../protocol/nonce.ts';
import { localName, presenceSchema } from '../protocol/profiles.ts';
import { isRefusal, type Outcome, parseWith, refuse } from '../protocol/refusal.ts';
import { profileSchema } from '../protocol/views.ts';
import { identityField, okOutput } from './fields.ts';
import { sayOk, unknownIdentity, write } from './names.ts';
import { operation, signedOperation } from './operation.ts';
import type { Resolved } from './ports.ts';

const PROFILE_ATTEMPTS = 5;

const profileInput = z
  .strictObject({
    display_name: z.string().trim().max(LIMITS.displayNameLength),
    avatar_url: z
      .string()
      .trim()
      .max(LIMITS.profileTextLength)
      .regex(/^(https?:\/\/\S+)?$/i, 'expected an http or https URL'),
    about: z.string().max(LIMITS.profileTextLength),
    nip05_handle: z
      .string()
      .trim()
      .toLowerCase()
      .max(LIMITS.displayNameLength)
      .describe("name@this relay's host. It is public"),
  })
  .partial()
  .refine((fields) => Object.values(fields).some((value) => value !== undefined), 'give at least one field');

function draftProfile(
  input: z.output<typeof profileInput>,
  { host, current }: NonNullable<Resolved['profile']>,
): Outcome<Draft> {
  const { display_name, avatar_url: picture, about, nip05_handle: handle } = input;
  const nip05 = handle && !handle.includes('@') ? `${handle}@${host}` : handle;
  if (nip05 && !localName(nip05, host)) {
    const hint = `Give name@${host}, with letters, digits, ".", "_" or "-" in the name`;
    return refuse('invalid_input', "nip05_handle is not an address at this relay's host", hint);
  }
  const profile = JSON.parse(current?.content ?? '{}');
  for (const [field, value] of Object.entries({ display_name, picture, about, nip05 })) {
    if (value !== undefined) profile[field] = value;
  }
  const tags = [['base', current?.id ?? ''], nonceTag()];
  return { kind: Kind.profile, tags, content: JSON.stringify(profile), created_at: datedAfter(current) };
}

export const setProfile = signedOperation({
  name: 'set_profile',
  description: 'Change your profile. Fields that you leave out stay; empty text clears one.',
  input: profileInput,
  output: z.object({ updated: z.boolean() }),
  scope: 'users:write',
  route: { method: 'PUT', path: '/users/me/profile' },
  async handler(input, ports) {
    for (let attempt = 1; ; attempt++) {
      const outcome = await write(
        ports,
        { profile: true },
        ({ profile }) => draftProfile(input, profile ?? { host: '' }),
        () => ({ updated: true }),
      );
      const lostRace = isRefusal(outcome) && outcome.message === PROFILE_CHANGED.message;
      if (!lostRace || attempt === PROFILE_ATTEMPTS) return outcome;
    }
  },
});

export const getUserProfile = operation({
  name: 'get_user_profile',
  description: "Get someone's profile, or without pubkey your own.",
  input: z.strictObject({ pubkey: identityField.default(SELF).describe('Pubkey or handle') }),
  output: profileSchema,
  scope: 'users:read',
  route: { method: 'GET', path: '/users/:pubkey/profile' },
  positional: ['pubkey'],
  async handler({ pubkey }, { caller, people }) {
    const reference = pubkey === SELF ? caller.pubkey : pubkey;
    return (await people.profiles([reference])).get(reference) ?? unknownIdentity(reference);
  },
});

export const getUsersBatch = operation({
  name: 'get_users_batch',
  description: 'Get several profiles, by pubkey. Whatever names nobody is listed as missing.',
  input: z.strictObject({
    pubkeys: z.array(z.string().max(1000)).max(LIMITS.identitiesPerLookup).describe('Pubkeys or handles'),
  }),
  output: z.object({ profiles: z.record(z.string(), profileSchema), missing: z.array(z.string()) }),
  scope: 'users:read',
  route: { method: 'POST', path: '/users/batch' },
  readOnly: true,
  positional: ['pubkeys'],
  async handler({ pubkeys }, ports) {
    const found = await ports.people.profiles(pubkeys);
    return {
      profiles: Object.fromEntries([...found.values()].map((profile) => [profile.pubkey, profile])),
      missing: [...new Set(pubkeys)].filter((reference) => !found.has(reference)),
    };
  },
});

const referencesSchema = z.array(identityField).max(LIMITS.identitiesPerLookup);

export const getPresence = operation({
  name: 'get_presence',
  description: 'See who is online, away or offline, by pubkey. An agent is online while its harness is connected.',
  input: z.strictObject({
    pubkeys: z.union([z.string(), z.array(z.string())]).describe('Pubkeys or handles, comma-separated'),
  }),
  output: z.object({}).catchall(presenceSchema),
  scope: 'users:read',
  outsideRunsOnly: true,
  route: { method: 'GET', path: '/presence' },
  positional: ['pubkeys'],
  async handler({ pubkeys }, ports) {
    const references = parseWith(referencesSchema, String(pubkeys).match(/[^\s,]+/g) ?? [], 'pubkeys');
    if (isRefusal(references)) return references;
    const resolved = await ports.resolve({ identities: references });
    if (isRefusal(resolved)) return resolved;
    const known = new Map(Object.entries(resolved.identities));
    const keys = references.map((reference) => known.get(reference)?.pubkey ?? parsePublicKey(reference));
    const unknown = references[keys.indexOf(undefined)];
    if (unknown !== undefined) return unknownIdentity(unknown);
    const statuses = await ports.presence.of([...known.values()]);
    return Object.fromEntries(keys.map((pubkey = '') => [pubkey, statuses.get(pubkey) ?? 'offline']));
  },
});

export const setPresence = signedOperation({
  name: 'set_presence',
  description: `Say that you are online, away or offline. It lasts ${LIMITS.presenceSeconds} seconds.`,
  input: z.strictObject({ status: presenceSchema }),
  output: okOutput,
  scope: 'users:write',
  outsideRunsOnly: true,
  route: { method: 'PUT', path: '/presence' },
  positional: ['status'],
  handler: ({ status }, ports) =>
    write(ports, {}, () => ({ kind: Kind.presence, tags: [nonceTag()], content: status }), sayOk),
});
