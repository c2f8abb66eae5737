import { EventEmitter, once } from 'node:events';
import { rmSync } from 'node:fs';
import { SproutClient } from '../client/client.ts';
import { followChannel } from '../client/follow-channel.ts';
import { orThrow, startLocalRelay } from '../scripts/local/relay.ts';
import { type Benchmark, machineTime, quantile } from './support/benchmark.ts';

const WARM_UP_ROUNDS = 50;
const ROUNDS = 100;
const CALLS = [200, 2000];
const MOST_GROWTH = 1.5;

const moduleOf = (body: string): string =>
  `export default async ({ channel_id, text, count }, ctx) => {
    const say = (content) => ctx.call('send_message', { channel_id, content });
    ${body}
  }`;

/** What a script adds to a call, and whether a long one slows down. */
export const run: Benchmark = async (folder) => {
  rmSync(folder, { recursive: true, force: true });
  const relay = await startLocalRelay(0, folder);
  const owner = new SproutClient({ url: relay.url, credential: { token: relay.owner.token } });
  const [done, posts] = [new AbortController(), new EventEmitter()];
  const { id: channel_id } = orThrow(await owner.call('create_channel', { name: 'scripts' }));
  const submit = async (body: string, input: object): Promise<string> =>
    orThrow(await owner.call('run_script', { channel_id, source: moduleOf(body), input: { channel_id, ...input } }))
      .run_id;

  /** Until `text` is posted. It then lets the relay come to rest. */
  async function time(start: (text: string) => Promise<unknown>): Promise<number> {
    const [text, began] = [crypto.randomUUID(), machineTime()];
    const [took] = await Promise.all([once(posts, text).then(() => machineTime() - began), start(text)]);
    while (orThrow(await owner.call('list_runs', { limit: 2 })).runs.some(({ status }) => status === 'running'));
    return took;
  }

  try {
    const onEntry: Parameters<typeof followChannel>[1]['onEntry'] = ({ event }) => void posts.emit(event.content);
    void followChannel(owner.relay, { channelId: channel_id, after: 0, signal: done.signal, onEntry });
    const run_id = await submit("for (;;) await say((await ctx.waitForEvent({ signal: 'say' })).text)", {});
    const cases: Record<string, (text: string) => Promise<unknown>> = {
      send_message: (content) => owner.call('send_message', { channel_id, content }),
      run_script: (text) => submit('await say(text)', { text }),
      signal_run: (text) => owner.call('signal_run', { run_id, signal: 'say', payload: { text } }),
    };
    const times = Object.values(cases).map((): number[] => []);
    for (let n = 0; n < WARM_UP_ROUNDS + ROUNDS; n++)
      for (const [position, start] of Object.values(cases).entries()) times[position]?.push(await time(start));
    const medians = times.map((each) => quantile(each.slice(-ROUNDS), 0.5));
    for (const [position, name] of Object.keys(cases).entries()) {
      const [median = 0, plain = 0] = [medians[position], medians[0]];
      console.log(`${name} to the message: median ${median.toFixed(1)} ms. Ratio ${(median / plain).toFixed(2)}`);
    }
    const perCall: number[] = [];
    for (const count of CALLS) {
      const body = 'for (let n = 1; n < count; n++) await say(String(n)); await say(text)';
      perCall.push((await time((text) => submit(body, { text, count }))) / count);
      console.log(`${count} messages in a row: ${perCall.at(-1)?.toFixed(1)} ms each`);
    }
    return (perCall[1] as number) < MOST_GROWTH * (perCall[0] as number);
  } finally {
    done.abort();
    await relay.stop();
  }
};
