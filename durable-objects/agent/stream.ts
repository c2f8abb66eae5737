import { lastAsk } from '../../core/runs.ts';
import { checkRate } from '../../platform/rate-limit.ts';
import { settingsOf } from '../../platform/settings.ts';
import { sign } from '../../protocol/event.ts';
import type { Lease } from '../../protocol/harness.ts';
import { onBehalfOf } from '../../protocol/relay-events.ts';
import { draftActivity, type Step } from '../../protocol/steps.ts';
import type { Parts } from './parts.ts';

/** Shows a turn's steps to those who are watching. Nothing is stored, and what is lost is in the transcript. */
export async function stream({ pubkey, env, objects, inbox }: Parts, lease: Lease, steps: Step[]): Promise<void> {
  const run = inbox.heldUnder(lease);
  if (!run || checkRate(env, pubkey, 'signals')) return;
  const { channelId, threadId, agent } = lastAsk(run);
  const drafts = draftActivity(channelId, threadId, agent.owner, {
    run_id: run.id,
    agent: pubkey,
    attempt: lease.number,
    steps,
  });
  const events = drafts.map((draft) => sign(onBehalfOf(draft, pubkey), settingsOf(env).relayKey));
  await objects.channel(channelId, (channel) => channel.stream(pubkey, events));
}
