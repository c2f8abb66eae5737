import type { Command } from 'commander';
import { nsecEncode } from 'nostr-tools/nip19';
import { parseRelayUrl } from '../client/relay.ts';
import { readRelaySettings } from '../client/settings.ts';
import { newKeyPair } from '../protocol/keys.ts';
import { isRefusal, type Outcome, refuse } from '../protocol/refusal.ts';
import { type Result, report } from './action.ts';
import { CommandClient } from './command-client.ts';

async function join(link: string, name: string): Promise<Outcome<Result>> {
  const url = parseRelayUrl(link);
  const code = /#invite=(\w+)/.exec(link)?.[1];
  if (!url || !code) return refuse('invalid_input', 'this is not an invite link', 'Give the whole link, in quotes');
  const settings = readRelaySettings({ SPROUT_PRIVATE_KEY: process.env.SPROUT_PRIVATE_KEY });
  if (isRefusal(settings)) return settings;
  const ownKey = settings.credential && 'key' in settings.credential ? settings.credential.key : undefined;
  const key = ownKey ?? newKeyPair();
  const member = await new CommandClient({ url, credential: { key } }).call('accept_invite', { code, name });
  if (isRefusal(member)) return member;
  const nsec = ownKey ? undefined : nsecEncode(key.secret);
  const lines = [
    `You are @${member.name}. To work here${nsec ? ', and to keep your new key, which is shown only once' : ''}:`,
    `export SPROUT_RELAY_URL=${url}`,
    ...(nsec ? [`export SPROUT_PRIVATE_KEY=${nsec}`] : []),
  ];
  return { json: { ...member, url, nsec }, text: lines.join('\n') };
}

export function addJoin(program: Command): void {
  program
    .command('join')
    .description('Join a workspace by an invite link, with SPROUT_PRIVATE_KEY or else a new key.')
    .argument('<link>')
    .requiredOption('--name <handle>', 'your handle, for @name')
    .action(async (link: string, { name }: { name: string }, command: Command) =>
      report(command, await join(link, name)),
    );
}
