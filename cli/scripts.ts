import { basename } from 'node:path';
import type { Command } from 'commander';
import { backoffMs } from '../protocol/backoff.ts';
import { pause, untilDecided } from '../protocol/patience.ts';
import { isRefusal, type Outcome, parseJson } from '../protocol/refusal.ts';
import { perform, type Result } from './action.ts';
import { parseCount } from './arguments.ts';
import type { CommandClient } from './command-client.ts';
import { printable } from './render.ts';
import { readText } from './text-file.ts';

interface Options {
  channel?: string;
  input: string;
  title?: string;
  timeBudget?: number;
  wait?: true;
}

/** It follows a script into its successors. */
async function awaitEnd(client: CommandClient, firstId: string): Promise<Outcome<Result>> {
  const forever = new AbortController().signal;
  let [run_id, said] = [firstId, ''];
  for (let polls = 1; ; await pause(backoffMs(polls++, 20, 1000))) {
    const run = await untilDecided(() => client.call('get_run', { run_id, limit: 1 }), forever);
    if (isRefusal(run)) return run;
    const { transcript: _transcript, next_cursor: _cursor, ...json } = run;
    if (run.continued_as) run_id = run.continued_as;
    else if (run.completed_at !== null)
      return { json, text: run.error_message ?? run.result ?? '', failed: run.status !== 'succeeded' };
    if (run.status_text && run.status_text !== said) console.error(printable(run.status_text));
    said = run.status_text ?? '';
  }
}

async function run(client: CommandClient, path: string, options: Options): Promise<Outcome<Result>> {
  const [source, input] = [readText(path), parseJson(options.input, '--input')];
  if (isRefusal(source)) return source;
  if (isRefusal(input)) return input;
  const started = await client.call('run_script', {
    source,
    input: input.value as Record<string, unknown>,
    title: options.title ?? basename(path),
    channel_id: options.channel,
    time_budget_seconds: options.timeBudget,
    detach: true,
  });
  if (isRefusal(started)) return started;
  if (!options.wait) return { json: started, text: `Started the run ${started.run_id}` };
  console.error(`Waiting for the run ${started.run_id}`);
  return awaitEnd(client, started.run_id);
}

/** The catalogue has made the group. */
export function addScriptCommands(program: Command): void {
  program.commands
    .find((command) => command.name() === 'scripts')
    ?.description('Run and signal durable scripts.')
    .command('run <file>')
    .description('Run a JavaScript module on the relay, as you.')
    .requiredOption('--channel <name>', 'where its briefs go')
    .option('--input <json>', 'a JSON object', '{}')
    .option('--title <text>', "default: the file's name")
    .option('--time-budget <seconds>', 'after which it pauses for a person', parseCount)
    .option('--wait', 'print its result')
    .action((path: string, options: Options, command: Command) =>
      perform(command, (client) => run(client, path, options)),
    );
}
