import type { SproutClient } from '../client/client.ts';
import { untilDecided } from '../client/patience.ts';
import type { TurnReport } from '../protocol/harness.ts';
import { LIMITS } from '../protocol/limits.ts';
import { isPassing, isRefusal } from '../protocol/refusal.ts';
import type { Surroundings } from './conversation.ts';
import { log } from './log.ts';
import { replyTo } from './posts.ts';
import type { Turn, TurnEnd } from './turn.ts';

// JSON can spend six bytes on a character, and the report has to fit in a request.
const KEPT_TEXT_LENGTH = Math.floor(LIMITS.requestBytes / 8);

// A finished turn is dear, so its result is offered until the relay takes it, refuses it for good, or voids the lease.

async function report(
  client: SproutClient,
  { offer: { lease }, steered }: Turn,
  given: TurnReport,
  giveUp: AbortSignal,
): Promise<void> {
  const input = { ...given, text: given.text?.slice(0, KEPT_TEXT_LENGTH) };
  const outcome = await untilDecided(
    () => client.call('report_turn', input, { binding: { lease, steered }, patienceMs: 0 }),
    giveUp,
  );
  if (isRefusal(outcome)) log.warn(`the relay did not take the end of run ${lease.run_id}: ${outcome.refused}`);
}

/** Ends a run at the relay: with its answer if there is one to post, and otherwise with a report. Gives the answer's id. */
export async function handIn(
  { client, self: { pubkey: self } }: Surroundings,
  turn: Turn,
  { answer, usage: _usage, ...end }: TurnEnd,
  giveUp: AbortSignal,
): Promise<string | undefined> {
  const { offer, requests, steered } = turn;
  const { lease } = offer;
  // An earlier attempt may have said this very thing by tool.
  const isPosted = offer.context.some(
    ({ pubkey, content, parent_event_id }) =>
      pubkey === self && content === answer && parent_event_id === turn.lastRequest.replyTo.eventId,
  );
  if (answer === undefined || (offer.isRetry && isPosted)) return void (await report(client, turn, end, giveUp));
  const reply = {
    ...replyTo(offer, turn.lastRequest),
    content: answer,
    // Mentioning an agent would ask it for an answer in turn.
    mentions: [...new Set(requests.flatMap(({ asker }) => (asker.type === 'person' ? asker.pubkey : [])))],
    idempotency_key: `answer:${lease.run_id}`,
  };
  const binding = { lease, steered, answers: true };
  const receipt = await untilDecided(() => client.call('send_reply', reply, { binding, patienceMs: 0 }), giveUp);
  if (!isRefusal(receipt)) return receipt.event_id;
  if (receipt.refused === 'not_found') {
    // The relay then ends the deleted ask, and offers any others again.
    await report(client, turn, { result: 'interrupted', reason: 'the message that it answered is gone' }, giveUp);
  } else if (!['lease_lost', 'not_posted'].includes(receipt.refused) && !isPassing(receipt)) {
    await report(
      client,
      turn,
      { ...end, result: 'failed', reason: `its answer was refused: ${receipt.message}` },
      giveUp,
    );
  }
  return undefined;
}
