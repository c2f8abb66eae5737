import type { Ports } from '../../operations/ports.ts';
import { listChannels } from '../../platform/d1/channels.ts';
import { addNames } from '../../platform/d1/identities.ts';
import { isRefusal } from '../../protocol/refusal.ts';
import type { Call } from '../request-context.ts';

export function channelPorts({ env, objects, caller }: Call): Ports['channels'] {
  const reader = caller.identity.pubkey;
  return {
    async list(request) {
      const page = await listChannels(env, reader, request);
      const times = await objects.index((index) => index.lastMessageTimes(page.items.map(({ state }) => state.id)));
      const items = page.items.map(({ state, role }) => ({
        ...state,
        last_message_at: times.get(state.id) ?? null,
        role,
      }));
      return { ...page, items };
    },
    get: (channelId) => objects.channel(channelId, (channel) => channel.describe(reader)),
    async members(channelId, request) {
      const page = await objects.channel(channelId, (channel) => channel.members(reader, request));
      if (!isRefusal(page)) await addNames(env, page.items);
      return page;
    },
    async history(channelId, request) {
      const page = await objects.channel(channelId, (channel) => channel.history(reader, request));
      if (!isRefusal(page)) await addNames(env, page.items);
      return page;
    },
    async thread(channelId, request) {
      const thread = await objects.channel(channelId, (channel) => channel.thread(reader, request));
      if (!isRefusal(thread)) await addNames(env, [thread.root, ...thread.replies]);
      return thread;
    },
  };
}
