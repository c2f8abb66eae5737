import type { Command } from 'commander';
import { parseRelayUrl } from '../client/relay.ts';
import { NO_STORED_CREDENTIAL, type OwnCredential, parseCredential, readCredential } from '../client/settings.ts';
import { isRefusal, type Outcome, refuse } from '../protocol/refusal.ts';
import { type Result, report, stateDirOf } from './action.ts';
import { CommandClient } from './command-client.ts';
import { findLocalOwner } from './find-relay.ts';
import { forgetLogin, loginsPath, saveLogin } from './logins.ts';
import { readSecret } from './read-secret.ts';
import { keyInLink } from './sign-in-link.ts';

const NO_URL = refuse('invalid_input', "this is not a relay's URL", 'Start it with https://, http://, wss:// or ws://');
const NO_SECRET = refuse(
  'invalid_input',
  'this is not a key, a token or a sign-in link',
  'Give an nsec, or a token that starts with sprout_',
);
const UNDER_HARNESS = refuse('forbidden', "an agent cannot change its operator's logins", "Use Sprout's MCP tools");

async function askForCredential(): Promise<Outcome<OwnCredential>> {
  const typed = await readSecret('Your key, token or sign-in link: ');
  return parseCredential(keyInLink(typed) ?? typed) ?? NO_SECRET;
}

async function logIn(address: string, stateDir: string): Promise<Outcome<Result>> {
  const url = parseRelayUrl(address);
  if (!url) return NO_URL;
  // What is set for one relay must not be sent to another.
  const isForThisRelay = parseRelayUrl(process.env.SPROUT_RELAY_URL || url) === url;
  const credential = (isForThisRelay ? readCredential(process.env) : undefined) ?? (await askForCredential());
  if (isRefusal(credential)) return credential;
  const self = await new CommandClient({ url, credential }).call('whoami', {});
  if (isRefusal(self)) return self;
  const lines = [
    `You are @${self.name} at ${url}. The credential is in ${loginsPath()}`,
    ...(findLocalOwner(stateDir) ? [`The local owner comes first. To use this: export SPROUT_RELAY_URL=${url}`] : []),
  ];
  return saveLogin(url, credential) ?? { json: { url, ...self }, text: lines.join('\n') };
}

function logOut(address: string | undefined): Outcome<Result> {
  const wanted = address && parseRelayUrl(address);
  if (address !== undefined && !wanted) return NO_URL;
  const url = forgetLogin(wanted);
  if (isRefusal(url)) return url;
  if (!url) return refuse('not_found', `you have no login${wanted ? ` at ${wanted}` : ''}`, 'Use "sprout login URL"');
  return { json: { url }, text: `Forgot the credential for ${url}. It is not revoked.` };
}

export function addLogin(program: Command): void {
  const barred = process.env[NO_STORED_CREDENTIAL] ? UNDER_HARNESS : undefined;
  program
    .command('login <url>')
    .description('Keep a credential for a relay: SPROUT_PRIVATE_KEY, SPROUT_TOKEN, or else one from standard input.')
    .action(async (url: string, _options: object, command: Command) =>
      report(command, barred ?? (await logIn(url, stateDirOf(command)))),
    );
  program
    .command('logout [url]')
    .description('Forget the credential for a relay, by default the latest.')
    .action((url: string | undefined, _options: object, command: Command) => report(command, barred ?? logOut(url)));
}
