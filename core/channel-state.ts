import { manages, type Role } from '../protocol/channel-events.ts';
import type { Draft } from '../protocol/event.ts';
import { Kind } from '../protocol/kinds.ts';
import { LIMITS } from '../protocol/limits.ts';
import type { ChannelDetails, ChannelView } from '../protocol/views.ts';

type Derived = 'role' | 'last_message_at' | 'participants' | 'topic_required' | 'max_members' | 'nip29_group_id';

/** A deleted channel is private and has no members, so nobody can read it. Its id stays taken. */
export type ChannelState = Omit<ChannelDetails, Derived> & { deleted?: true };

type Chosen = Pick<ChannelState, 'name' | 'channel_type' | 'visibility'> & Partial<ChannelState>;

export function newChannelState(id: string, creator: string, now: number, chosen: Chosen): ChannelState {
  return {
    id,
    description: null,
    topic: null,
    topic_set_by: null,
    topic_set_at: null,
    purpose: null,
    purpose_set_by: null,
    purpose_set_at: null,
    created_by: creator,
    created_at: now,
    updated_at: now,
    archived_at: null,
    retention_days: null,
    member_count: 1,
    participant_pubkeys: [],
    ...chosen,
  };
}

type Standing = Pick<ChannelView, 'role' | 'last_message_at'>;

export function channelView(state: ChannelState, standing: Standing): ChannelView {
  const { topic_set_by: _a, topic_set_at: _b, purpose_set_by: _c, purpose_set_at: _d, ...shown } = state;
  return { ...shown, ...standing, participants: state.participant_pubkeys.map((pubkey) => ({ pubkey, name: null })) };
}

export function channelDetails(state: ChannelState, standing: Standing): ChannelDetails {
  const max_members = state.channel_type === 'dm' ? LIMITS.dmParticipants : LIMITS.membersPerChannel;
  return { ...state, ...channelView(state, standing), topic_required: false, max_members, nip29_group_id: state.id };
}

/** NIP-29's three records of a group. */
export function draftGroupState(state: ChannelState, members: [pubkey: string, role: Role][]): Draft[] {
  const { description: about, topic, purpose } = state;
  const texts = Object.entries({ about, topic, purpose, archived: state.archived_at === null ? null : 'true' });
  const metadata = [
    ['name', state.name],
    [state.visibility === 'open' ? 'public' : 'private'],
    ['closed'],
    ['t', state.channel_type],
    ...texts.filter((tag): tag is [string, string] => tag[1] !== null),
    ...(state.channel_type === 'dm' ? [['hidden'], ...state.participant_pubkeys.map((pubkey) => ['p', pubkey])] : []),
  ];
  const record = (kind: number, tags: string[][]): Draft => ({ kind, tags: [['d', state.id], ...tags], content: '' });
  return [
    record(Kind.groupMetadata, metadata),
    record(
      Kind.groupAdmins,
      members.filter(([, role]) => manages(role)).map(([pubkey, role]) => ['p', pubkey, role]),
    ),
    record(
      Kind.groupMembers,
      members.map(([pubkey, role]) => ['p', pubkey, '', role]),
    ),
  ];
}
