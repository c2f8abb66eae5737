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
export function commandIn(text: string): Command['name'] | undefined {
  if (text.length > LONGEST) return undefined;
  const bare = text.replace(MENTIONS, '').trim().toLowerCase();
  return /^!(cancel|rotate|shutdown|allow|always|deny)$/.exec(bare)?.[1] as Command['name'] | undefined;
}
