import { setMaxListeners } from 'node:events';
import { rmSync } from 'node:fs';
import { setImmediate, setTimeout as sleep } from 'node:timers/promises';
import Table from 'cli-table3';
import pLimit from 'p-limit';
import { startLocalRelay } from '../scripts/local/relay.ts';
import { faultsIn } from './soak/audit.ts';
import { gather } from './soak/crowd.ts';
import { type Latencies, Traffic } from './soak/traffic.ts';
import { usageOfWorkerd } from './soak/usage.ts';
import { type Benchmark, quantile, sizeFrom, until } from './support/benchmark.ts';
import { Member } from './support/member.ts';

const SECONDS = sizeFrom('SOAK_SECONDS', 600);
const SIZE = { channels: sizeFrom('SOAK_CHANNELS', 500), agents: sizeFrom('SOAK_AGENTS', 200) };
const MESSAGES_PER_SECOND = sizeFrom('SOAK_RATE', 25);
const PERIODS = 10;
const SAMPLES_PER_PERIOD = 6;
/** Periods, from 0. In those before the early ones, objects are still being used for the first time. */
const [EARLY, LATE] = [
  [3, 4, 5],
  [7, 8, 9],
];
const MOST_GROWTH = 1.1;
const AUDITS_AT_ONCE = 8;
const STYLE = { head: [], border: [], compact: true };

/** Prints each period as it ends, and gives its samples of workerd's resident memory. */
async function watch({ latencies }: Traffic): Promise<number[][]> {
  const [start, periodSeconds, samples] = [performance.now(), SECONDS / PERIODS, [] as number[][]];
  let [usage, seen] = [await usageOfWorkerd(), 0];
  for (let period = 0; period < PERIODS; period++) {
    const [before, sizes] = [usage, [] as number[]];
    for (let sample = 1; sample <= SAMPLES_PER_PERIOD; sample++) {
      await sleep(
        Math.max(0, start + 1000 * periodSeconds * (period + sample / SAMPLES_PER_PERIOD) - performance.now()),
      );
      usage = await usageOfWorkerd();
      sizes.push(usage.residentMiB);
    }
    const times = latencies.acknowledged.slice(seen);
    seen += times.length;
    samples.push(sizes);
    const figures = [
      `${quantile(sizes, 0.5).toFixed()} MiB`,
      `${((100 * (usage.cpuSeconds - before.cpuSeconds)) / periodSeconds).toFixed()}% of a core`,
      `${(times.length / periodSeconds).toFixed(1)} messages a second`,
      `OK after ${quantile(times, 0.5).toFixed(1)} ms, p99 ${quantile(times, 0.99).toFixed(1)} ms`,
    ];
    console.log(`Until ${((period + 1) * periodSeconds).toFixed()} s: ${figures.join(', ')}`);
  }
  return samples;
}

function printLatencies(latencies: Latencies): void {
  const table = new Table({ head: ['until', 'count', 'a second', 'median, ms', 'p95', 'p99'], style: STYLE });
  for (const [moment, times] of Object.entries(latencies)) {
    const figures = [times.length / SECONDS, ...[0.5, 0.95, 0.99].map((share) => quantile(times, share))];
    table.push([moment, times.length, ...figures.map((figure) => figure.toFixed(1))]);
  }
  console.log(`${table}`);
}

function memoryFaults(samples: number[][]): string[] {
  const [early = 0, late = 0] = [EARLY, LATE].map((periods) =>
    quantile(
      periods.flatMap((period) => samples[period] ?? []),
      0.5,
    ),
  );
  console.log(
    `workerd held ${early.toFixed()} MiB early and ${late.toFixed()} MiB late: ${(late / early).toFixed(3)} times as much.`,
  );
  return late <= MOST_GROWTH * early ? [] : [`memory grew more than ${MOST_GROWTH} times`];
}

/** Under steady load for ten minutes, nothing may be lost, repeated or reordered, and memory must stay flat. */
export const run: Benchmark = async (folder) => {
  rmSync(folder, { recursive: true, force: true });
  const relay = await startLocalRelay(0, folder);
  const [owner, traffic, done] = [new Member(relay.url, relay.owner), new Traffic(), new AbortController()];
  setMaxListeners(0, done.signal);
  try {
    const { rooms, agents } = await gather(owner, SIZE, (event) => traffic.heard(event));
    for (const agent of agents) await traffic.attach(agent, done.signal);
    const sockets = rooms.flatMap(({ listeners }) => listeners).length;
    console.log(`${sockets} sockets in ${rooms.length} channels, and ${agents.length} agents. Of workerd:`);
    const [samples] = await Promise.all([watch(traffic), traffic.post(rooms, MESSAGES_PER_SECOND, SECONDS)]);
    const { faults } = traffic;
    await until(() => setImmediate(traffic.isAtRest)).catch(() => faults.push('a message or a mention got no reply'));
    const byChannel = Map.groupBy(traffic.acknowledged, ({ channelId }) => channelId);
    const found = await pLimit(AUDITS_AT_ONCE).map(rooms, (room) =>
      faultsIn(owner, room, byChannel.get(room.channelId) ?? []),
    );
    printLatencies(traffic.latencies);
    const all = [...faults, ...found.flat(), ...memoryFaults(samples)];
    for (const [fault, { length }] of Map.groupBy(all, String)) console.log(`${length} × ${fault}`);
    if (all.length === 0)
      console.log('Every subscriber got each message once and in order, and each mention has one answer.');
    return all.length === 0;
  } finally {
    done.abort();
    await relay.stop();
  }
};
