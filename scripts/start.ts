import { resolve } from 'node:path';
import { Command } from 'commander';
import { portOption, serve } from '../cli/host/serve.ts';
import { defaultStateDir } from '../cli/paths.ts';
import { buildIfStale } from './local/build.ts';

const { port, state } = new Command('npm start --')
  .addOption(portOption)
  .option('--state <dir>', 'where the workspace is kept (default: .sprout)')
  .parse()
  .opts<{ port: number; state?: string }>();

await buildIfStale();
// npm runs scripts in the checkout, but a relative path means what it meant where it was typed.
await serve(port, state ? resolve(process.env.INIT_CWD ?? '.', state) : defaultStateDir());
