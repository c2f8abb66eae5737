import { Address } from '../protocol/addresses.ts';
import type { ChainDecision } from '../protocol/budgets.ts';
import { LIMITS } from '../protocol/limits.ts';
import type { Ask, Notice } from './asks.ts';
import { isChainTooLong } from './causes.ts';

function undecidedText({ cause }: Ask, held: string): string {
  const limit = isChainTooLong(cause) ? `${LIMITS.mentionsInARow} mentions in a row` : `${LIMITS.runsPerRoot} runs`;
  return [
    `${held} is held back: the chain stopped after ${limit} with no person joining in.`,
    `Reply !continue to let it go on, or !stop to end all of it. Its root is ${cause.root}.`,
  ].join(' ');
}

/** The one line about a chain's stop, under the first ask that it held up. A decision takes its place. */
export function chainNotice(
  ask: Ask,
  stop: number,
  decided?: { decision: ChainDecision; by: string },
  held = `@${ask.agent.name}`,
): Notice {
  const { agent, cause } = ask;
  const outcome = decided?.decision === 'going' ? 'let it go on' : 'ended all of it';
  const text = decided
    ? `A chain of agents reached its limit, and @${decided.by} ${outcome}.`
    : undecidedText(ask, held);
  return {
    address: Address.chain(cause.root, stop),
    line: { type: 'chain', agent: agent.pubkey, root: cause.root, stop, text },
    under: ask.eventId ? ask : undefined,
    needs: decided ? undefined : (cause.person ?? agent.owner),
  };
}
