import { parentPort } from 'node:worker_threads';
import { AWKWARD_INPUTS } from './awkward-inputs.ts';

parentPort?.on('message', async (name: string) => {
  await AWKWARD_INPUTS.get(name)?.(1)();
  parentPort?.postMessage('done');
});
