import { type Command, InvalidArgumentError } from 'commander';
import { isRefusal, type Outcome, refuse } from '../protocol/refusal.ts';
import { perform, type Result } from './action.ts';
import type { CommandClient } from './command-client.ts';
import { printable } from './render.ts';

interface Mention {
  channel: string;
  agent: string;
  text: string;
  thread?: string;
  wait?: true;
  timeout?: number;
}

const LONGEST_TIMEOUT_SECONDS = 7 * 86_400;

function parseSeconds(text: string): number {
  const seconds = Number(text);
  if (seconds > 0 && seconds <= LONGEST_TIMEOUT_SECONDS) return seconds;
  throw new InvalidArgumentError(`Give a number of seconds, above 0 and up to ${LONGEST_TIMEOUT_SECONDS}.`);
}

async function mention(
  client: CommandClient,
  { channel, agent, text, thread, timeout, ...flags }: Mention,
): Promise<Outcome<Result>> {
  const wait = flags.wait || timeout !== undefined;
  const named = await client.call('resolve_names', { channel, identities: [agent] });
  if (isRefusal(named)) return named;
  const [target] = Object.values(named.identities);
  if (!target) return (await import('../operations/names.ts')).unknownIdentity(agent);
  if (wait && target.type !== 'agent') {
    return refuse(
      'invalid_input',
      `@${target.name} is a person, and only agents can be waited for`,
      'Leave out --wait',
    );
  }
  const message = { channel_id: named.channel_id ?? channel, content: text, parent_event_id: thread };
  const sent = await client.call('send_message', { ...message, mentions: [target.pubkey] });
  if (isRefusal(sent)) return sent;
  if (!wait) return { json: sent, text: `Sent to @${target.name} as ${sent.event_id}` };
  // A script is spared the usual course, but not a reason why the answer may be long in coming.
  const onStatus = (status: string): void => {
    if (process.stderr.isTTY || !/ is (working|busy)\./.test(status)) console.error(printable(status));
  };
  const giveUp = timeout === undefined ? undefined : AbortSignal.timeout(Math.ceil(timeout * 1000));
  const { awaitEnding } = await import('../client/await-ending.ts');
  const reply = await awaitEnding(client.relay, sent, target.pubkey, { giveUp, onStatus });
  if (isRefusal(reply)) return reply;
  const failed = reply.outcome !== 'answered' && reply.outcome !== 'resolved';
  return { json: { ...sent, ...reply }, text: reply.answer ?? reply.text, failed };
}

export function addMention(program: Command): void {
  program
    .command('mention')
    .description('Ask an agent something in a channel.')
    .argument('<channel>', 'name or id')
    .argument('<agent>', 'handle or pubkey')
    .argument('<text...>')
    .option('--thread <event-id>', 'ask in reply to this message')
    .option('--wait', 'print the answer, or why there is none')
    .option('--timeout <seconds>', 'wait no longer than this', parseSeconds)
    .action((channel: string, agent: string, words: string[], options: Partial<Mention>, command: Command) =>
      perform(command, (client) => mention(client, { ...options, channel, agent, text: words.join(' ') })),
    );
}
