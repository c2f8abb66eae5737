import type { StopReason } from '@agentclientprotocol/sdk';
import type { TurnClient } from '../../operations/catalogue.ts';
import type { Offer, Request, TurnReport } from '../../protocol/harness.ts';
import { LIMITS } from '../../protocol/limits.ts';
import { untilDecided } from '../../protocol/patience.ts';
import { isPassing, isRefusal, type Outcome, type Refusal } from '../../protocol/refusal.ts';
import { replyTo } from './posts.ts';

// JSON can spend six bytes on a character, and the report has to fit in a request.
const KEPT_TEXT_LENGTH = Math.floor(LIMITS.requestBytes / 8);

export interface Ending extends TurnReport {
  /** Text that is still to be posted as the answer. */
  answer?: string;
}

/** A turn that is over. */
export interface Taken {
  offer: Offer;
  /** Those of the offer, and then the steers that the turn has taken. */
  requests: Request[];
}

export function endingOf(stopReason: StopReason, answer: string | undefined): Ending {
  if (stopReason === 'cancelled') return { result: 'cancelled', reason: 'the agent stopped its turn' };
  if (stopReason === 'refusal') return { result: 'refused', reason: 'its model declined the request' };
  if (stopReason === 'end_turn') return { result: 'finished', answer };
  // A turn that was cut short has something to show only if it was in the middle of saying it.
  if (answer && stopReason === 'max_tokens')
    return { result: 'finished', answer: `${answer}\n\n(Cut off at the model's length limit.)` };
  return { result: 'failed', reason: `it reached a limit before it had an answer (${stopReason})` };
}

// A finished turn is dear, so its result is offered until the relay takes it, refuses it for good, or voids the lease.

async function report(
  client: TurnClient,
  { offer, requests }: Taken,
  given: TurnReport,
  giveUp: AbortSignal,
): Promise<Refusal | undefined> {
  const input = { ...given, text: given.text?.slice(0, KEPT_TEXT_LENGTH) };
  const binding = { lease: offer.lease, steered: requests.length - offer.requests.length };
  const outcome = await untilDecided(() => client.call('report_turn', input, { binding, patienceMs: 0 }), giveUp);
  return isRefusal(outcome) ? outcome : undefined;
}

/** Ends a run at the relay: with its answer if there is one to post, and otherwise with a report. Gives the answer's id. */
export async function handIn(
  client: TurnClient,
  self: string,
  turn: Taken,
  { answer, ...end }: Ending,
  giveUp: AbortSignal,
): Promise<Outcome<string | undefined>> {
  const { offer, requests } = turn;
  const [{ lease }, last] = [offer, requests.at(-1) as Request];
  // An earlier attempt may have said this very thing by tool.
  const isPosted = offer.context.some(
    ({ pubkey, content, parent_event_id }) =>
      pubkey === self && content === answer && parent_event_id === last.replyTo.eventId,
  );
  if (answer === undefined || (offer.isRetry && isPosted)) return report(client, turn, end, giveUp);
  const reply = {
    ...replyTo(offer, last),
    content: answer,
    // Mentioning an agent would ask it for an answer in turn.
    mentions: [...new Set(requests.flatMap(({ asker }) => (asker.type === 'person' ? asker.pubkey : [])))],
    idempotency_key: `answer:${lease.run_id}`,
  };
  const binding = { lease, steered: requests.length - offer.requests.length, answers: true };
  const receipt = await untilDecided(() => client.call('send_reply', reply, { binding, patienceMs: 0 }), giveUp);
  if (!isRefusal(receipt)) return receipt.event_id;
  // The relay then ends the deleted ask, and offers any others again.
  if (receipt.refused === 'not_found')
    return report(client, turn, { result: 'interrupted', reason: 'the message that it answered is gone' }, giveUp);
  if (['lease_lost', 'not_posted'].includes(receipt.refused) || isPassing(receipt)) return undefined;
  return report(
    client,
    turn,
    { ...end, result: 'failed', reason: `its answer was refused: ${receipt.message}` },
    giveUp,
  );
}
