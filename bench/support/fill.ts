import pLimit from 'p-limit';
import { Kind } from '../../protocol/kinds.ts';
import { draftAbout, draftMessage } from '../../protocol/message-events.ts';
import { Chatter } from './chatter.ts';
import type { Credentials, Member } from './member.ts';
import { WireHarness } from './wire-harness.ts';
import { finishTask, giveTask, workflowYaml } from './work.ts';
import type { Writer } from './writer.ts';

/** A workspace of scale 1. Half of the workflows are triggers. The others have run once, as has each task, beyond `runs`. */
export const UNIT = { messages: 500, channels: 4, members: 10, runs: 4, tasks: 4, workflows: 8 };

const WRITERS = 4;
const BURST = 25;
const BURSTS_AT_ONCE = 20;
const CALLS_AT_ONCE = 8;
const THREAD_REPLIES = 30;
const SHARES = { replies: 0.3, mentions: 0.05, reactions: 0.1, agents: 0.2 };

/**
 * `reader` is a person in every channel, who has read none, and `guest` is in the quiet channel alone.
 * `worker` is the agent that has had all the mentions. `requester` has given all the tasks to `assignee`.
 */
export type Role = 'reader' | 'guest' | 'worker' | 'requester' | 'assignee';

/** What a benchmark needs to know to use a filled workspace. */
export interface Filled {
  roles: Record<Role, Credentials>;
  /** All but the guest are its members. */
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

async function chat(cast: Cast, channels: Channel[], messages: number): Promise<void> {
  // Every other burst goes to the next channel in turn, so that none is empty. The rest favour the busy ones.
  for (let left = messages, turn = 0; left > 0;) {
    const bursts: Promise<void>[] = [];
    for (; left > 0 && bursts.length < Math.min(BURSTS_AT_ONCE, channels.length); left -= BURST, turn++) {
      const channel = channels[turn % 2 ? cast.chatter.rank(channels.length) : (turn / 2) % channels.length] as Channel;
      bursts.push(burst(cast, channel, Math.min(left, BURST)));
    }
    await Promise.all(bursts);
  }
}

function times<Made>(count: number, make: (n: number) => Promise<Made>): Promise<Made[]> {
  return pLimit(CALLS_AT_ONCE).map(Array(count).keys(), make);
}

async function askAll(owner: Member, worker: Member, chatter: Chatter, channelIds: string[]): Promise<void> {
  const done = new AbortController();
  const harness = await new WireHarness(worker, done.signal).attach();
  const waiting = new Map<string, (answered: Promise<void>) => void>();
  harness.onOffer = (offer) => {
    const answered = harness.answer(offer, chatter.sentence());
    for (const { message } of offer.requests) waiting.get(message.content)?.(answered);
  };
  await pLimit(CALLS_AT_ONCE)
    .map(channelIds, async (channel_id, n) => {
      const [content, { promise, resolve }] = [`${chatter.sentence()} ${n}`, Promise.withResolvers<void>()];
      waiting.set(content, resolve);
      await Promise.all([promise, owner.call('send_message', { channel_id, content, mentions: [worker.pubkey] })]);
    })
    .finally(() => done.abort());
}

async function automate(owner: Member, { pubkey }: Member, chatter: Chatter, channel_id: string): Promise<void> {
  const { id } = await owner.call('create_workflow', { channel_id, yaml_definition: workflowYaml(chatter) });
  await owner.call('trigger_workflow', { workflow_id: id });
  const when = { on: 'reaction_added', emoji: '🐛' } as const;
  await owner.call('create_trigger', {
    channel_id,
    name: chatter.word(),
    ...when,
    agent: pubkey,
    prompt: chatter.sentence(),
  });
}

/** Makes `scale` times `UNIT` of everything, through the relay's own interfaces. */
export async function fillWorkspace(owner: Member, scale: number): Promise<Filled> {
  const chatter = new Chatter();
  const [reader, guest] = [await owner.mint('person'), await owner.mint('person')];
  const [worker, requester, assignee] = [
    await owner.mint('agent'),
    await owner.mint('agent'),
    await owner.mint('agent'),
  ];
  const authors = await times(WRITERS, () => owner.mint('person'));
  const regulars = [reader, worker, requester, assignee, ...authors];
  const others = await times(scale * UNIT.members - [owner, guest, ...regulars].length, (n) =>
    owner.mint(n % (1 / SHARES.agents) ? 'person' : 'agent'),
  );
  const channels = await times(scale * UNIT.channels, async () => ({
    id: await owner.createChannel(regulars),
    roots: [],
  }));
  const [busiest, quiet] = [channels[0], channels.at(-1)] as [Channel, Channel];
  await owner.addMembers(busiest.id, others);
  await owner.addMembers(quiet.id, [guest]);

  const writers = await Promise.all(authors.map((author) => author.openSocket()));
  const cast = { writers, people: [reader, ...authors].map(({ pubkey }) => pubkey), chatter };
  const thread = await say(cast, busiest, undefined);
  await Promise.all(Array.from({ length: THREAD_REPLIES }, () => say(cast, busiest, thread)));
  await chat(cast, channels, scale * UNIT.messages - THREAD_REPLIES - 1);
  for (const writer of writers) writer.close();

  const inTurn = (count: number): string[] =>
    Array.from({ length: scale * count }, (_, n) => (channels[n % channels.length] as Channel).id);
  await Promise.all([
    askAll(owner, worker, chatter, inTurn(UNIT.runs)),
    pLimit(1).map(inTurn(UNIT.workflows / 2), (id) => automate(owner, worker, chatter, id)),
    pLimit(1).map(inTurn(UNIT.tasks), async (id) => {
      const parties = { requester, assignee, chatter };
      await finishTask(parties, await giveTask(parties, id));
    }),
  ]);
  const roles = Object.entries({ reader, guest, worker, requester, assignee }).map(([role, { credentials }]) => [
    role,
    credentials,
  ]);
  return { roles: Object.fromEntries(roles), busiestChannel: busiest.id, quietChannel: quiet.id, thread };
}
