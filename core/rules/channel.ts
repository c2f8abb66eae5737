import {
  type ChannelChanges,
  manages,
  parseChanges,
  parseChannelSettings,
  type Role,
} from '../../protocol/channel-events.ts';
import { isRefusal, type Refusal, refuse } from '../../protocol/refusal.ts';
import type { SystemLine } from '../../protocol/relay-events.ts';
import { ARCHIVED, firstRefusal, inVisibleChannel, type Rule } from '../admission.ts';
import { type ChannelState, newChannelState } from '../channel-state.ts';

export const createChannel: Rule = {
  scope: 'channels:write',
  inChannel({ event, actor, now }, channel) {
    const settings = parseChannelSettings(event);
    if (isRefusal(settings)) return settings;
    if (channel.state) return refuse('conflict', `the channel id ${channel.id} is taken`, 'Use a new random UUID');
    return {
      state: newChannelState(channel.id, actor, now, { ...settings, description: settings.description || null }),
      roles: [[actor, 'owner']],
      lines: [{ type: 'channel_created' }],
    };
  },
};

interface Request {
  state: ChannelState;
  role: Role | undefined;
  changes: ChannelChanges;
}

function onlyManagersChangeSettings({ state, role, changes }: Request): Refusal | undefined {
  const { topic: _topic, purpose: _purpose, ...settings } = changes;
  if (manages(role) || Object.values(settings).every((value) => value === undefined)) return undefined;
  if (state.channel_type === 'dm') {
    return refuse('forbidden', 'a DM cannot be renamed, opened or archived', 'Create a private channel instead');
  }
  const message = "only the channel's owners and admins can archive it or change its name, description or visibility";
  return refuse('forbidden', message, 'Ask one of them; list_channel_members names them');
}

function onlyOwnersSetRetention({ role, changes }: Request): Refusal | undefined {
  if (role === 'owner' || changes.retention_days === undefined) return undefined;
  return refuse('forbidden', "only the channel's owners can set how long it keeps messages", 'Ask one of them');
}

function onlyMembersSetTheTopic({ role }: Request): Refusal | undefined {
  return role ? undefined : refuse('forbidden', "only members can set a channel's topic or purpose", 'Join it first');
}

function archivingChangesSomething({ state, changes }: Request): Refusal | undefined {
  const isArchived = state.archived_at !== null;
  if (changes.archived !== isArchived) return isArchived && changes.archived === undefined ? ARCHIVED : undefined;
  return refuse('conflict', `this channel is ${isArchived ? 'already' : 'not'} archived`, 'Nothing needs doing');
}

const CHECKS = [onlyOwnersSetRetention, onlyManagersChangeSettings, onlyMembersSetTheTopic, archivingChangesSomething];

export const changeChannel = inVisibleChannel('channels:write', ({ event, actor, now }, channel, before) => {
  const changes = parseChanges(event);
  if (isRefusal(changes)) return changes;
  const refusal = firstRefusal(CHECKS, { state: before, role: channel.roleOf(actor), changes });
  if (refusal) return refusal;
  const { name = before.name, visibility = before.visibility, description, archived, retention_days } = changes;
  const state: ChannelState = { ...before, name, visibility, updated_at: now };
  const lines: SystemLine[] = [];
  if (name !== before.name) lines.push({ type: 'channel_renamed', name });
  if (visibility !== before.visibility) lines.push({ type: 'visibility_changed', visibility });
  if (description !== undefined) state.description = description || null;
  if (retention_days !== undefined) {
    state.retention_days = retention_days || null;
    lines.push({ type: 'retention_changed', days: String(retention_days) });
  }
  if (archived !== undefined) {
    state.archived_at = archived ? now : null;
    lines.push({ type: archived ? 'channel_archived' : 'channel_unarchived' });
  }
  for (const field of ['topic', 'purpose'] as const) {
    const text = changes[field];
    if (text === undefined) continue;
    state[field] = text || null;
    state[`${field}_set_by`] = actor;
    state[`${field}_set_at`] = now;
    lines.push({ type: `${field}_changed`, [field]: text });
  }
  return { state, lines };
});

export const deleteChannel = inVisibleChannel('channels:write', ({ actor, now }, channel, { id, channel_type }) => {
  if (channel_type === 'dm') return refuse('forbidden', 'a DM cannot be deleted', 'Delete your own messages in it');
  if (channel.roleOf(actor) !== 'owner') {
    return refuse('forbidden', "only the channel's owners can delete it", 'Ask one of them');
  }
  const remains = { name: '', channel_type, visibility: 'private', member_count: 0, deleted: true } as const;
  return {
    state: newChannelState(id, actor, now, remains),
    roles: channel.members().map(([pubkey]) => [pubkey, null]),
  };
});
