import type { SproutClient } from '../client/client.ts';
import { delayAfter, pause } from '../client/patience.ts';
import type { Offer, TurnReport } from '../protocol/harness.ts';
import { LIMITS } from '../protocol/limits.ts';
import { isPassing, isRefusal, type Outcome, type Refusal } from '../protocol/refusal.ts';
import { log } from './log.ts';
import type { TurnEnd } from './turns.ts';

// JSON can spend six bytes on a character, and the report has to fit in a request.
const KEPT_TEXT_LENGTH = Math.floor(LIMITS.requestBytes / 8);

/** A finished turn is dear, so its result is offered until the relay takes it or refuses it for good. */
async function untilDecided(call: () => Promise<Outcome<object>>, signal: AbortSignal): Promise<Refusal | undefined> {
  for (let failures = 1; ; failures++) {
    const outcome = await call();
    if (!isRefusal(outcome)) return undefined;
    if (!isPassing(outcome) || signal.aborted) return outcome;
    await pause(delayAfter(outcome, failures, 5000), signal);
  }
}

function postAnswer(client: SproutClient, { lease, channel, ask, asker }: Offer, content: string, signal: AbortSignal) {
  const reply = {
    channel_id: channel.id,
    parent_event_id: ask.event_id,
    content,
    // Mentioning an agent would ask it for an answer in turn.
    mentions: asker.type === 'person' ? [asker.pubkey] : [],
    idempotency_key: `answer:${lease.run_id}`,
  };
  return untilDecided(() => client.call('send_reply', reply, { binding: { lease, answers: true }, signal }), signal);
}

export async function reportTurn(
  client: SproutClient,
  { lease }: Offer,
  report: TurnReport,
  signal: AbortSignal,
): Promise<void> {
  const input = { ...report, text: report.text?.slice(0, KEPT_TEXT_LENGTH) };
  const refusal = await untilDecided(() => client.call('report_turn', input, { binding: { lease }, signal }), signal);
  if (refusal && !signal.aborted) log.warn(`the relay did not take the end of run ${lease.run_id}: ${refusal.refused}`);
}

/** Ends a run at the relay: with its answer if there is one to post, and otherwise with a report. */
export async function handIn(
  client: SproutClient,
  offer: Offer,
  { answer, ...report }: TurnEnd,
  signal: AbortSignal,
): Promise<void> {
  if (answer === undefined) return reportTurn(client, offer, report, signal);
  const refusal = await postAnswer(client, offer, answer, signal);
  if (!refusal || refusal.refused === 'lease_lost' || signal.aborted) return;
  await reportTurn(
    client,
    offer,
    { ...report, result: 'failed', reason: `its answer was refused: ${refusal.message}` },
    signal,
  );
}
