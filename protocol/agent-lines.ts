import { z } from 'zod';
import type { Draft, NostrEvent } from './event.ts';
import { sha256Hex } from './keys.ts';
import { Kind } from './kinds.ts';
import { type ReplyTarget, replyTags } from './message-events.ts';
import { nonceTag } from './nonce.ts';

// What the relay says about agents. These lines are under its own key, and wake nobody.

export const askOutcomeSchema = z.enum(['answered', 'resolved', 'refused', 'cancelled', 'failed']);

const aboutAsk = z.object({
  agent: z.string(),
  ask_event_id: z.string(),
  /** Null when the ask ended before a run began. */
  run_id: z.string().nullable(),
  /** One sentence for the asker. */
  text: z.string(),
});

/** How a request for an agent's attention ended. There is one for each agent that a message asks. */
export const endingSchema = aboutAsk.extend({ outcome: askOutcomeSchema, answer_event_id: z.string().nullable() });
export type Ending = z.infer<typeof endingSchema>;

const openStateSchema = z.enum(['queued', 'working', 'waiting']);

/** Where an ask stands, open or ended. */
export const askStandingSchema = aboutAsk.extend({
  state: z.enum([...openStateSchema.options, ...askOutcomeSchema.options]),
});
export type AskStanding = z.infer<typeof askStandingSchema>;

export type AgentLine =
  | ({ type: 'ask_status'; state: z.infer<typeof openStateSchema> } & z.infer<typeof aboutAsk>)
  | ({ type: 'ask_ended' } & Ending)
  /** With `run_id` a workflow or a script asks, and else an agent for a tool. */
  | { type: 'approval_request'; agent: string; approval_token: string; run_id?: string; text: string }
  | { type: 'chain'; agent: string; root: string; stop: number; text: string }
  | { type: 'notice'; agent: string; text: string };

/** A line names someone only if it leaves them something to do. */
export function draftAgentLine(
  channelId: string,
  line: AgentLine,
  replyTo?: ReplyTarget,
  needs: string | string[] = [],
): Draft {
  const answerId = line.type === 'ask_ended' ? line.answer_event_id : null;
  return {
    kind: Kind.systemLine,
    tags: [
      ['h', channelId],
      ...(replyTo ? replyTags(replyTo) : []),
      ...(answerId ? [['q', answerId]] : []),
      ...[needs].flat().map((pubkey) => ['p', pubkey]),
      ...(line.type === 'approval_request' && line.run_id ? [['d', sha256Hex(line.approval_token)]] : []),
      nonceTag(),
    ],
    content: JSON.stringify(line),
  };
}

/** Only the relay can write a system line, so its content is trusted. */
export function agentLineOf({ kind, content }: Pick<NostrEvent, 'kind' | 'content'>): AgentLine | undefined {
  if (kind !== Kind.systemLine) return undefined;
  const line = JSON.parse(content) as AgentLine;
  return 'agent' in line ? line : undefined;
}

export function endingOf(event: NostrEvent): Ending | undefined {
  const line = agentLineOf(event);
  if (line?.type !== 'ask_ended') return undefined;
  const { type: _type, ...ending } = line;
  return ending;
}

export function standingOf(line: AgentLine | undefined): AskStanding | undefined {
  if (line?.type !== 'ask_status' && line?.type !== 'ask_ended') return undefined;
  const { agent, ask_event_id, run_id, text } = line;
  return { agent, ask_event_id, run_id, state: line.type === 'ask_status' ? line.state : line.outcome, text };
}
