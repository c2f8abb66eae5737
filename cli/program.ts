import { OUTLINES } from 'virtual:outlines';
import { schnorr } from '@noble/curves/secp256k1.js';
import { Command } from 'commander';
import { REFUSAL_TABLE } from '../protocol/refusal.ts';
import { SOFTWARE } from '../protocol/software.ts';
import { addOperation } from './operation-command.ts';
import { defaultStateDir } from './paths.ts';

type Addition = [commands: string[], load: () => Promise<(program: Command) => void>];

const OWN_COMMANDS: Addition[] = [
  [['mention'], async () => (await import('./mention.ts')).addMention],
  [['runs'], async () => (await import('./runs.ts')).addRuns],
  [['tail'], async () => (await import('./tail.ts')).addTail],
  [['mcp'], async () => (await import('./mcp.ts')).addMcp],
  [['upload', 'download'], async () => (await import('./files.ts')).addFileCommands],
  [['join'], async () => (await import('./join.ts')).addJoin],
  [['login', 'logout'], async () => (await import('./login.ts')).addLogin],
  [['doctor'], async () => (await import('./doctor/doctor.ts')).addDoctor],
  [['export', 'import'], async () => (await import('./archive/commands.ts')).addArchiveCommands],
  [['serve'], async () => (await import('./serve.ts')).addServe],
];

const OPERATIONS = Object.values(OUTLINES)
  .filter(({ words }) => words.length > 0)
  .map((outline): Addition => [outline.words.slice(0, 1), async () => (program) => addOperation(program, outline)]);

/** They add to groups that the operations have made. */
const FURTHER_VERBS: Addition[] = [
  [['agents'], async () => (await import('./agents.ts')).addAgentCommands],
  [['workflows', 'secrets'], async () => (await import('./workflows.ts')).addWorkflowCommands],
  [['scripts'], async () => (await import('./scripts.ts')).addScriptCommands],
];

export async function runCommandLine(): Promise<void> {
  // A command signs a few times at most, which does not repay the usual table of multiples.
  schnorr.Point.BASE.precompute(4);
  const program = new Command('sprout')
    .description('Work in a Sprout Edge workspace. Reads SPROUT_RELAY_URL, and SPROUT_PRIVATE_KEY or SPROUT_TOKEN.')
    .version(SOFTWARE.version)
    .option('--json', 'print JSON, for programs')
    .option('--state <dir>', 'the folder of the local workspace, and its owner', defaultStateDir())
    .configureHelp({ showGlobalOptions: true })
    .exitOverride(({ exitCode }) => process.exit(exitCode === 0 ? 0 : REFUSAL_TABLE.invalid_input.exitCode));

  // Loading every command would take longer than the call. Only help and suggestions need them all.
  const additions = [...OWN_COMMANDS, ...OPERATIONS, ...FURTHER_VERBS];
  const [wanted = ''] = program.parseOptions(process.argv.slice(2)).operands;
  const named = additions.filter(([commands]) => commands.includes(wanted));
  for (const [, load] of named.length > 0 ? named : additions) (await load())(program);

  // A reader such as `head` may close the pipe early.
  process.stdout.on('error', (error: NodeJS.ErrnoException) => process.exit(error.code === 'EPIPE' ? 0 : 1));
  await program.parseAsync();
}
