import { EventEmitter, once } from 'node:events';
import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as pause } from 'node:timers/promises';
import Table from 'cli-table3';
import { SproutClient } from '../client/client.ts';
import { followChannel } from '../client/follow-channel.ts';
import { type KeyPair, parseSecretKey } from '../protocol/keys.ts';
import { Kind } from '../protocol/kinds.ts';
import { draftMessage } from '../protocol/message-events.ts';
import { orThrow, startLocalRelay } from '../scripts/local/relay.ts';
import { type Benchmark, machineTime, quantile } from './support/benchmark.ts';
import { type Asked, startClockModel } from './support/clock-model.ts';
import { Staff } from './support/staff.ts';
import { openWriter } from './support/writer.ts';

const WARM_UP_ROUNDS = 30;
const ROUNDS = 100;
const TARGET_MS = 25;
/** Far less than a model takes. */
const THINKING_MS = 50;

/** In milliseconds: from the mention to its `OK` and to the request, from the first token to the viewer, from the last to the answer. */
type Timing = Record<'acknowledged' | 'requested' | 'streamed' | 'answered', number>;

async function openChannel(
  owner: SproutClient,
  key: KeyPair,
  seen: EventEmitter,
  signal: AbortSignal,
): Promise<(agent: string) => Promise<Timing>> {
  const { id: channelId } = orThrow(await owner.call('create_channel', { name: 'asks' }));
  const writer = await openWriter(owner.relay.url, key);
  signal.addEventListener('abort', writer.close);
  void followChannel(owner.relay, {
    channelId,
    after: 0,
    signal,
    onEntry: ({ event }) => void seen.emit(event.pubkey),
    onPassing: ({ kind, content }) => void (kind === Kind.activity && content.includes('Noon') && seen.emit('text')),
  });
  const timeUntil = async (name: string, act: () => void): Promise<number> => {
    const [happened, start] = [once(seen, name), machineTime()];
    act();
    await happened;
    return machineTime() - start;
  };
  return async (agent) => {
    const draft = draftMessage({ channelId, content: `What time is it? ${crypto.randomUUID()}`, mentions: [agent] });
    const [request, sentAt] = [once(seen, 'request') as Promise<[Asked]>, machineTime()];
    const acknowledged = await writer.publish(draft).then(() => machineTime() - sentAt);
    const [{ at, say, end }] = await request;
    await pause(THINKING_MS);
    const streamed = await timeUntil('text', () => say('Noon'));
    const answered = await timeUntil(agent, end);
    await pause(THINKING_MS);
    return { acknowledged, requested: at - sentAt, streamed, answered };
  };
}

/** The built-in agent, hosted and behind a harness, against a model that takes no time of its own. */
export const run: Benchmark = async (folder) => {
  rmSync(folder, { recursive: true, force: true });
  const [seen, done] = [new EventEmitter(), new AbortController()];
  const model = await startClockModel((asked) => seen.emit('request', asked));
  const relay = await startLocalRelay(0, join(folder, 'relay'));
  const owner = new SproutClient({ url: relay.url, credential: { token: relay.owner.token } });
  const staff = new Staff(owner, folder);
  const timings = { hosted: [] as Timing[], 'on a machine': [] as Timing[] };
  try {
    const ask = await openChannel(owner, parseSecretKey(relay.owner.nsec) as KeyPair, seen, done.signal);
    const setup = { name: 'hosted', provider: 'openai-compatible', model: 'clock', base_url: model.url } as const;
    const hosted = orThrow(await owner.call('create_hosted_agent', setup)).pubkey;
    const local = await staff.hireBuiltIn(model.url);
    for (let round = 0; round < WARM_UP_ROUNDS + ROUNDS; round++) {
      timings.hosted.push(await ask(hosted));
      timings['on a machine'].push(await ask(local));
    }
  } finally {
    done.abort();
    await staff.dismiss();
    await relay.stop();
    model.close();
  }
  const head = ['median / p95, ms', 'mention to OK', 'to the request', 'first token to viewer', 'last token to answer'];
  const table = new Table({ head, style: { head: [], border: [], compact: true } });
  const at = (all: Timing[], moment: keyof Timing, share: number): number =>
    quantile(
      all.slice(-ROUNDS).map((each) => each[moment]),
      share,
    );
  for (const [place, all] of Object.entries(timings)) {
    const moments = ['acknowledged', 'requested', 'streamed', 'answered'] as const;
    table.push([
      place,
      ...moments.map((moment) => [0.5, 0.95].map((share) => at(all, moment, share).toFixed(1)).join(' / ')),
    ]);
  }
  console.log(`${table}`);
  return Object.values(timings).every((all) => at(all, 'streamed', 0.5) < TARGET_MS);
};
