import { parseChannelSettings } from '../../protocol/channel-events.ts';
import { isRefusal, refuse } from '../../protocol/refusal.ts';
import type { ChannelRule } from '../admission.ts';

export const createChannel: ChannelRule = {
  home: 'channel',
  scope: 'channels:write',
  admit({ event, actor, now }, channel) {
    const settings = parseChannelSettings(event);
    if (isRefusal(settings)) return settings;
    if (channel.state) return refuse('conflict', `the channel id ${channel.id} is taken`, 'Use a new random UUID');
    return {
      state: {
        id: channel.id,
        ...settings,
        description: settings.description ?? null,
        created_by: actor,
        created_at: now,
        updated_at: now,
        member_count: 1,
      },
      roles: [[actor, 'owner']],
    };
  },
};
