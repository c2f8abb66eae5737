import { z } from 'zod';
import { checkGrant, scopesToGrant } from '../core/grants.ts';
import { nowSeconds } from '../protocol/event.ts';
import { checkScope, handleSchema } from '../protocol/identity.ts';
import { parsePublicKey } from '../protocol/keys.ts';
import { LIMITS } from '../protocol/limits.ts';
import { isRefusal, refuse } from '../protocol/refusal.ts';
import { inviteSchema, workspaceMemberSchema } from '../protocol/views.ts';
import { identityField, nextCursorField, pageFields } from './fields.ts';
import { unknownIdentity } from './names.ts';
import { operation } from './operation.ts';

const roleField = inviteSchema.shape.role;

export const listMembers = operation({
  name: 'list_members',
  description: "List the workspace's people and agents, by handle.",
  input: z.strictObject(pageFields(LIMITS.pageItems)),
  output: z.object({ members: z.array(workspaceMemberSchema), next_cursor: nextCursorField }),
  scope: 'users:read',
  route: { method: 'GET', path: '/members' },
  list: 'members',
  command: ['members', 'list'],
  columns: ['name', 'type', 'role', 'pubkey'],
  async handler(input, ports) {
    const { items, next_cursor } = await ports.workspace.members(input);
    return { members: items, next_cursor };
  },
});

export const addMember = operation({
  name: 'add_member',
  description: 'Admit a key that exists already: as a person, which needs admin:users, or as an agent that you own.',
  input: z.strictObject({
    pubkey: identityField.describe('An npub, or hex'),
    name: handleSchema.optional().describe('Its handle. Default: made from the key'),
    agent: z.boolean().default(false),
  }),
  output: workspaceMemberSchema,
  scope: 'users:write',
  peopleOnly: true,
  route: { method: 'POST', path: '/members', status: 201 },
  command: ['members', 'add'],
  positional: ['pubkey'],
  async handler({ pubkey: given, name, agent }, { caller, workspace }) {
    const pubkey = parsePublicKey(given);
    // Not quoted, since it may be a secret key by mistake.
    if (!pubkey) return refuse('invalid_input', 'pubkey is not a public key', 'Give an npub, or 64 hex digits');
    const scopes = (agent ? undefined : checkScope(caller, 'admin:users')) ?? scopesToGrant(caller, undefined);
    if (isRefusal(scopes)) return scopes;
    const standing = agent
      ? ({ type: 'agent', owner: caller.pubkey } as const)
      : ({ type: 'person', owner: null } as const);
    return workspace.admit({
      pubkey,
      name: name ?? `${agent ? 'agent' : 'user'}-${pubkey.slice(0, 8)}`,
      ...standing,
      scopes,
    });
  },
});

export const setMemberRole = operation({
  name: 'set_member_role',
  description: 'Make a person an admin of the workspace, or a plain member again.',
  input: z.strictObject({ pubkey: identityField.describe('Pubkey or handle'), role: roleField }),
  output: workspaceMemberSchema,
  scope: 'admin:users',
  peopleOnly: true,
  route: { method: 'PUT', path: '/members/:pubkey/role' },
  command: ['members', 'role'],
  positional: ['pubkey', 'role'],
  async handler({ pubkey, role }, { caller, credentials, workspace }) {
    const member = await credentials.findIdentity(pubkey);
    if (!member || member.disabled) return unknownIdentity(pubkey);
    if (member.type !== 'person')
      return refuse('invalid_input', `@${member.name} is an agent`, 'Only people have roles');
    return (role === 'admin' ? checkGrant(caller, role) : undefined) ?? workspace.setRole(member.pubkey, role);
  },
});

export const createInvite = operation({
  name: 'create_invite',
  description: 'Make a link that lets a person join the workspace. It is shown only once.',
  input: z.strictObject({
    expires_in_hours: z
      .number()
      .positive()
      .max(LIMITS.inviteDays * 24)
      .default(168),
    max_uses: z.int().min(1).max(LIMITS.inviteUses).default(1),
    role: roleField.default('member'),
  }),
  output: inviteSchema.extend({ code: z.string(), url: z.string() }),
  scope: 'admin:users',
  peopleOnly: true,
  route: { method: 'POST', path: '/invites', status: 201 },
  command: ['invites', 'create'],
  handler: async ({ expires_in_hours, max_uses, role }, { caller, workspace }) =>
    checkGrant(caller, role) ??
    workspace.createInvite({ role, max_uses, expires_at: nowSeconds() + Math.ceil(expires_in_hours * 3600) }),
});

export const listInvites = operation({
  name: 'list_invites',
  description: 'List the invites that can still be used.',
  input: z.strictObject(pageFields(LIMITS.pageItems)),
  output: z.object({ invites: z.array(inviteSchema), next_cursor: nextCursorField }),
  scope: 'admin:users',
  peopleOnly: true,
  route: { method: 'GET', path: '/invites' },
  list: 'invites',
  command: ['invites', 'list'],
  columns: ['role', 'uses', 'max_uses', 'expires_at', 'invite_id'],
  async handler(input, ports) {
    const { items, next_cursor } = await ports.workspace.listInvites(input);
    return { invites: items, next_cursor };
  },
});

export const revokeInvite = operation({
  name: 'revoke_invite',
  description: 'Stop an invite from being used. Those who have joined stay.',
  input: z.strictObject({ invite_id: z.string().trim().min(1).max(100) }),
  output: z.object({ revoked: z.boolean() }),
  scope: 'admin:users',
  peopleOnly: true,
  route: { method: 'DELETE', path: '/invites/:invite_id' },
  command: ['invites', 'revoke'],
  positional: ['invite_id'],
  handler: async ({ invite_id }, ports) =>
    (await ports.workspace.revokeInvite(invite_id))
      ? { revoked: true }
      : refuse('not_found', 'invite not found', 'Use list_invites to find its id'),
});

export const acceptInvite = operation({
  name: 'accept_invite',
  description: 'Join the workspace, as the key that signs this request (NIP-98).',
  input: z.strictObject({ code: z.string().trim().min(1).max(200), name: handleSchema.describe('Your handle') }),
  output: workspaceMemberSchema,
  scope: null,
  strangersToo: true,
  offeredAs: [],
  route: { method: 'POST', path: '/invites/accept' },
  handler: ({ code, name }, ports) => ports.workspace.acceptInvite(code, name),
});
