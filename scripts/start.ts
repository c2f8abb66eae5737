import { join, resolve } from 'node:path';
import { Command, InvalidArgumentError } from 'commander';
import { ownerPath } from '../cli/owner-file.ts';
import { buildIfStale } from './local/build.ts';
import { ROOT } from './local/paths.ts';
import { startLocalRelay } from './local/relay.ts';

const DEFAULT_STATE = join(ROOT, '.sprout');

function parsePort(text: string): number {
  if (/^\d+$/.test(text) && Number(text) < 65_536) return Number(text);
  throw new InvalidArgumentError('Give a number from 0 to 65535.');
}

function nextSteps(url: string, stateDir: string): string {
  const sprout = stateDir === DEFAULT_STATE ? 'npx sprout' : `npx sprout --state ${JSON.stringify(stateDir)}`;
  return `
You are its owner. Your key and token are in ${ownerPath(stateDir)}. In another terminal:

  ${sprout} create-channel general
  ${sprout} mint-token --name ada
  SPROUT_PRIVATE_KEY=<ada's nsec> npx sprout-acp --relay-url ${url} \\
    --agent-command node --agent-args dist/scripted-agent.js &
  ${sprout} mention general ada "What is 2 + 2?" --wait
`;
}

const { port, state } = new Command('npm start --')
  .option('--port <n>', 'on 127.0.0.1; 0 takes a free one', parsePort, 3000)
  .option('--state <dir>', 'where the workspace is kept (default: .sprout)')
  .parse()
  .opts<{ port: number; state?: string }>();
// npm runs scripts in the checkout, but a relative path means what it meant where it was typed.
const stateDir = state ? resolve(process.env.INIT_CWD ?? '.', state) : DEFAULT_STATE;

try {
  await buildIfStale();
  const relay = await startLocalRelay(port, stateDir);
  console.log(`Sprout Edge is ready at ${relay.url}`);
  if (relay.isNew) console.log(nextSteps(relay.url, stateDir));
} catch (error) {
  const { message } = error as Error;
  console.error(
    /already in use/i.test(message) ? `Port ${port} is in use. Choose another: npm start -- --port N` : message,
  );
  process.exit(1);
}
