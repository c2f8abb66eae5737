import { join, resolve } from 'node:path';
import { Command, InvalidArgumentError } from 'commander';
import { type OwnerFile, ownerPath } from '../cli/owner-file.ts';
import { buildIfStale } from './local/build.ts';
import { ROOT } from './local/paths.ts';
import { startLocalRelay } from './local/relay.ts';

const DEFAULT_STATE = join(ROOT, '.sprout');

function parsePort(text: string): number {
  if (/^\d+$/.test(text) && Number(text) < 65_536) return Number(text);
  throw new InvalidArgumentError('Give a number from 0 to 65535.');
}

/** The link holds the owner's key, so it stays out of logs. */
function wayIn({ sign_in_url }: OwnerFile, stateDir: string): string {
  return process.stdout.isTTY
    ? `\nOpen this link to sign in as its owner. It holds your key, so keep it to yourself:\n\n  ${sign_in_url}\n`
    : `To sign in as its owner, open the sign_in_url in ${ownerPath(stateDir)}`;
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
  console.log(wayIn(relay.owner, stateDir));
} catch (error) {
  const { message } = error as Error;
  console.error(
    /already in use/i.test(message) ? `Port ${port} is in use. Choose another: npm start -- --port N` : message,
  );
  process.exit(1);
}
