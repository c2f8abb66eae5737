import { checkKind } from '../../../core/rulebook.ts';
import { authenticateKey } from '../../../platform/authenticate.ts';
import { deliverInline } from '../../../platform/deliver.ts';
import type { Submission } from '../../../platform/object-apis.ts';
import { settingsOf } from '../../../platform/settings.ts';
import { checkSize, type Draft, type NostrEvent, sign } from '../../../protocol/event.ts';
import type { Identity } from '../../../protocol/identity.ts';
import { isRefusal, type Outcome, type Refusal, refuse } from '../../../protocol/refusal.ts';
import { onBehalfOf, SCRIPT_TAG, WORKFLOW_TAG } from '../../../protocol/relay-events.ts';
import type { Parts } from '../parts.ts';

/** Events for one channel. The last is the one that the step is about. */
export interface Posting {
  channelId: string;
  events: NostrEvent[];
}

/** As things stand now. A script has no scope that the credential which submitted it lacked. */
export async function findAuthor({ env, run }: Parts): Promise<Outcome<Identity>> {
  const caller = await authenticateKey(env, run.ask.agent.pubkey, false);
  if (isRefusal(caller)) return refuse('forbidden', 'its author has been removed', 'Save it under another');
  const { identity } = caller;
  return { ...identity, scopes: identity.scopes.filter((scope) => run.script?.grant.scopes.includes(scope) ?? true) };
}

/** Readers can tell it from what its author writes by hand. */
export function signInRun({ env, run }: Parts, draft: Draft): NostrEvent {
  const mark = run.workflow ? [WORKFLOW_TAG, run.workflow.id] : [SCRIPT_TAG, run.ask.id];
  return sign(onBehalfOf({ ...draft, tags: [...draft.tags, mark] }, run.ask.agent.pubkey), settingsOf(env).relayKey);
}

export function signPosting(parts: Parts, channelId: string, drafts: Draft[]): Outcome<Posting> {
  return (
    drafts.map(checkSize).find(Boolean) ?? {
      channelId,
      events: drafts.map((draft) => signInRun(parts, draft)),
    }
  );
}

/** Publishes under the author's access as it is at this moment. */
export async function post(
  parts: Parts,
  { channelId, events }: Posting,
  automation: Submission['automation'] = { cause: parts.run.ask.cause },
): Promise<Refusal | undefined> {
  const { env, objects } = parts;
  const author = await findAuthor(parts);
  if (isRefusal(author)) return author;
  const unpermitted = events.map(({ kind }) => checkKind(kind, author)).find(Boolean);
  if (unpermitted) return unpermitted;
  const writer = { pubkey: author.pubkey, type: author.type };
  const submissions = events.map((event): Submission => ({ event, log: channelId, writer, automation }));
  const { receipts, wakes } = await objects.channel(channelId, (channel) => channel.publish(submissions));
  await deliverInline(env, objects, wakes);
  // A conflict means that it holds already: the reaction is there, or an earlier attempt's event has since been deleted.
  return receipts.filter(isRefusal).find(({ refused }) => refused !== 'conflict');
}
