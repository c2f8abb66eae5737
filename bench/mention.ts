import { EventEmitter, once } from 'node:events';
import { rmSync } from 'node:fs';
import { join } from 'node:path';
import Table from 'cli-table3';
import { SproutClient } from '../client/client.ts';
import { followChannel } from '../client/follow-channel.ts';
import { type KeyPair, parseSecretKey } from '../protocol/keys.ts';
import { draftMessage } from '../protocol/message-events.ts';
import { orThrow, startLocalRelay } from '../scripts/local/relay.ts';
import { type Benchmark, machineTime, quantile } from './support/benchmark.ts';
import { Staff } from './support/staff.ts';
import { openWriter } from './support/writer.ts';

const AGENTS = 50;
const WARM_UP_MENTIONS = 200;
const MENTIONS = 300;

/** Milliseconds from sending a mention until the relay's acknowledgement, the agent's prompt and its answer. */
type Timing = Record<'acknowledged' | 'prompted' | 'answered', number>;
type Mention = (agent: string) => Promise<Timing>;

async function openChannel(owner: SproutClient, key: KeyPair, signal: AbortSignal): Promise<Mention> {
  const { id: channelId } = orThrow(await owner.call('create_channel', { name: 'asks' }));
  const [writer, posts] = [await openWriter(owner.relay.url, key), new EventEmitter().setMaxListeners(AGENTS)];
  signal.addEventListener('abort', writer.close);
  void followChannel(owner.relay, {
    channelId,
    after: 0,
    signal,
    onEntry: ({ event }) => void posts.emit(event.pubkey, event.content),
  });
  return async (agent) => {
    const draft = draftMessage({ channelId, content: `What time is it? ${crypto.randomUUID()}`, mentions: [agent] });
    const sentAt = machineTime();
    const since = (time = machineTime()): number => time - sentAt;
    const answer = once(posts, agent).then(([text]) => ({ prompted: since(Number(text)), answered: since() }));
    return { acknowledged: await writer.publish(draft).then(() => since()), ...(await answer) };
  };
}

/** `round` mentions some agents, and gives a timing for each. */
async function measure(round: (n: number) => Promise<Timing[]>): Promise<string[]> {
  const timings: Timing[] = [];
  for (let n = 0; timings.length < WARM_UP_MENTIONS + MENTIONS; n++) timings.push(...(await round(n)));
  const at = (share: number, moment: keyof Timing): number =>
    quantile(
      timings.slice(-MENTIONS).map((each) => each[moment]),
      share,
    );
  const [prompted, acknowledged] = [at(0.5, 'prompted'), at(0.5, 'acknowledged')];
  const times = [prompted, at(0.95, 'prompted'), at(0.5, 'answered'), acknowledged];
  return [...times.map((time) => `${time.toFixed(1)} ms`), (prompted / acknowledged).toFixed(1)];
}

/** The time from a mention to its agent's prompt, through the relay and a real harness for each agent. */
export const run: Benchmark = async (folder) => {
  rmSync(folder, { recursive: true, force: true });
  const relay = await startLocalRelay(0, join(folder, 'relay'));
  const owner = new SproutClient({ url: relay.url, credential: { token: relay.owner.token } });
  const [done, staff, agents] = [new AbortController(), new Staff(owner, folder), [] as string[]];
  const head = ['', 'prompt, median', 'prompt, p95', 'answer, median', 'OK, median', 'prompt / OK'];
  const table = new Table({ head, style: { head: [], border: [], compact: true } });
  try {
    const mention = await openChannel(owner, parseSecretKey(relay.owner.nsec) as KeyPair, done.signal);
    const inTurn = async (n: number): Promise<Timing[]> => [await mention(agents[n % agents.length] as string)];
    agents.push(await staff.hire());
    table.push(['one agent', ...(await measure(inTurn))]);
    while (agents.length < AGENTS) agents.push(await staff.hire());
    table.push([`${AGENTS} agents, in turn`, ...(await measure(inTurn))]);
    table.push([`${AGENTS} agents, all at once`, ...(await measure(() => Promise.all(agents.map(mention))))]);
  } finally {
    done.abort();
    await staff.dismiss();
    await relay.stop();
  }
  console.log(`${table}`);
  return true;
};
