import type { AgentLine, Ending } from '../protocol/agent-lines.ts';
import type { ChildTerms } from '../protocol/harness.ts';
import type { Gate, Identity } from '../protocol/identity.ts';
import { derivedUuid } from '../protocol/keys.ts';
import type { Cause, RunStatus } from '../protocol/views.ts';
import type { Mail, Origin, Returned } from './mail.ts';

export interface Place {
  channelId: string;
  threadId: string;
  /** Only where it does not follow from the other two. */
  conversation?: string;
}

/** One message's request for one agent's attention. */
export interface Ask extends Place {
  /** Derived from the message and the agent. A run has the id of the ask that began it. */
  id: string;
  seq: number;
  /** By the channel's clock, in milliseconds. */
  askedAt: number;
  eventId: string;
  /** The length of its text. */
  size: number;
  agent: Pick<Identity, 'pubkey' | 'name'> & { owner: string };
  asker: Pick<Identity, 'pubkey' | 'name' | 'type'>;
  cause: Cause;
  mail?: Mail;
  returned?: Returned;
  /** The run that has asked: by a step, or as an agent that gets the ending back if it waits. */
  awaitedBy?: (Awaiting | { runId: string; returnsTo?: Origin }) & ChildTerms & { isChild?: boolean };
}

/** The step of a workflow or a script that waits for something. */
export interface Awaiting {
  runId: string;
  /** A script's successors share its `Runner`, so this is not always the run's id. */
  runner: string;
  stepId: string;
}

/** What the owner's gate says of an ask: why it is refused, or else the narrowest gate that admits it. */
export type Verdict = { reason: string } | { clearance: Gate };

export interface Ended {
  ask: Ask;
  ending: Ending;
  /** It was ended in the middle of a turn, which goes on. */
  keepsLease?: boolean;
}

/** A line of the relay's that takes the place of any other at its address. */
export interface Notice {
  address: string;
  line: AgentLine;
  /** The ask under which it goes. */
  under?: Pick<Ask, 'eventId' | 'threadId'>;
  /** Whoever has to act on it. */
  needs?: string | string[];
}

export function askId(eventId: string, agent: string): string {
  return derivedUuid('ask', eventId, agent);
}

/** An ask ends once, so trying it again is another ask of the same message. Its parent has had its ending. */
export function askedAgain(ask: Ask, now: number): Ask {
  return { ...ask, id: derivedUuid('retry', ask.id), askedAt: now, awaitedBy: undefined };
}

const SENTENCES: Record<Ending['outcome'], string> = {
  answered: ' answered',
  resolved: ' finished without a reply',
  refused: ' will not answer',
  failed: ' failed to answer',
  cancelled: "'s run was cancelled",
};

export const withReason = (sentence: string, reason?: string): string =>
  reason ? `${sentence}: ${reason.replace(/\.$/, '')}.` : `${sentence}.`;

export function end(ask: Ask, runId: string | null, outcome: Ending['outcome'], reason?: string): Ended {
  const text = withReason(`@${ask.agent.name}${SENTENCES[outcome]}`, reason);
  return {
    ask,
    ending: { outcome, agent: ask.agent.pubkey, ask_event_id: ask.eventId, run_id: runId, answer_event_id: null, text },
  };
}

/** The answer is to the last of a run's asks. The others link to it. */
export function answered(asks: Ask[], runId: string, answerId: string): Ended[] {
  return asks.map((ask) => {
    const { ending } = end(ask, runId, 'answered');
    const text =
      ask === (asks.findLast(({ returned }) => !returned) ?? ask)
        ? ending.text
        : `@${ask.agent.name} answered this with a later request, in ${answerId}.`;
    return { ask, ending: { ...ending, answer_event_id: answerId, text } };
  });
}

export const STATUS_AFTER: Record<Ending['outcome'], RunStatus> = {
  answered: 'succeeded',
  resolved: 'succeeded',
  refused: 'failed',
  failed: 'failed',
  cancelled: 'cancelled',
};
