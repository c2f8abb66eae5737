#!/usr/bin/env node
import { Command } from 'commander';
import { CATALOGUE } from '../operations/catalogue.ts';
import { isOfferedAs } from '../operations/operation.ts';
import { REFUSAL_TABLE } from '../protocol/refusal.ts';
import { SOFTWARE } from '../protocol/software.ts';
import { addMention } from './mention.ts';
import { addOperation } from './operation-command.ts';

const program = new Command('sprout')
  .description('Work in a Sprout Edge workspace. Reads SPROUT_RELAY_URL, and SPROUT_PRIVATE_KEY or SPROUT_TOKEN.')
  .version(SOFTWARE.version)
  .option('--json', 'print JSON, for programs')
  .option('--state <dir>', "where to find the local owner (default: the checkout's .sprout)")
  .configureHelp({ showGlobalOptions: true })
  .exitOverride(({ exitCode }) => process.exit(exitCode === 0 ? 0 : REFUSAL_TABLE.invalid_input.exitCode));

addMention(program);
for (const operation of CATALOGUE) if (isOfferedAs(operation, 'command')) addOperation(program, operation);

// A reader such as `head` may close the pipe early.
process.stdout.on('error', (error: NodeJS.ErrnoException) => process.exit(error.code === 'EPIPE' ? 0 : 1));
await program.parseAsync();
