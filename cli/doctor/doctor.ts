import { type Command, Option } from 'commander';
import { DEFAULT_RELAY_URL, readRelaySettings } from '../../client/settings.ts';
import { flagOf, SETTINGS } from '../../harness/settings.ts';
import { isPassing, isRefusal } from '../../protocol/refusal.ts';
import { report, stateDirOf } from '../action.ts';
import { CommandClient } from '../command-client.ts';
import { findRelay } from '../find-relay.ts';
import { type Finding, failed, ok, refused, skipped } from './finding.ts';
import { checkQueue } from './queue.ts';
import { checkRelayAndClock } from './relay.ts';

const AGENT_FLAGS = ['agent', 'agentCommand', 'agentArgs'].map(flagOf);

async function checkCredential(client: CommandClient): Promise<Finding> {
  const self = await client.call('whoami', {}, { patienceMs: 0 });
  if (!isRefusal(self)) return ok(`@${self.name}, ${self.type === 'agent' ? 'an agent' : 'a person'}`);
  return isPassing(self)
    ? refused(self)
    : failed(
        self.message,
        `Give one that this workspace knows, in the environment or to "sprout login ${client.relay.url}"`,
      );
}

async function checkWorkspace(stateDir: string): Promise<Record<string, Finding>> {
  const [unreached, unknown] = [skipped('it needs the relay'), skipped('it needs a credential')];
  const address = readRelaySettings({ SPROUT_RELAY_URL: process.env.SPROUT_RELAY_URL });
  if (isRefusal(address)) return { relay: refused(address), clock: unreached, credential: unreached, queue: unreached };
  const found = findRelay(stateDir);
  const { relay, clock } = await checkRelayAndClock((isRefusal(found) ? address : found).url ?? DEFAULT_RELAY_URL);
  if (isRefusal(found)) return { relay, clock, credential: refused(found), queue: unknown };
  if (relay.status !== 'ok') return { relay, clock, credential: unreached, queue: unreached };
  const client = new CommandClient(found);
  const credential = await checkCredential(client);
  return { relay, clock, credential, queue: credential.status === 'ok' ? await checkQueue(client) : unknown };
}

function lineOf([check, { status, detail, fix }]: [string, Finding]): string {
  return `${status.padEnd(9)}${check.padEnd(12)}${detail}${fix ? `\n${' '.repeat(21)}Fix: ${fix}.` : ''}`;
}

export function addDoctor(program: Command): void {
  const doctor = program
    .command('doctor')
    .description('Check the relay, the clock, the credential, the queue and the agent command, and name each fix.');
  for (const { flag, variable, meaning } of SETTINGS)
    if (AGENT_FLAGS.includes(flag)) doctor.addOption(new Option(`${flag} <value>`, meaning).env(variable));
  doctor.action(async (options: Record<string, string | undefined>, command: Command) => {
    // Loaded here, since the ACP SDK would slow the help.
    const { checkAgent } = await import('./agent.ts');
    const findings = { ...(await checkWorkspace(stateDirOf(command))), agent: await checkAgent(options) };
    report(command, { json: findings, text: Object.entries(findings).map(lineOf).join('\n') });
    if (Object.values(findings).some(({ status }) => status === 'failed')) process.exitCode = 1;
  });
}
