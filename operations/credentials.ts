import { nsecEncode } from 'nostr-tools/nip19';
import { z } from 'zod';
import { administers, scopesToGrant } from '../core/grants.ts';
import { checkScope, handleSchema, type Identity, identitySchema, scopeSchema } from '../protocol/identity.ts';
import { newKeyPair, parseSecretKey } from '../protocol/keys.ts';
import { LIMITS } from '../protocol/limits.ts';
import { isRefusal, refuse } from '../protocol/refusal.ts';
import { tokenSchema } from '../protocol/views.ts';
import { identityField, nextCursorField, pageFields } from './fields.ts';
import { handleTaken, unknownIdentity } from './names.ts';
import { operation } from './operation.ts';

const scopesField = z.array(scopeSchema).min(1).optional().describe('Default: all that you hold, except admin');
const issuedToken = { token: z.string(), token_id: z.string() };
const revoked = z.object({ revoked: z.boolean(), disabled: z.array(z.string()) });

export const whoami = operation({
  name: 'whoami',
  description: 'Get your own pubkey, handle, owner and scopes.',
  input: z.strictObject({}),
  output: identitySchema,
  scope: null,
  route: { method: 'GET', path: '/users/me' },
  handler: async (_input, ports) => ports.caller,
});

export const mintToken = operation({
  name: 'mint_token',
  description: 'Make a new agent that you own, or a person, with a key and a token. Both are shown only once.',
  input: z.strictObject({
    name: handleSchema.describe('Its handle, for @name'),
    scopes: scopesField,
    person: z.boolean().default(false).describe('Make a person; needs admin:users'),
  }),
  output: identitySchema.extend({ nsec: z.string(), ...issuedToken }),
  scope: 'users:write',
  peopleOnly: true,
  route: { method: 'POST', path: '/identities', status: 201 },
  positional: ['name'],
  async handler({ name, person, scopes: requested }, { caller, credentials }) {
    const scopes = (person ? checkScope(caller, 'admin:users') : undefined) ?? scopesToGrant(caller, requested);
    if (isRefusal(scopes)) return scopes;
    const key = newKeyPair();
    const standing = person
      ? ({ type: 'person', owner: null } as const)
      : ({ type: 'agent', owner: caller.pubkey } as const);
    const identity: Identity = { pubkey: key.pubkey, name, ...standing, scopes };
    const token = await credentials.mint(identity, key);
    if (!token) return handleTaken(name);
    return { ...identity, nsec: nsecEncode(key.secret), ...token };
  },
});

export const createToken = operation({
  name: 'create_token',
  description: 'Make another token for yourself. The relay keeps your key sealed under it.',
  input: z.strictObject({
    scopes: scopesField,
    private_key: z.string().optional().describe('Your own key; needed unless you call with a token'),
  }),
  output: z.object({ ...issuedToken, scopes: z.array(scopeSchema) }),
  scope: 'users:write',
  offeredAs: ['command'],
  route: { method: 'POST', path: '/tokens', status: 201 },
  async handler({ private_key, scopes: requested }, { caller, credentials }) {
    const scopes = scopesToGrant(caller, requested);
    if (isRefusal(scopes)) return scopes;
    const key = private_key === undefined ? credentials.callersKey() : parseSecretKey(private_key);
    if (key?.pubkey !== caller.pubkey) {
      return refuse('invalid_input', 'private_key is missing or is not your own key', 'Send it as an nsec or in hex');
    }
    return { ...(await credentials.issueToken(key, scopes)), scopes };
  },
});

export const listTokens = operation({
  name: 'list_tokens',
  description: "List the tokens that you can revoke: yours and your agents', or as an admin everyone's.",
  input: z.strictObject(pageFields(LIMITS.pageItems)),
  output: z.object({ tokens: z.array(tokenSchema), next_cursor: nextCursorField }),
  scope: 'users:read',
  peopleOnly: true,
  route: { method: 'GET', path: '/tokens' },
  list: 'tokens',
  columns: ['name', 'created_at', 'token_id'],
  async handler(input, ports) {
    const { items, next_cursor } = await ports.credentials.listTokens(input);
    return { tokens: items, next_cursor };
  },
});

export const revokeToken = operation({
  name: 'revoke_token',
  description:
    "Revoke a token and close its identity's connections. A minted identity's last token takes its key with it.",
  input: z.strictObject({ token_id: z.string().trim().min(1).max(100) }),
  output: revoked,
  scope: 'users:write',
  peopleOnly: true,
  route: { method: 'DELETE', path: '/tokens/:token_id' },
  positional: ['token_id'],
  async handler({ token_id }, { caller, credentials }) {
    const token = await credentials.findToken(token_id);
    if (!token || !administers(caller, token.identity)) {
      return refuse('not_found', 'token not found among those that you can revoke', 'Use list_tokens to find its id');
    }
    const outcome = await credentials.revoke(token.identity.pubkey, token_id);
    return isRefusal(outcome) ? outcome : { revoked: true, ...outcome };
  },
});

export const revokeIdentity = operation({
  name: 'revoke_identity',
  description: "Remove someone from the workspace: disable their key and all their tokens, and a person's agents too.",
  input: z.strictObject({ pubkey: identityField.describe('Pubkey or handle') }),
  output: revoked,
  scope: 'users:write',
  peopleOnly: true,
  route: { method: 'DELETE', path: '/identities/:pubkey' },
  command: ['members', 'remove'],
  positional: ['pubkey'],
  async handler({ pubkey }, { caller, credentials }) {
    const identity = await credentials.findIdentity(pubkey);
    if (!identity) return unknownIdentity(pubkey);
    if (!administers(caller, identity)) {
      return refuse('forbidden', `@${identity.name} is not your agent`, 'Ask its owner, or someone with admin:users');
    }
    const outcome = await credentials.revoke(identity.pubkey);
    return isRefusal(outcome) ? outcome : { revoked: true, ...outcome };
  },
});
