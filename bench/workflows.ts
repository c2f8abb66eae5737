import { EventEmitter, once } from 'node:events';
import { rmSync } from 'node:fs';
import { SproutClient } from '../client/client.ts';
import { followChannel } from '../client/follow-channel.ts';
import { type KeyPair, parseSecretKey } from '../protocol/keys.ts';
import { draftMessage } from '../protocol/message-events.ts';
import { orThrow, startLocalRelay } from '../scripts/local/relay.ts';
import { type Benchmark, machineTime, quantile } from './support/benchmark.ts';
import { openWriter, type Writer } from './support/writer.ts';

const WARM_UP_EVENTS = 100;
const EVENTS = 200;
const TARGET_MS = 5000 / 100;
const IDLE_WORKFLOWS = 200;
const BURST = 500;
const WARM_UP_BURSTS = 3;
const BURSTS = 21;

async function channelWith(owner: SproutClient, name: string, filters: string[]): Promise<string> {
  const { id: channel_id } = orThrow(await owner.call('create_channel', { name }));
  for (const filter of filters) {
    const steps = [{ id: 'echo', action: 'send_message', text: 'echo {{trigger.text}}' }];
    const yaml_definition = JSON.stringify({ name, trigger: { on: 'message_posted', filter }, steps });
    orThrow(await owner.call('create_workflow', { channel_id, yaml_definition }));
  }
  return channel_id;
}

async function timeToEffect(owner: SproutClient, writer: Writer, signal: AbortSignal): Promise<boolean> {
  const [channelId, posts] = [await channelWith(owner, 'echo', ['trigger_text != ""']), new EventEmitter()];
  void followChannel(owner.relay, {
    channelId,
    after: 0,
    signal,
    onEntry: ({ event }) => void posts.emit(event.content),
  });
  const times: { acknowledged: number; effect: number }[] = [];
  for (let n = 0; n < WARM_UP_EVENTS + EVENTS; n++) {
    const sentAt = machineTime();
    const since = (): number => machineTime() - sentAt;
    const [effect, acknowledged] = await Promise.all([
      once(posts, `echo ${n}`).then(since),
      writer.publish(draftMessage({ channelId, content: `${n}` })).then(since),
    ]);
    times.push({ acknowledged, effect });
    while (orThrow(await owner.call('list_runs', { limit: 1 })).runs[0]?.completed_at === null);
  }
  const at = (share: number, moment: 'effect' | 'acknowledged'): number =>
    quantile(
      times.slice(-EVENTS).map((each) => each[moment]),
      share,
    );
  const [effect, acknowledged] = [at(0.5, 'effect'), at(0.5, 'acknowledged')];
  console.log(`Event to first effect: median ${effect.toFixed(1)} ms, p95 ${at(0.95, 'effect').toFixed(1)} ms`);
  console.log(`Event to its OK: median ${acknowledged.toFixed(1)} ms. Ratio ${(effect / acknowledged).toFixed(1)}`);
  return effect < TARGET_MS;
}

async function costOfIdleWorkflows(owner: SproutClient, writer: Writer): Promise<boolean> {
  const filters = Array.from({ length: IDLE_WORKFLOWS }, (_, n) =>
    n % 2
      ? `str_contains(trigger_text, "keyword-${n}")`
      : `str_starts_with(trigger_text, "!run-${n}") && trigger_author != ""`,
  );
  const [plain, watched] = [await channelWith(owner, 'plain', []), await channelWith(owner, 'watched', filters)];
  async function burst(channelId: string): Promise<number> {
    const began = machineTime();
    const content = (): string => `The build for ${crypto.randomUUID()} is green, so I will merge it after lunch.`;
    await Promise.all(
      Array.from({ length: BURST }, () => writer.publish(draftMessage({ channelId, content: content() }))),
    );
    return machineTime() - began;
  }
  const rounds: { without: number; slowdown: number }[] = [];
  for (let n = 0; n < WARM_UP_BURSTS + BURSTS; n++) {
    // In both orders, since a burst leaves work behind for the next.
    const [first, second, third, fourth] = [
      await burst(plain),
      await burst(watched),
      await burst(watched),
      await burst(plain),
    ];
    if (n >= WARM_UP_BURSTS)
      rounds.push({ without: (first + fourth) / 2, slowdown: (second + third) / (first + fourth) });
  }
  const [without, slowdown] = (['without', 'slowdown'] as const).map((field) =>
    quantile(
      rounds.map((round) => round[field]),
      0.5,
    ),
  ) as [number, number];
  console.log(
    `Ingest: ${Math.round((BURST / without) * 1000)} events/s. With ${IDLE_WORKFLOWS} workflows that do not match it takes ${slowdown.toFixed(3)} times as long`,
  );
  return slowdown < 1.1;
}

/** The time from an event to a workflow's first effect, and what workflows that do not match cost a channel. */
export const run: Benchmark = async (folder) => {
  rmSync(folder, { recursive: true, force: true });
  const relay = await startLocalRelay(0, folder);
  const owner = new SproutClient({ url: relay.url, credential: { token: relay.owner.token } });
  const [done, writer] = [
    new AbortController(),
    await openWriter(relay.url, parseSecretKey(relay.owner.nsec) as KeyPair),
  ];
  try {
    return [await timeToEffect(owner, writer, done.signal), await costOfIdleWorkflows(owner, writer)].every(Boolean);
  } finally {
    done.abort();
    writer.close();
    await relay.stop();
  }
};
