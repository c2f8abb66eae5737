import { join } from 'node:path';
import { ROOT } from '../local/paths.ts';
import { ifStale } from './stale.ts';

export function buildWebClientIfStale(): Promise<void> {
  return ifStale('pages', ['web/index.html'], async () => {
    const { build } = await import('vite');
    await build({ configFile: join(ROOT, 'vite.config.ts') });
  });
}
