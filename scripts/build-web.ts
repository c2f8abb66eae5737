import { buildWebClientIfStale } from './build/web.ts';

await buildWebClientIfStale();
