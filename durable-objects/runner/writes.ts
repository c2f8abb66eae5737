import { checkKind } from '../../core/rulebook.ts';
import { findIdentities } from '../../platform/d1/identities.ts';
import { deliverInline } from '../../platform/deliver.ts';
import type { Submission } from '../../platform/object-apis.ts';
import { settingsOf } from '../../platform/settings.ts';
import { checkSize, type Draft, type NostrEvent, sign } from '../../protocol/event.ts';
import type { Identity } from '../../protocol/identity.ts';
import { isRefusal, type Outcome, type Refusal, refuse } from '../../protocol/refusal.ts';
import { onBehalfOf } from '../../protocol/relay-events.ts';
import type { Parts } from './parts.ts';

/** Events for one channel. The last is the one that the step is about. */
export interface Posting {
  channelId: string;
  events: NostrEvent[];
}

/** As things stand now. */
export async function findAuthor({ env, run }: Parts): Promise<Outcome<Identity>> {
  const { pubkey } = run.ask.agent;
  const author = (await findIdentities(env, [pubkey])).get(pubkey);
  return author && !author.disabled
    ? author
    : refuse('forbidden', 'its author has been removed', 'Save it under another');
}

export function signPosting({ env, run }: Parts, channelId: string, drafts: Draft[]): Outcome<Posting> {
  const marked = (draft: Draft): Draft =>
    onBehalfOf({ ...draft, tags: [...draft.tags, ['buzz:workflow', run.firing.workflowId]] }, run.ask.agent.pubkey);
  return (
    drafts.map(checkSize).find(Boolean) ?? {
      channelId,
      events: drafts.map((draft) => sign(marked(draft), settingsOf(env).relayKey)),
    }
  );
}

/** Publishes under the author's access as it is at this moment. With `stepId`, the agent that is asked reports to that step. */
export async function post(
  parts: Parts,
  { channelId, events }: Posting,
  stepId?: string,
): Promise<Refusal | undefined> {
  const { env, objects, run } = parts;
  const author = await findAuthor(parts);
  if (isRefusal(author)) return author;
  const unpermitted = events.map(({ kind }) => checkKind(kind, author)).find(Boolean);
  if (unpermitted) return unpermitted;
  const automation = {
    cause: run.ask.cause,
    awaitedBy: stepId === undefined ? undefined : { runId: run.ask.id, stepId },
  };
  const writer = { pubkey: author.pubkey, type: author.type };
  const submissions = events.map((event): Submission => ({ event, log: channelId, writer, automation }));
  const { receipts, wakes } = await objects.channel(channelId, (channel) => channel.publish(submissions));
  await deliverInline(env, objects, wakes);
  // A conflict means that it holds already: the reaction is there, or an earlier attempt's event has since been deleted.
  return receipts.filter(isRefusal).find(({ refused }) => refused !== 'conflict');
}
