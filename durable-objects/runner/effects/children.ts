import { checkChild, childsCause } from '../../../core/causes.ts';
import type { Launch, ScriptEnding } from '../../../core/scripts/launch.ts';
import { type AgentChild, type ScriptChild, UNHEARD_OUTPUT } from '../../../core/scripts/requests.ts';
import { checkSource, checkValueSize } from '../../../core/scripts/source.ts';
import { forgetEffects } from '../../../platform/d1/effects.ts';
import { findMeetingPlace } from '../../../platform/meeting-place.ts';
import { launchEffectId, queuedRunners } from '../../../platform/runners.ts';
import { findChannel } from '../../../platform/workflows/definitions.ts';
import { derivedUuid } from '../../../protocol/keys.ts';
import { LIMITS } from '../../../protocol/limits.ts';
import { draftMessage } from '../../../protocol/message-events.ts';
import { checkSchema, fitResult } from '../../../protocol/output-schema.ts';
import { isRefusal, type Outcome, type Refusal, refuse } from '../../../protocol/refusal.ts';
import type { Parts } from '../parts.ts';
import { type Asking, askingOf, awaitAnswer, messageIdOf, postAsk, runIdOf } from './asking.ts';
import { findNamed } from './chat.ts';
import { awaiting, type Result } from './effect.ts';
import { signPosting } from './writes.ts';

export interface Launching {
  awaits: 'script';
  runId: string;
  until: number;
}

function checkTerms(
  { run }: Parts,
  { output, await: isAwaited }: AgentChild | ScriptChild,
  siblings: number,
): Refusal | undefined {
  if (output && !isAwaited) return UNHEARD_OUTPUT;
  return checkChild(run.ask.cause, siblings) ?? (output && checkSchema(output));
}

/** In the script's channel if the agent can write there, and else in a DM, as a task is. */
async function briefing(parts: Parts, child: AgentChild): Promise<Outcome<Asking>> {
  const { objects, run } = parts;
  const { brief, output, channel } = child;
  const agent = await findNamed(parts, child.agent ?? run.ask.agent.pubkey);
  if (isRefusal(agent)) return agent;
  if (!agent.owner) return refuse('invalid_input', `@${agent.name} is no agent`, 'Name one in agent');
  const wanted = channel ? await findChannel(parts, run.ask.agent.pubkey, channel) : run.channelId;
  if (isRefusal(wanted)) return wanted;
  const { channelId, opening } = await findMeetingPlace(
    objects,
    run.ask.agent,
    { ...agent, owner: agent.owner },
    wanted,
    undefined,
  );
  const form = output ? `\n\nAnswer with nothing but JSON that fits this schema:\n${JSON.stringify(output)}` : '';
  const draft = draftMessage({ channelId, content: brief + form, mentions: [agent.pubkey] });
  return askingOf(signPosting(parts, channelId, opening ? [opening, draft] : [draft]), agent, child);
}

/** In the brief's thread, so that the same session takes it. */
async function correction(parts: Parts, first: Asking, { message }: Refusal): Promise<Outcome<Asking>> {
  const { channelId, agent, until, terms } = first;
  const replyTo = await parts.objects.channel(channelId, (channel) =>
    channel.replyTarget(parts.run.ask.agent.pubkey, messageIdOf(first)),
  );
  if (isRefusal(replyTo)) return replyTo;
  const content = `That was refused: ${message}. Answer again, with nothing but the corrected JSON.`;
  const draft = draftMessage({ channelId, content, mentions: [agent.pubkey], replyTo });
  return askingOf(signPosting(parts, channelId, [draft]), agent, { timeoutMs: until - Date.now(), ...terms });
}

export async function delegateToAgent(parts: Parts, key: string, child: AgentChild, siblings: number): Promise<Result> {
  const { journal } = parts;
  const first = await journal.prepare(key, () => checkTerms(parts, child, siblings) ?? briefing(parts, child));
  if (isRefusal(first)) return first;
  if (!child.await) return (await postAsk(parts, key, first)) ?? { output: { run_id: runIdOf(first) } };
  let result = await awaitAnswer(parts, key, first);
  for (let retry = 1; 'output' in result; retry++) {
    const { text } = result.output;
    if (!child.output) return { output: { text } };
    const json = fitResult(child.output, text);
    if (!isRefusal(json)) return { output: JSON.parse(json) };
    if (retry > LIMITS.resultRetries) return { ...json, hint: 'Make the brief or the schema plainer' };
    const again = await journal.prepare(`${key}_${retry}`, () => correction(parts, first, json));
    result = isRefusal(again) ? again : await awaitAnswer(parts, `${key}_${retry}`, again);
  }
  return result;
}

export async function withdrawScript({ env }: Parts, { runId }: Launching): Promise<void> {
  // The Queue keeps no order, so the cancellation could overtake the launch.
  await forgetEffects(env, [launchEffectId(runId)]);
  await queuedRunners(env).call(runId, 'cancel', 'the script that began it has stopped waiting');
}

function outputIn({ status, result = 'null', text = '' }: ScriptEnding, { output: schema }: ScriptChild): Result {
  if (status !== 'succeeded')
    return refuse(
      'conflict',
      `the child has ${status === 'failed' ? 'failed' : 'ended'}: ${text.replace(/\.$/, '')}`,
      'See its run',
    );
  const json = schema ? fitResult(schema, result) : result;
  return isRefusal(json) ? { ...json, hint: 'Correct the child' } : { output: JSON.parse(json) };
}

export async function delegateToScript(
  parts: Parts,
  key: string,
  child: ScriptChild,
  siblings: number,
): Promise<Result> {
  const { env, journal, run } = parts;
  const { script: source, title = run.title, timeoutMs = LIMITS.waitSeconds * 1000 } = child;
  const [id, input] = [derivedUuid('child', run.ask.id, key), JSON.stringify(child.input)];
  const launching = await journal.prepare<Launching>(
    key,
    () =>
      checkTerms(parts, child, siblings) ??
      checkValueSize(input, "the child's input") ??
      checkSource(source) ?? { awaits: 'script', runId: id, until: Date.now() + timeoutMs },
  );
  if (isRefusal(launching)) return launching;
  const launch: Launch = {
    id,
    title,
    source,
    input,
    author: run.ask.agent.pubkey,
    channelId: run.channelId,
    cause: childsCause(run.ask.cause),
    grant: run.script?.grant as Launch['grant'],
    pausesAt: run.script?.pausesAt,
    parentId: run.ask.id,
    awaitedBy: child.await ? awaiting(parts, key) : undefined,
  };
  await journal.begin(key, () => queuedRunners(env).call(id, 'launch', launch));
  if (!child.await) return { output: { run_id: id } };
  const ending = journal.entry(key).signal as ScriptEnding | undefined;
  if (ending) return outputIn(ending, child);
  if (launching.until > Date.now())
    return { waitsUntil: launching.until, text: `It waits for its script ${JSON.stringify(title)}.` };
  await withdrawScript(parts, launching);
  return { status: 'expired', error: 'the child did not finish in time' };
}
