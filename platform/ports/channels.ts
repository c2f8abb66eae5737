import { channelView } from '../../core/channel-state.ts';
import { NOT_ORPHANED } from '../../core/rules/membership.ts';
import type { Ports } from '../../operations/ports.ts';
import { isRefusal } from '../../protocol/refusal.ts';
import { draftRecovery } from '../../protocol/relay-events.ts';
import type { ListedChannel } from '../../protocol/views.ts';
import { type Listed, listChannels, listDms, listOrphaned, theOnly } from '../d1/channels.ts';
import { addNames } from '../d1/identities.ts';
import type { Call } from './call.ts';
import { signForCaller, submit } from './writes.ts';

const NOTHING_YET = { last_message_at: null, unread_count: 0, mention_count: 0, read_seq: null };

export function channelPorts(call: Call): Ports['channels'] {
  const { env, objects } = call;
  const reader = call.caller.identity.pubkey;

  async function withStandings(listed: Listed[]): Promise<ListedChannel[]> {
    const standings = await objects.index((index) =>
      index.standings(
        listed.map(({ state }) => state.id),
        reader,
      ),
    );
    const channels = listed.map(({ state, role }) => {
      const standing = standings.get(state.id) ?? NOTHING_YET;
      return Object.assign(channelView(state, { role, last_message_at: null }), standing);
    });
    await addNames(
      env,
      channels.flatMap(({ participants }) => participants),
    );
    return channels;
  }

  return {
    async list(request) {
      const page = await listChannels(env, reader, request);
      return { ...page, items: await withStandings(page.items) };
    },
    listDms: async () => withStandings(await listDms(env, reader)),
    async get(channelId) {
      const channel = await objects.channel(channelId, (stub) => stub.describe(reader));
      if (!isRefusal(channel)) await addNames(env, channel.participants);
      return channel;
    },
    async members(channelId, request) {
      const page = await objects.channel(channelId, (channel) => channel.members(reader, request));
      if (isRefusal(page)) return page;
      const [profiles] = await Promise.all([
        objects.workspace((workspace) => workspace.profiles(page.items.map(({ pubkey }) => pubkey))),
        addNames(env, page.items),
      ]);
      for (const member of page.items) member.display_name = profiles.get(member.pubkey)?.display_name ?? null;
      return page;
    },
    canvas: (channelId) => objects.channel(channelId, (channel) => channel.canvas(reader)),
    async listOrphaned(request) {
      const page = await listOrphaned(env, request);
      return {
        ...page,
        items: page.items.map(({ state }) => channelView(state, { role: null, last_message_at: null })),
      };
    },
    async recover(channel, successor) {
      const orphan = theOnly((await listOrphaned(env, { limit: 5 }, channel)).items, channel) ?? NOT_ORPHANED;
      if (isRefusal(orphan)) return orphan;
      return submit(call, signForCaller(call, draftRecovery(orphan.state.id, successor, orphan.owners)));
    },
  };
}
