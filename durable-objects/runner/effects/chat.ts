import type { StepOf } from '../../../core/workflows/definition.ts';
import type { Scope } from '../../../core/workflows/scope.ts';
import { literalOf, render } from '../../../core/workflows/templates.ts';
import { unknownIdentity } from '../../../operations/names.ts';
import { findIdentities, type StoredIdentity } from '../../../platform/d1/identities.ts';
import { draftChanges, draftDm } from '../../../protocol/channel-events.ts';
import type { Draft } from '../../../protocol/event.ts';
import { mentionedHandles } from '../../../protocol/identity.ts';
import { dmId } from '../../../protocol/keys.ts';
import { Kind } from '../../../protocol/kinds.ts';
import { draftAbout, draftMessage } from '../../../protocol/message-events.ts';
import { isRefusal, type Outcome, refuse } from '../../../protocol/refusal.ts';
import type { StepOutput } from '../../../protocol/workflows.ts';
import type { Parts } from '../parts.ts';
import type { Action, Result } from './effect.ts';
import { type Posting, post, signPosting } from './writes.ts';

const NO_MESSAGE = refuse('invalid_input', 'no message triggered this run', 'Let a message or a reaction trigger it');
const NO_TEXT = refuse('invalid_input', 'its text came out empty', 'Give the step an if');

export async function findNamed({ env }: Parts, reference: string): Promise<Outcome<StoredIdentity>> {
  const found = (await findIdentities(env, [reference])).get(reference);
  return found && !found.disabled ? found : unknownIdentity(reference);
}

/** Only the author's own text mentions anyone. A value that holds an @name is just text. */
export async function mentionsIn({ env }: Parts, template: string): Promise<string[]> {
  const found = await findIdentities(env, mentionedHandles(literalOf(template, '@@')));
  return [...found.values()].map(({ pubkey }) => pubkey);
}

/** Where a step's message goes. A run that was triggered by hand has no thread to reply in. */
export async function draftFor(
  { run, objects }: Parts,
  step: StepOf<'send_message' | 'ask_agent'>,
  content: string,
  mentions: string[],
): Promise<Outcome<{ channelId: string; draft: Draft }>> {
  if (!/\S/.test(content)) return NO_TEXT;
  const message = step.in_thread ? run.message : undefined;
  const channelId = message?.channelId ?? step.channel_id ?? run.channelId;
  const replyTo =
    message &&
    (await objects.channel(channelId, (channel) => channel.replyTarget(run.ask.agent.pubkey, message.eventId)));
  return isRefusal(replyTo) ? replyTo : { channelId, draft: draftMessage({ channelId, content, mentions, replyTo }) };
}

async function postOnce(
  parts: Parts,
  stepId: string,
  make: () => Outcome<Posting> | Promise<Outcome<Posting>>,
  outputOf: (eventId: string, channelId: string) => StepOutput,
): Promise<Result<StepOutput>> {
  const posting = await parts.journal.prepare(stepId, make);
  if (isRefusal(posting)) return posting;
  return (await post(parts, posting)) ?? { output: outputOf(posting.events.at(-1)?.id ?? '', posting.channelId) };
}

export const sendMessage: Action<'send_message'> = (parts, step, scope) => {
  const make = async (): Promise<Outcome<Posting>> => {
    const placed = await draftFor(parts, step, render(step.text, scope), await mentionsIn(parts, step.text));
    return isRefusal(placed) ? placed : signPosting(parts, placed.channelId, [placed.draft]);
  };
  return postOnce(parts, step.id, make, (event_id) => ({ sent: true, event_id }));
};

async function dmPosting(parts: Parts, step: StepOf<'send_dm'>, scope: Scope): Promise<Outcome<Posting>> {
  const content = render(step.text, scope);
  const to = /\S/.test(content) ? await findNamed(parts, render(step.to, scope).trim()) : NO_TEXT;
  if (isRefusal(to)) return to;
  const channelId = dmId([...new Set([parts.run.ask.agent.pubkey, to.pubkey])]);
  return signPosting(parts, channelId, [
    draftDm([to.pubkey]),
    draftMessage({ channelId, content, mentions: [to.pubkey] }),
  ]);
}

export const sendDm: Action<'send_dm'> = (parts, step, scope) =>
  postOnce(
    parts,
    step.id,
    () => dmPosting(parts, step, scope),
    (event_id, channel_id) => ({ sent: true, event_id, channel_id }),
  );

export const addReaction: Action<'add_reaction'> = (parts, step, scope) => {
  const { message } = parts.run;
  const make = (): Outcome<Posting> =>
    message
      ? signPosting(parts, message.channelId, [
          draftAbout(Kind.reaction, message.channelId, message.eventId, render(step.emoji, scope)),
        ])
      : NO_MESSAGE;
  return postOnce(parts, step.id, make, () => ({ added: true }));
};

export const setTopic: Action<'set_channel_topic'> = (parts, { id, topic, channel_id = parts.run.channelId }, scope) =>
  postOnce(
    parts,
    id,
    () => signPosting(parts, channel_id, [draftChanges(channel_id, { topic: render(topic, scope) })]),
    () => ({ updated: true }),
  );
