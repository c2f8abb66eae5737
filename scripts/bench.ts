import { mkdtempSync, readdirSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { basename, join, resolve } from 'node:path';
import { pathToFileURL } from 'node:url';
import { Argument, Command } from 'commander';
import type { Benchmark } from '../bench/support/benchmark.ts';
import { buildIfStale } from './local/build.ts';
import { ROOT } from './local/paths.ts';

const BENCH = join(ROOT, 'bench');
const all = readdirSync(BENCH).flatMap((file) => (file.endsWith('.ts') ? basename(file, '.ts') : []));

function scratchFolder(): string {
  const folder = mkdtempSync(join(tmpdir(), 'sprout-bench-'));
  process.on('exit', () => rmSync(folder, { recursive: true, force: true }));
  return folder;
}

const command = new Command('npm run bench --')
  .addArgument(new Argument('[names...]', 'default: all of them').choices(all))
  .option('--keep <dir>', 'keep what the benchmarks store there, and use it again next time')
  .parse();
const { keep } = command.opts<{ keep?: string }>();
const folder = keep ? resolve(process.env.INIT_CWD ?? '.', keep) : scratchFolder();

process.env.SPROUT_RATE_LIMITS = 'off';
await buildIfStale();
for (const name of command.args.length > 0 ? command.args : all) {
  const { run } = (await import(pathToFileURL(join(BENCH, `${name}.ts`)).href)) as { run: Benchmark };
  console.log(`> ${name}`);
  if (!(await run(join(folder, name)))) process.exitCode = 1;
}
