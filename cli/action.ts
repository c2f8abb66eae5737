import { join } from 'node:path';
import type { Command } from 'commander';
import { parseRelayUrl, type Relay } from '../client/relay.ts';
import { DEFAULT_RELAY_URL, NO_CREDENTIAL, NO_LOCAL_OWNER, readRelaySettings } from '../client/settings.ts';
import { isRefusal, type Outcome, REFUSAL_TABLE, refusalBody, refusalText } from '../protocol/refusal.ts';
import { CommandClient } from './command-client.ts';
import { readOwnerFile } from './owner-file.ts';
import { printable } from './render.ts';

// The bundle, like this file, is one folder below the checkout.
const CHECKOUT_STATE = join(import.meta.dirname, '../.sprout');

const onLoopback = (url: string | undefined): string | undefined => url?.replace('//localhost', '//127.0.0.1');

function findRelay(stateDir: string): Outcome<Relay> {
  const settings = readRelaySettings(process.env);
  if (isRefusal(settings)) return settings;
  const { url, credential } = settings;
  if (url && credential) return { url, credential };
  const owner = process.env[NO_LOCAL_OWNER] ? undefined : readOwnerFile(stateDir);
  if (isRefusal(owner)) return owner;
  const localUrl = owner && parseRelayUrl(owner.url);
  if (credential) return { url: localUrl ?? DEFAULT_RELAY_URL, credential };
  // The owner's token goes to the owner's relay and nowhere else.
  if (!owner || !localUrl || (url && onLoopback(url) !== onLoopback(localUrl))) return NO_CREDENTIAL;
  return { url: localUrl, credential: { token: owner.token } };
}

export interface Result {
  json: unknown;
  text: string;
  /** Sends the text to standard error, and exits with 1. */
  failed?: boolean;
}

export const wantsJson = (command: Command): boolean => Boolean(command.optsWithGlobals().json);

/** Prints a command's result or refusal, and sets the exit code. A command that printed as it went has no result. */
export function report(command: Command, result: Outcome<Result | undefined>): void {
  const json = wantsJson(command);
  if (isRefusal(result)) {
    process.exitCode = REFUSAL_TABLE[result.refused].exitCode;
    console.error(`sprout: ${printable(refusalText(result))}`);
    if (json) console.log(JSON.stringify(refusalBody(result)));
  } else if (result) {
    if (result.failed) process.exitCode = 1;
    if (json) console.log(JSON.stringify(result.json));
    else (result.failed ? console.error : console.log)(printable(result.text));
  }
}

export async function perform(
  command: Command,
  work: (client: CommandClient) => Promise<Outcome<Result | undefined>>,
): Promise<void> {
  const relay = findRelay(command.optsWithGlobals().state ?? CHECKOUT_STATE);
  report(command, isRefusal(relay) ? relay : await work(new CommandClient(relay)));
}
