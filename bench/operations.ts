import { cpSync, existsSync, readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import Table from 'cli-table3';
import { writePrivateJson } from '../cli/private-file.ts';
import { type LocalRelay, startLocalRelay } from '../scripts/local/relay.ts';
import { type Scene, setScene } from './cases/scene.ts';
import { type Sort, WITHOUT_CASE, WORKS } from './cases/works.ts';
import { type Benchmark, inTime, mediansInTurns, sizeFrom, timed } from './support/benchmark.ts';
import { startClockModel } from './support/clock-model.ts';
import { type Filled, fillWorkspace, UNIT } from './support/fill.ts';
import { Member } from './support/member.ts';

const SCALES = [1, sizeFrom('BENCH_SCALE', 100)];
const WRITE_ROUNDS = sizeFrom('BENCH_ROUNDS', 5);
const ROUNDS: Record<Sort, number> = { read: 3 * WRITE_ROUNDS, write: WRITE_ROUNDS, upkeep: 1 };
const ONLY = new RegExp(process.env.BENCH_ONLY ?? '');
const HIGHEST_RATIO = 2;
const SHOWN_FIRST = 15;
const PROGRESS_EVERY = 50;

interface Row {
  name: string;
  small: number;
  large: number;
  ratio: number;
}

/** Fills a store unless an earlier run has, and gives a copy for this run to change. */
async function copyOfFilled(folder: string, scale: number): Promise<{ copy: string; filled: Filled }> {
  const store = join(folder, String(scale));
  const [note, copy] = [join(store, 'filled.json'), `${store}-in-use`];
  if (!existsSync(note)) {
    rmSync(store, { recursive: true, force: true });
    const relay = await startLocalRelay(0, store);
    const filling = fillWorkspace(new Member(relay.url, relay.owner), scale).finally(() => relay.stop());
    const took = await timed(async () => writePrivateJson(note, await filling));
    const contents = Object.entries(UNIT).map(([what, count]) => `${(count * scale).toLocaleString('en')} ${what}`);
    console.log(`Filled a workspace in ${(took / 1000).toFixed()} s with ${contents.join(', ')}.`);
  }
  rmSync(copy, { recursive: true, force: true });
  cpSync(store, copy, { recursive: true });
  return { copy, filled: JSON.parse(readFileSync(note, 'utf8')) };
}

async function measureAll(scenes: Scene[]): Promise<{ rows: Row[]; faults: string[] }> {
  const [rows, faults]: [Row[], string[]] = [[], []];
  const works = WORKS.filter(({ name }) => ONLY.test(name));
  for (const [position, { name, sort, measure }] of works.entries()) {
    if (position % PROGRESS_EVERY === 0) console.error(`${position} of ${works.length} measured`);
    const trials = scenes.map((scene) => () => inTime(measure(scene)));
    try {
      const [small = 0, large = 0] = await mediansInTurns(trials, ROUNDS[sort], Math.floor(ROUNDS[sort] / 3));
      const ratio = large / small;
      rows.push({ name, small, large, ratio });
      if (ratio > HIGHEST_RATIO && sort !== 'upkeep') faults.push(`${name} grew ${ratio.toFixed(2)} times`);
    } catch (error) {
      faults.push(`${name} failed: ${(error as Error).message}`);
    }
  }
  return { rows, faults };
}

function print(title: string, rows: Row[], by: 'large' | 'ratio', most?: number): void {
  const table = new Table({
    head: [title, 'small, ms', 'large, ms', 'ratio'],
    style: { head: [], border: [], compact: true },
  });
  for (const { name, small, large, ratio } of rows.toSorted((one, other) => other[by] - one[by]).slice(0, most))
    table.push([name, small.toFixed(1), large.toFixed(1), ratio.toFixed(2)]);
  console.log(`${table}`);
}

/** Every operation must succeed, and take at most twice as long in a workspace a hundred times the size. */
export const run: Benchmark = async (folder) => {
  const stores = await Promise.all(SCALES.map((scale) => copyOfFilled(folder, scale)));
  const [model, done, relays] = [await startClockModel(({ end }) => end()), new AbortController(), [] as LocalRelay[]];
  try {
    const scenes: Scene[] = [];
    for (const { copy, filled } of stores) {
      const relay = await startLocalRelay(0, copy);
      relays.push(relay);
      scenes.push(await setScene(relay, filled, model.url, done.signal));
    }
    const { rows, faults } = await measureAll(scenes);
    print('The slowest', rows, 'large', SHOWN_FIRST);
    print('All, the fastest-growing first', rows, 'ratio');
    faults.push(...WITHOUT_CASE.map((name) => `${name} has no case in bench/cases/`));
    console.log(
      faults.join('\n') || `All ${rows.length} succeeded, and none but upkeep grew more than ${HIGHEST_RATIO} times.`,
    );
    return faults.length === 0;
  } finally {
    done.abort();
    model.close();
    await Promise.all(relays.map((relay) => relay.stop()));
  }
};
