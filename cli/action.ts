import { resolve } from 'node:path';
import type { Command } from 'commander';
import { isRefusal, type Outcome, REFUSAL_TABLE, refusalBody, refusalText } from '../protocol/refusal.ts';
import { CommandClient } from './command-client.ts';
import { findRelay } from './find-relay.ts';
import { printable } from './render.ts';

export interface Result {
  json: unknown;
  text: string;
  /** Sends the text to standard error, and exits with 1. */
  failed?: boolean;
}

export const wantsJson = (command: Command): boolean => Boolean(command.optsWithGlobals().json);

export const stateDirOf = (command: Command): string => resolve(command.optsWithGlobals().state);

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
  const relay = findRelay(stateDirOf(command));
  report(command, isRefusal(relay) ? relay : await work(new CommandClient(relay)));
}
