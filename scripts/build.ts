import { buildIfStale } from './local/build.ts';

await buildIfStale();
