import { handleTaken, unknownIdentity } from '../../operations/names.ts';
import type { Ports } from '../../operations/ports.ts';
import { refuse } from '../../protocol/refusal.ts';
import { listAudit } from '../d1/audit.ts';
import { createInvite, deleteInvite, findUsableInvite, listInvites, redeemInvite } from '../d1/invites.ts';
import { addIdentity, findMember, listMembers, makeAdmin, makePlainMember } from '../d1/members.ts';
import { readStatus } from '../d1/status.ts';
import { queueRebuild } from '../rebuild.ts';
import { settingsOf } from '../settings.ts';
import type { Call } from './call.ts';

const REMOVED = refuse('forbidden', 'this key was removed from the workspace, and stays so', 'Use a new key');
const UNUSABLE = refuse(
  'not_invited',
  'this invite is unknown, has expired, is used up or was revoked',
  'Ask for a new one',
);

export function workspacePorts({ env, objects, caller: { identity: caller }, origin }: Call): Ports['workspace'] {
  return {
    members: (request) => listMembers(env, request),
    async admit(identity) {
      const { owner, relayKey } = settingsOf(env);
      if (identity.pubkey === owner || identity.pubkey === relayKey.pubkey) {
        return refuse('conflict', "this key is the workspace owner's or the relay's own", 'Use another key');
      }
      await addIdentity(env, identity, caller.pubkey);
      const member = await findMember(env, identity.pubkey);
      if (!member || member === 'removed') return member ? REMOVED : handleTaken(identity.name);
      if (member.name === identity.name && member.owner === identity.owner) return member;
      return refuse('conflict', `this key is a member already, as @${member.name}`, 'Nothing needs doing');
    },
    async setRole(pubkey, role) {
      if (pubkey === settingsOf(env).owner)
        return refuse('forbidden', "the workspace's owner keeps that role", 'Change SPROUT_OWNER');
      await (role === 'admin' ? makeAdmin : makePlainMember)(env, pubkey, caller.pubkey);
      const member = await findMember(env, pubkey);
      return member && member !== 'removed' ? member : unknownIdentity(pubkey);
    },
    async createInvite(terms) {
      const invite = await createInvite(env, { ...terms, created_by: caller.pubkey });
      // In the fragment, which a browser sends to no server.
      return { ...invite, url: `${origin}/#invite=${invite.code}` };
    },
    listInvites: (request) => listInvites(env, request),
    revokeInvite: (inviteId) => deleteInvite(env, inviteId, caller.pubkey),
    audit: (request) => listAudit(env, request),
    async status(days) {
      const parts = await objects.index((index) => index.storedBytes());
      return readStatus(env, days, { index_bytes: Math.sumPrecise(parts), fullest_index_bytes: Math.max(...parts) });
    },
    rebuild: () => queueRebuild(env, { rebuildId: crypto.randomUUID() }),
    async acceptInvite(code, name) {
      const invite = await findUsableInvite(env, code);
      if (invite) await redeemInvite(env, invite, caller.pubkey, name);
      const member = await findMember(env, caller.pubkey);
      if (!member) return (await findUsableInvite(env, code)) ? handleTaken(name) : UNUSABLE;
      if (member === 'removed') return REMOVED;
      if (member.type === 'person') return member;
      return refuse('conflict', `this key is a member already, as the agent @${member.name}`, 'Join with a new key');
    },
  };
}
