import { Command } from 'commander';
import { OPERATION_GROUPS } from '../operations/catalogue.ts';
import { commandOf, isOfferedAs } from '../operations/operation.ts';
import { REFUSAL_TABLE } from '../protocol/refusal.ts';
import { SOFTWARE } from '../protocol/software.ts';
import { addAgentCommands } from './agents.ts';
import { addFileCommands } from './files.ts';
import { addJoin } from './join.ts';
import { addMcp } from './mcp.ts';
import { addMention } from './mention.ts';
import { addOperation } from './operation-command.ts';
import { addRuns } from './runs.ts';
import { addScriptCommands } from './scripts.ts';
import { addTail } from './tail.ts';
import { addWorkflowCommands } from './workflows.ts';

const program = new Command('sprout')
  .description('Work in a Sprout Edge workspace. Reads SPROUT_RELAY_URL, and SPROUT_PRIVATE_KEY or SPROUT_TOKEN.')
  .version(SOFTWARE.version)
  .option('--json', 'print JSON, for programs')
  .option('--state <dir>', "where to find the local owner (default: the checkout's .sprout)")
  .configureHelp({ showGlobalOptions: true })
  .exitOverride(({ exitCode }) => process.exit(exitCode === 0 ? 0 : REFUSAL_TABLE.invalid_input.exitCode));

for (const add of [addMention, addRuns, addTail, addMcp, addFileCommands, addJoin]) add(program);
const offered = OPERATION_GROUPS.flatMap(([heading, operations]) =>
  operations.filter((operation) => isOfferedAs(operation, 'command')).map((operation) => ({ operation, heading })),
);
// Deriving every command's flags would take longer than the call. Only help and suggestions need them all.
const named = offered.filter(({ operation }) => commandOf(operation)[0] === process.argv[2]);
for (const { operation, heading } of named.length > 0 ? named : offered) addOperation(program, operation, heading);
addAgentCommands(program);
addWorkflowCommands(program);
addScriptCommands(program);

// A reader such as `head` may close the pipe early.
process.stdout.on('error', (error: NodeJS.ErrnoException) => process.exit(error.code === 'EPIPE' ? 0 : 1));
await program.parseAsync();
