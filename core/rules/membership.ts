import { manages, namedKeysSchema, parseAdditions, type Role } from '../../protocol/channel-events.ts';
import { tagValue, tagValues } from '../../protocol/event.ts';
import { LIMITS } from '../../protocol/limits.ts';
import { isRefusal, type Outcome, parseWith, type Refusal, refuse } from '../../protocol/refusal.ts';
import type { SystemLine } from '../../protocol/relay-events.ts';
import {
  type Change,
  type Check,
  firstRefusal,
  inActiveChannel,
  inVisibleChannel,
  type Membership,
  type Proposal,
  type Rule,
} from '../admission.ts';
import type { ChannelState } from '../channel-state.ts';

/** Undefined is not being a member. */
interface RoleChange {
  pubkey: string;
  from: Role | undefined;
  to: Role | undefined;
}

interface Request extends Proposal {
  channel: Membership;
  state: ChannelState;
  actorRole: Role | undefined;
  changes: RoleChange[];
}

const growth = (changes: RoleChange[]): number =>
  changes.reduce((sum, { from, to }) => sum + (from ? 0 : 1) - (to ? 0 : 1), 0);

function dmsKeepTheirPeople({ state }: Request): Refusal | undefined {
  if (state.channel_type !== 'dm') return undefined;
  return refuse('forbidden', "a DM's participants never change", 'Use add_dm_member, which opens a new DM');
}

function onlyManagersGrantOrChangeRoles({ actorRole, changes }: Request): Refusal | undefined {
  if (manages(actorRole) || changes.every(({ from, to }) => !to || (!from && !manages(to)))) return undefined;
  return refuse(
    'forbidden',
    "only the channel's owners and admins can grant those roles or change a member's role",
    'Leave the role out, or ask an owner',
  );
}

function onlyManagersRemoveOthers({ actor, actorRole, vouched, changes }: Request): Refusal | undefined {
  const isOwn = (pubkey: string): boolean =>
    pubkey === actor || Boolean(actorRole && vouched?.ownAgents?.includes(pubkey));
  if (manages(actorRole) || changes.every(({ pubkey, to }) => to || isOwn(pubkey))) return undefined;
  return refuse('forbidden', "only the channel's owners and admins can remove someone else", 'Ask one of them');
}

function onlyOwnersDemoteOwners({ actorRole, changes }: Request): Refusal | undefined {
  if (actorRole === 'owner' || changes.every(({ from }) => from !== 'owner')) return undefined;
  return refuse('forbidden', "only an owner can remove an owner or change an owner's role", 'Ask an owner');
}

function channelKeepsAnOwner({ channel, changes }: Request): Refusal | undefined {
  const demoted = changes.filter(({ from }) => from === 'owner').length;
  if (demoted === 0 || changes.some(({ to }) => to === 'owner')) return undefined;
  if (channel.members('owner').length > demoted) return undefined;
  return refuse('last_owner', 'a channel must keep its last owner', 'Make another member an owner first');
}

function channelHasRoom({ state, changes }: Request): Refusal | undefined {
  if (state.member_count + growth(changes) <= LIMITS.membersPerChannel) return undefined;
  return refuse('too_large', `a channel holds at most ${LIMITS.membersPerChannel} members`, 'Use another channel');
}

const CHECKS = [
  dmsKeepTheirPeople,
  onlyManagersGrantOrChangeRoles,
  onlyManagersRemoveOthers,
  onlyOwnersDemoteOwners,
  channelKeepsAnOwner,
  channelHasRoom,
];

function lineFor(actor: string, { pubkey: target, from, to }: RoleChange): SystemLine {
  if (!to) return { type: target === actor ? 'member_left' : 'member_removed', target };
  return { type: from ? 'role_changed' : 'member_joined', target, role: to };
}

type Wanted = [pubkey: string, roleFrom: (current: Role | undefined) => Role | undefined];

function changeRoles(
  proposal: Proposal,
  channel: Membership,
  state: ChannelState,
  wanted: Wanted[],
  checks: Check<Request>[] = CHECKS,
): Outcome<Change> {
  const changes = wanted.flatMap(([pubkey, roleFrom]) => {
    const from = channel.roleOf(pubkey);
    return roleFrom(from) === from ? [] : { pubkey, from, to: roleFrom(from) };
  });
  if (changes.length === 0) return { redundant: true };
  return (
    firstRefusal(checks, { ...proposal, channel, state, actorRole: channel.roleOf(proposal.actor), changes }) ?? {
      state: { ...state, member_count: state.member_count + growth(changes) },
      roles: changes.map(({ pubkey, to }) => [pubkey, to ?? null]),
      lines: changes.map((change) => lineFor(proposal.actor, change)),
    }
  );
}

/** A private channel is visible to its members only, so nobody else can join it. */
export const joinChannel = inActiveChannel('channels:write', (proposal, channel, state) =>
  changeRoles(proposal, channel, state, [[proposal.actor, (current) => current ?? 'member']]),
);

export const addMembers = inActiveChannel('channels:write', (proposal, channel, state) => {
  const additions = parseAdditions(proposal.event);
  if (isRefusal(additions)) return additions;
  const wanted = additions.map(({ pubkey, role }): Wanted => [pubkey, (current) => role ?? current ?? 'member']);
  return changeRoles(proposal, channel, state, wanted);
});

const out = (pubkey: string): Wanted => [pubkey, () => undefined];

// Access can be taken away from an archived channel too.

export const leaveChannel = inVisibleChannel('channels:write', (proposal, channel, state) =>
  changeRoles(proposal, channel, state, [out(proposal.actor)]),
);

export const removeMembers: Rule = {
  needs: 'ownAgents',
  ...inVisibleChannel('channels:write', (proposal, channel, state) => {
    const pubkeys = parseWith(namedKeysSchema, tagValues(proposal.event, 'p'), 'list of members');
    return isRefusal(pubkeys) ? pubkeys : changeRoles(proposal, channel, state, pubkeys.map(out));
  }),
};

export const NOT_ORPHANED = refuse(
  'not_found',
  'channel not found among those whose owners are all gone',
  'Use list_orphaned_channels; a channel that has an owner is theirs to hand over',
);

export const recoverChannel: Rule = {
  scope: 'admin:channels',
  relayOnly: true,
  inChannel(proposal, channel) {
    const gone = tagValues(proposal.event, 'gone');
    const owners = channel.members('owner').map(([pubkey]) => pubkey);
    const successor = tagValue(proposal.event, 'p');
    const isOrphaned = owners.length > 0 && owners.every((owner) => gone.includes(owner));
    if (!channel.state || !successor || !isOrphaned) return NOT_ORPHANED;
    return changeRoles(proposal, channel, channel.state, [...owners.map(out), [successor, () => 'owner']], []);
  },
};
