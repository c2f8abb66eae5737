import { SproutClient } from '../../client/client.ts';
import { type KeyPair, parseSecretKey } from '../../protocol/keys.ts';
import { Kind } from '../../protocol/kinds.ts';
import { draftAbout, draftMessage } from '../../protocol/message-events.ts';
import { type LocalRelay, orThrow } from '../../scripts/local/relay.ts';
import { Chatter } from './chatter.ts';
import { openWriter, type Writer } from './writer.ts';

const CHANNELS = 200;
const PEOPLE = 7;
const BURST = 25;
const BURSTS_AT_ONCE = 20;
const THREAD_REPLIES = 30;
const SHARES = { replies: 0.3, mentions: 0.05, reactions: 0.1 };

/** What a benchmark needs to know to read a filled workspace. */
export interface Filled {
  /** A member of every channel, who has read none. */
  reader: { pubkey: string; token: string };
  /** A member of the quiet channel alone. */
  guest: { pubkey: string; token: string };
  busiestChannel: string;
  quietChannel: string;
  /** The root of a thread in the busiest channel, of the same length whatever the workspace's size. */
  thread: string;
}

interface Channel {
  id: string;
  roots: string[];
}

interface Cast {
  writers: Writer[];
  people: string[];
  chatter: Chatter;
}

async function say({ writers, people, chatter }: Cast, channel: Channel, root: string | undefined): Promise<string> {
  const [author, admirer] = [chatter.anyOf(writers), chatter.anyOf(writers)];
  const isLiked = chatter.fraction() < SHARES.reactions;
  const id = await author.publish(
    draftMessage({
      channelId: channel.id,
      content: chatter.sentence(),
      mentions: chatter.fraction() < SHARES.mentions ? [people[chatter.rank(people.length)] as string] : [],
      replyTo: root === undefined ? undefined : { root, parent: root },
    }),
  );
  if (isLiked) await admirer.publish(draftAbout(Kind.reaction, channel.id, id, '👍'));
  return id;
}

async function burst(cast: Cast, channel: Channel, length: number): Promise<void> {
  const recent = channel.roots.splice(0);
  const messages = Array.from({ length }, async () => {
    const root = cast.chatter.fraction() < SHARES.replies ? cast.chatter.anyOf(recent) : undefined;
    const id = await say(cast, channel, root);
    if (root === undefined) channel.roots.push(id);
  });
  await Promise.all(messages);
}

/** Writes `messages` messages through the relay's Nostr socket, as seven people and an agent. */
export async function fillWorkspace({ url, owner }: LocalRelay, messages: number): Promise<Filled> {
  const client = new SproutClient({ url, credential: { token: owner.token } });
  const mint = async (name: string, person: boolean) => orThrow(await client.call('mint_token', { name, person }));
  const [reader, guest] = [await mint('reader', true), await mint('guest', true)];
  const authors = await Promise.all(Array.from({ length: PEOPLE + 1 }, (_, n) => mint(`author-${n}`, n < PEOPLE)));
  const pubkeys = [reader, ...authors].map(({ pubkey }) => pubkey);
  const channels: Channel[] = [];
  for (let n = 0; n < CHANNELS; n++) {
    // Private, because that is the dearer kind to check access to.
    const { id } = orThrow(await client.call('create_channel', { name: `channel-${n}`, visibility: 'private' }));
    orThrow(await client.call('add_channel_member', { channel_id: id, pubkeys }));
    channels.push({ id, roots: [] });
  }
  const writers = await Promise.all(authors.map(({ nsec }) => openWriter(url, parseSecretKey(nsec) as KeyPair)));
  const cast = { writers, people: pubkeys.slice(0, -1), chatter: new Chatter() };
  const [busiest, quiet] = [channels[0], channels.at(-1)] as [Channel, Channel];
  orThrow(await client.call('add_channel_member', { channel_id: quiet.id, pubkey: guest.pubkey }));
  const thread = await say(cast, busiest, undefined);
  await Promise.all(Array.from({ length: THREAD_REPLIES }, () => say(cast, busiest, thread)));

  // Every other burst goes to the next channel in turn, so that none is empty. The rest favour the busy ones.
  for (let left = messages - THREAD_REPLIES - 1, turn = 0; left > 0;) {
    const bursts: Promise<void>[] = [];
    for (; left > 0 && bursts.length < BURSTS_AT_ONCE; left -= BURST, turn++) {
      const channel = channels[turn % 2 ? cast.chatter.rank(CHANNELS) : (turn / 2) % CHANNELS] as Channel;
      bursts.push(burst(cast, channel, Math.min(left, BURST)));
    }
    await Promise.all(bursts);
    if (turn % (10 * BURSTS_AT_ONCE) === 0) console.error(`${messages - Math.max(left, 0)} of ${messages} messages`);
  }
  for (const writer of writers) writer.close();
  return { reader, guest, busiestChannel: busiest.id, quietChannel: quiet.id, thread };
}
