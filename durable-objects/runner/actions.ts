import type { Step, StepOf } from '../../core/workflows/definition.ts';
import { secondsIn } from '../../core/workflows/schedule.ts';
import type { Scope } from '../../core/workflows/scope.ts';
import { isRefusal, type Outcome } from '../../protocol/refusal.ts';
import type { StepOutput, TraceEntry } from '../../protocol/workflows.ts';
import { requestApproval } from './approvals.ts';
import { askAgent } from './asking.ts';
import { addReaction, sendDm, sendMessage, setTopic } from './chat.ts';
import type { Parts } from './parts.ts';
import { callWebhook } from './webhook.ts';

/** What comes of one go at a step. A refusal fails it. */
export type Result =
  | { output: StepOutput }
  | { waitsUntil: number; text: string }
  | { status: Extract<TraceEntry['status'], 'denied' | 'expired'>; error: string };

/** Each is safe to call again until it has given an output. */
export type Action<Name extends Step['action']> = (
  parts: Parts,
  step: StepOf<Name>,
  scope: Scope,
) => Promise<Outcome<Result>>;

const delay: Action<'delay'> = async ({ journal }, { id, duration }) => {
  const seconds = secondsIn(duration);
  const until = await journal.prepare(id, () => Date.now() + seconds * 1000);
  if (isRefusal(until)) return until;
  return until > Date.now()
    ? { waitsUntil: until, text: `It waits for ${duration}.` }
    : { output: { slept_secs: seconds } };
};

export const ACTIONS: { [Name in Step['action']]: Action<Name> } = {
  send_message: sendMessage,
  send_dm: sendDm,
  add_reaction: addReaction,
  set_channel_topic: setTopic,
  call_webhook: callWebhook,
  delay,
  request_approval: requestApproval,
  ask_agent: askAgent,
};
