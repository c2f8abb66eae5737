// Like `npm start`, with the Worker inside `unreliable-worker.js`.
import { copyFileSync, cpSync } from 'node:fs';
import { join } from 'node:path';
import { parseArgs } from 'node:util';
import { WORKER_DIST } from '../../scripts/local/paths.ts';
import { startLocalRelay } from '../../scripts/local/relay.ts';

const { port, state } = parseArgs({ options: { port: { type: 'string' }, state: { type: 'string' } } }).values;
const bundle = join(state, 'bundle');
cpSync(WORKER_DIST, bundle, { recursive: true });
copyFileSync(join(WORKER_DIST, 'index.js'), join(bundle, 'relay.js'));
copyFileSync(join(import.meta.dirname, 'unreliable-worker.js'), join(bundle, 'index.js'));
console.log(`ready at ${(await startLocalRelay(Number(port), state, bundle)).url}`);
