import { OUTLINES } from 'virtual:outlines';
import type { Command } from 'commander';
import type { InputOf } from '../operations/catalogue.ts';
import { LIMITS } from '../protocol/limits.ts';
import { pause, untilDecided } from '../protocol/patience.ts';
import { isRefusal, type Outcome, type Refusal } from '../protocol/refusal.ts';
import type { RunView } from '../protocol/views.ts';
import { perform, type Result, wantsJson } from './action.ts';
import type { CommandClient } from './command-client.ts';
import { printable, render } from './render.ts';

const POLL_MS = 1000;
const SHOWN_AT_FIRST = 20;

type Filter = InputOf<'list_runs'>;

function lineOf({ id, agent_name, status, status_text, error_message }: RunView): string {
  const note = (status_text ?? error_message ?? '').replaceAll('\n', ' ');
  return printable(
    `${new Date().toLocaleTimeString('sv')}  ${id}  ${agent_name}  ${status.padEnd(9)}  ${note}`.trimEnd(),
  );
}

async function watch(client: CommandClient, filter: Filter, json: boolean): Promise<Refusal> {
  const forever = new AbortController().signal;
  let shown: Map<string, string> | undefined;
  for (; ; await pause(POLL_MS)) {
    const page = await untilDecided(
      () => client.call('list_runs', { ...filter, limit: LIMITS.pageItems / 5 }),
      shown ? forever : AbortSignal.abort(),
    );
    if (isRefusal(page)) return page;
    const states = new Map(page.runs.map((run) => [run.id, `${run.status} ${run.status_text}`]));
    const changed = shown
      ? page.runs.filter(({ id }) => shown?.get(id) !== states.get(id))
      : page.runs.slice(0, SHOWN_AT_FIRST);
    if (!shown) console.error('Watching runs');
    for (const run of changed.reverse()) console.log(json ? JSON.stringify(run) : lineOf(run));
    shown = states;
  }
}

async function list(client: CommandClient, filter: Filter): Promise<Outcome<Result>> {
  const page = await client.call('list_runs', filter);
  return isRefusal(page) ? page : { json: page, text: render(OUTLINES.list_runs, page) };
}

export function addRuns(program: Command): void {
  program
    .command('runs')
    .description("List agents' runs, newest first.")
    .option('--agent <handle>')
    .option('--channel <name>')
    .option('--status <status>')
    .option('--cursor <cursor>')
    .option('--watch', 'go on printing runs as they change')
    .action(({ channel, watch: keepsOn, ...rest }: Filter & { channel?: string; watch?: true }, command: Command) => {
      const filter = { ...rest, channel_id: channel };
      return perform(command, (client) => (keepsOn ? watch(client, filter, wantsJson(command)) : list(client, filter)));
    });
}
