import { askId } from '../../core/asks.ts';
import type { StepOf } from '../../core/workflows/definition.ts';
import type { Scope } from '../../core/workflows/scope.ts';
import { render } from '../../core/workflows/templates.ts';
import type { Ending } from '../../protocol/agent-lines.ts';
import { LIMITS } from '../../protocol/limits.ts';
import { isRefusal, type Outcome, refuse } from '../../protocol/refusal.ts';
import type { Action, Result } from './actions.ts';
import { draftFor, findNamed } from './chat.ts';
import type { Parts } from './parts.ts';
import { type Posting, post, signPosting } from './writes.ts';

interface Asking extends Posting {
  agent: string;
  until: number;
}

async function prepare(parts: Parts, step: StepOf<'ask_agent'>, scope: Scope): Promise<Outcome<Asking>> {
  const agent = await findNamed(parts, step.agent);
  if (isRefusal(agent)) return agent;
  const placed = await draftFor(parts, step, render(step.prompt, scope), [agent.pubkey]);
  const posting = isRefusal(placed) ? placed : signPosting(parts, placed.channelId, [placed.draft]);
  const until = Date.now() + (step.timeout_secs ?? LIMITS.defaultDeadlineHours * 3600) * 1000;
  return isRefusal(posting) ? posting : { ...posting, agent: agent.pubkey, until };
}

async function resultOf(
  { objects, run }: Parts,
  { channelId }: Asking,
  { outcome, answer_event_id, text }: Ending,
): Promise<Outcome<Result>> {
  if (outcome === 'resolved') return { output: { text: '', event_id: '' } };
  if (!answer_event_id) return refuse('conflict', text.replace(/\.$/, ''), 'See its thread');
  const [answer] = await objects.channel(channelId, (channel) =>
    channel.messages(run.ask.agent.pubkey, [answer_event_id]),
  );
  return answer
    ? { output: { text: answer.content, event_id: answer_event_id } }
    : refuse('not_found', 'the answer can no longer be read', 'See its thread');
}

/** Stops the agent's work on a request whose answer nobody waits for any more. */
export async function withdrawAsk({ objects, journal }: Parts, stepId: string, reason: string): Promise<void> {
  const asking = journal.entry(stepId).prepared as Asking | undefined;
  if (asking)
    await objects.agent(asking.agent, (agent) => agent.cancel(askId(asking.events[0]?.id ?? '', asking.agent), reason));
}

/** A mention whose ending comes back as the step's signal. */
export const askAgent: Action<'ask_agent'> = async (parts, step, scope) => {
  const asking = await parts.journal.prepare(step.id, () => prepare(parts, step, scope));
  if (isRefusal(asking)) return asking;
  const ending = parts.journal.entry(step.id).signal as Ending | undefined;
  if (ending) return resultOf(parts, asking, ending);
  if (asking.until > Date.now())
    return (
      (await post(parts, asking, step.id)) ?? {
        waitsUntil: asking.until,
        text: `It waits for an answer from ${step.agent}.`,
      }
    );
  await withdrawAsk(parts, step.id, 'the workflow that asked has stopped waiting');
  return { status: 'expired', error: `${step.agent} did not answer in time` };
};
