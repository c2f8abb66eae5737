import { askId } from '../../../core/asks.ts';
import { childsCause } from '../../../core/causes.ts';
import { render } from '../../../core/workflows/templates.ts';
import type { Ending } from '../../../protocol/agent-lines.ts';
import type { ChildTerms } from '../../../protocol/harness.ts';
import type { Identity } from '../../../protocol/identity.ts';
import { LIMITS } from '../../../protocol/limits.ts';
import { isRefusal, type Outcome, type Refusal, refuse } from '../../../protocol/refusal.ts';
import { kindOf, type Parts } from '../parts.ts';
import { draftFor, findNamed } from './chat.ts';
import { type Action, awaiting, type Result } from './effect.ts';
import { type Posting, post, signPosting } from './writes.ts';

/** A mention whose ending comes back as its effect's signal. */
export interface Asking extends Posting {
  awaits: 'answer';
  agent: Pick<Identity, 'pubkey' | 'name'>;
  until: number;
  terms: ChildTerms;
}

export type Answer = Record<'text' | 'event_id', string>;

export function askingOf(
  posting: Outcome<Posting>,
  { pubkey, name }: Asking['agent'],
  { timeoutMs = LIMITS.defaultDeadlineHours * 3_600_000, title, tools, output }: ChildTerms & { timeoutMs?: number },
): Outcome<Asking> {
  return isRefusal(posting)
    ? posting
    : {
        ...posting,
        awaits: 'answer',
        agent: { pubkey, name },
        until: Date.now() + timeoutMs,
        terms: { title, tools, output },
      };
}

export const messageIdOf = ({ events }: Asking): string => events.at(-1)?.id ?? '';

export const runIdOf = (asking: Asking): string => askId(messageIdOf(asking), asking.agent.pubkey);

async function answerIn(
  { objects, run }: Parts,
  { channelId }: Asking,
  { outcome, answer_event_id, text }: Ending,
): Promise<Result<Answer>> {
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
export function withdrawAsk({ objects, run }: Parts, asking: Asking): Promise<void> {
  const reason = `the ${kindOf(run)} that asked has stopped waiting`;
  return objects.agent(asking.agent.pubkey, (agent) => agent.cancel(runIdOf(asking), reason));
}

export function postAsk(parts: Parts, key: string, asking: Asking): Promise<Refusal | undefined> {
  const { script, ask } = parts.run;
  const awaitedBy = { ...awaiting(parts, key), ...asking.terms, isChild: script !== undefined };
  return post(parts, asking, { cause: script ? childsCause(ask.cause) : ask.cause, awaitedBy });
}

export async function awaitAnswer(parts: Parts, key: string, asking: Asking): Promise<Result<Answer>> {
  const { journal } = parts;
  const { agent, until } = asking;
  const ending = journal.entry(key).signal as Ending | undefined;
  if (ending) return answerIn(parts, asking, ending);
  if (until > Date.now())
    return (
      (await journal.begin(key, () => postAsk(parts, key, asking))) ?? {
        waitsUntil: until,
        text: `It waits for an answer from ${agent.name}.`,
      }
    );
  await withdrawAsk(parts, asking);
  return { status: 'expired', error: `${agent.name} did not answer in time` };
}

export const askAgent: Action<'ask_agent'> = async (parts, step, scope) => {
  const { run, journal } = parts;
  const asking = await journal.prepare(step.id, async () => {
    const agent = await findNamed(parts, step.agent);
    if (isRefusal(agent)) return agent;
    const placed = await draftFor(parts, step, render(step.prompt, scope), [agent.pubkey]);
    const posting = isRefusal(placed) ? placed : signPosting(parts, placed.channelId, [placed.draft]);
    const title = kindOf(run) === 'trigger' ? run.title : undefined;
    return askingOf(posting, agent, { timeoutMs: step.timeout_secs && step.timeout_secs * 1000, title });
  });
  return isRefusal(asking) ? asking : awaitAnswer(parts, step.id, asking);
};
