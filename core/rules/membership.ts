import { parseAdditions, type Role } from '../../protocol/channel-events.ts';
import { LIMITS } from '../../protocol/limits.ts';
import { isRefusal, type Outcome, type Refusal, refuse } from '../../protocol/refusal.ts';
import { type Change, type ChannelFacts, type ChannelState, firstRefusal, inVisibleChannel } from '../admission.ts';

interface RoleChange {
  pubkey: string;
  from: Role | undefined;
  to: Role;
}

interface Request {
  channel: ChannelFacts;
  state: ChannelState;
  actorRole: Role | undefined;
  changes: RoleChange[];
}

const manages = (role: Role | undefined): boolean => role === 'owner' || role === 'admin';
const newcomers = (changes: RoleChange[]): number => changes.filter(({ from }) => from === undefined).length;

function onlyManagersGrantOrChangeRoles({ actorRole, changes }: Request): Refusal | undefined {
  if (manages(actorRole) || changes.every(({ from, to }) => from === undefined && !manages(to))) return undefined;
  return refuse(
    'forbidden',
    "only the channel's owners and admins can grant those roles or change a member's role",
    'Leave the role out, or ask an owner',
  );
}

function onlyOwnersDemoteOwners({ actorRole, changes }: Request): Refusal | undefined {
  if (actorRole === 'owner' || changes.every(({ from }) => from !== 'owner')) return undefined;
  return refuse('forbidden', "only an owner can change an owner's role", 'Ask an owner');
}

function channelKeepsAnOwner({ channel, changes }: Request): Refusal | undefined {
  const demoted = changes.filter(({ from }) => from === 'owner').length;
  if (demoted === 0 || changes.some(({ to }) => to === 'owner') || channel.ownerCount() > demoted) return undefined;
  return refuse('forbidden', 'a channel must keep its last owner', 'Make another member an owner first');
}

function channelHasRoom({ state, changes }: Request): Refusal | undefined {
  if (state.member_count + newcomers(changes) <= LIMITS.membersPerChannel) return undefined;
  return refuse('too_large', `a channel holds at most ${LIMITS.membersPerChannel} members`, 'Use another channel');
}

const CHECKS = [onlyManagersGrantOrChangeRoles, onlyOwnersDemoteOwners, channelKeepsAnOwner, channelHasRoom];

function changeRoles(request: Request): Outcome<Change> {
  const changes = request.changes.filter(({ from, to }) => from !== to);
  if (changes.length === 0) return { redundant: true };
  return (
    firstRefusal(CHECKS, { ...request, changes }) ?? {
      state: { ...request.state, member_count: request.state.member_count + newcomers(changes) },
      roles: changes.map(({ pubkey, to }) => [pubkey, to]),
    }
  );
}

/** A private channel is visible to its members only, so nobody else can join it. */
export const joinChannel = inVisibleChannel('channels:write', ({ actor }, channel, state) => {
  const actorRole = channel.roleOf(actor);
  const changes = [{ pubkey: actor, from: actorRole, to: actorRole ?? 'member' }];
  return changeRoles({ channel, state, actorRole, changes });
});

export const addMembers = inVisibleChannel('channels:write', ({ event, actor }, channel, state) => {
  const additions = parseAdditions(event);
  if (isRefusal(additions)) return additions;
  const changes = additions.map(({ pubkey, role }): RoleChange => {
    const from = channel.roleOf(pubkey);
    return { pubkey, from, to: role ?? from ?? 'member' };
  });
  return changeRoles({ channel, state, actorRole: channel.roleOf(actor), changes });
});
