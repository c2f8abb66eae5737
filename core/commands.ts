import type { ChainDecision } from '../protocol/budgets.ts';
import type { Decision } from '../protocol/harness.ts';

/** What an owner can answer to a request for permission. */
export const DECISIONS = { allow: 'allow_once', always: 'allow_always', deny: 'deny' } as const satisfies Record<
  string,
  Decision
>;

export interface Command {
  name: 'cancel' | 'rotate' | 'shutdown' | keyof typeof DECISIONS;
  /** Of the request that the command replies to. */
  token?: string;
  /** It names no agent, and reaches more than one. */
  isAmbiguous?: boolean;
}

const LONGEST = 500;
const MENTIONS = /(?:@|nostr:)[\w.-]+[,:]?/g;

/** A command is a whole message, apart from its mentions. */
const bareWords = (text: string): string =>
  text.length > LONGEST ? '' : text.replace(MENTIONS, '').trim().toLowerCase();

const CHAIN_COMMANDS = new Map<string, ChainDecision>([
  ['!continue', 'going'],
  ['!stop', 'cancelled'],
]);

export const chainCommandIn = (text: string): ChainDecision | undefined => CHAIN_COMMANDS.get(bareWords(text));

export function commandIn(text: string): Command['name'] | undefined {
  return /^!(cancel|rotate|shutdown|allow|always|deny)$/.exec(bareWords(text))?.[1] as Command['name'] | undefined;
}
