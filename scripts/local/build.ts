import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { ifStale } from '../build/stale.ts';
import { buildWebClientIfStale } from '../build/web.ts';
import { DIST } from './paths.ts';
import { runToolQuietly } from './run-tool.ts';

const PROGRAMS = ['sprout.js', 'sprout-acp.js', 'sprout-agent.js', 'client.js'];

async function buildRelay(): Promise<void> {
  await buildWebClientIfStale();
  await ifStale('Worker', ['worker/index.js', 'worker-options.json'], async () =>
    (await import('../build/worker.ts')).buildWorker(),
  );
}

async function buildTypes(): Promise<void> {
  rmSync(join(DIST, 'types'), { recursive: true, force: true });
  await runToolQuietly('tsc', '--project', 'tsconfig.client.json');
}

export async function buildIfStale(): Promise<void> {
  await Promise.all([
    buildRelay(),
    ifStale('programs', PROGRAMS, async () => (await import('../build/programs.ts')).buildPrograms()),
    ifStale('types', ['types/client/index.d.ts'], buildTypes),
  ]);
}
