import type { Ports } from '../../operations/ports.ts';
import { isRefusal, type Outcome } from '../../protocol/refusal.ts';
import type { MessageView } from '../../protocol/views.ts';
import { addNames } from '../d1/identities.ts';
import { readSearch } from '../stored-events.ts';
import { pushKeysOf } from '../web-push.ts';
import type { Call } from './call.ts';
import { addRequestedTools } from './runs.ts';

export function messagePorts(call: Call): Ports['messages'] {
  const { env, objects, caller } = call;
  const reader = caller.identity.pubkey;

  /** Gives the messages in a result their authors' handles. */
  async function named<Result>(
    reading: Promise<Result>,
    messagesOf: (result: Exclude<Result, Outcome<never>>) => MessageView[],
  ): Promise<Result> {
    const result = await reading;
    if (!isRefusal(result)) await addNames(env, messagesOf(result as Exclude<Result, Outcome<never>>));
    return result;
  }

  return {
    history: (channelId, request) =>
      named(
        objects.channel(channelId, (channel) => channel.history(reader, request)),
        ({ items }) => items,
      ),
    thread: (channelId, request) =>
      named(
        objects.channel(channelId, (channel) => channel.thread(reader, request)),
        ({ root, replies }) => [root, ...replies],
      ),
    pins: (channelId) =>
      named(
        objects.channel(channelId, (channel) => channel.pins(reader)),
        (pins) => pins,
      ),
    reactions: (eventId) => objects.index((index) => index.reactions(eventId, reader)),
    async event(eventId) {
      const json = await objects.index((index) => index.event(eventId, reader));
      return json === undefined ? undefined : JSON.parse(json);
    },
    async feed(request) {
      const feed = await objects.index((index) => index.feed(reader, request));
      await Promise.all([
        addNames(
          env,
          Object.values(feed).flatMap(({ items }) => items),
        ),
        addRequestedTools(call, feed.needs_action.items),
      ]);
      return feed;
    },
    notifications: async () => ({
      muted: await objects.index((index) => index.muted(reader)),
      push_key: pushKeysOf(env).publicKey,
    }),
    async search(query, request) {
      const search = await readSearch(env, query, reader);
      return named(
        objects.index((index) => index.search(search, reader, request)),
        ({ hits }) => hits,
      );
    },
  };
}
