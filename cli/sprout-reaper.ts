import { reapAfter } from '../harness/reaper.ts';

await reapAfter(process.stdin);
