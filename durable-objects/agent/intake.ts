import { type Ask, end } from '../../core/asks.ts';
import { admits, REASONS } from '../../core/gate.ts';
import {
  conversationOfAsk,
  type Hold,
  hasRoomFor,
  type Item,
  lastAsk,
  leaseOf,
  newRun,
  outermost,
  type Run,
} from '../../core/runs.ts';
import type { Delivery } from '../../platform/object-apis.ts';
import { isRefusal } from '../../protocol/refusal.ts';
import { obey } from './commands.ts';
import { type Harness, tell } from './harnesses.ts';
import { DISABLED_KEY, type Parts } from './parts.ts';

/** The harness that is working on a run, if its agent can take a message in the middle of a turn. */
function steererOf({ harnesses }: Parts, run: Run | undefined): Harness | undefined {
  const harness = harnesses.find(run?.hold?.instance);
  return harness?.steers ? harness : undefined;
}

async function steer(parts: Parts, run: Run, ask: Ask, number?: number): Promise<void> {
  const message = await parts.objects.channel(ask.channelId, (channel) => channel.message(parts.pubkey, ask.eventId));
  // A steer that is not sent is not taken, and so gets a run of its own.
  if (!isRefusal(message))
    tell(steererOf(parts, run)?.socket, { type: 'steer', lease: leaseOf(run), message, asker: ask.asker, number });
}

/** Puts an ask into the turn that is running in its conversation, else into a run that waits, else into a new one. */
async function place(parts: Parts, item: Item): Promise<void> {
  const { inbox } = parts;
  const { ask } = item;
  const beside = inbox.latestBeside(ask);
  if (beside && steererOf(parts, beside) && hasRoomFor(beside, ask)) {
    const hold = beside.hold as Hold;
    const number = hold.steers + 1;
    inbox.save({ ...beside, items: [...beside.items, { ...item, steer: number }], hold: { ...hold, steers: number } });
    inbox.noteArrival(ask.id, beside.id);
    return steer(parts, beside, ask, number);
  }
  const joined = inbox.joinableBy(ask);
  const run = joined ? { ...joined, items: newRun([...joined.items, item]).items } : newRun([item]);
  inbox.save(run);
  inbox.noteArrival(ask.id, run.id);
}

function reasonAgainst({ kv, harnesses }: Parts, { ask, verdict, command }: Delivery): string | undefined {
  if (kv.get(DISABLED_KEY)) return REASONS.disabled;
  if (command && ask.asker.pubkey !== ask.agent.owner) return REASONS.notACommander;
  if ('reason' in verdict) return verdict.reason;
  return admits(harnesses.worker?.gate ?? 'members', verdict.clearance) ? undefined : REASONS.narrowed;
}

export async function takeIn(parts: Parts, delivery: Delivery): Promise<void> {
  const { inbox, mailbag } = parts;
  const { ask, verdict, command, overhears } = delivery;
  // An edit can turn a message that was only overheard into an ask.
  const arrival = overhears ? `overheard:${ask.id}` : ask.id;
  if (inbox.arrivalOf(arrival)) return;
  const reason = reasonAgainst(parts, delivery);
  if (reason !== undefined || 'reason' in verdict) {
    if (overhears) return;
    inbox.noteArrival(arrival, null);
    mailbag.add(ask.channelId, { ended: [end(ask, null, 'refused', reason)] });
  } else if (command) {
    const { isNews, text } = await obey(parts, ask, command);
    inbox.noteArrival(arrival, null);
    const { ending } = end(ask, null, 'resolved');
    if (isNews || !overhears) mailbag.add(ask.channelId, { ended: [{ ask, ending: { ...ending, text } }] });
  } else if (overhears) {
    // It asks for nothing, so it needs no ending. An agent that cannot take it now sees it with its next turn.
    const running = inbox.inPhase('held').find((run) => conversationOfAsk(lastAsk(run)) === conversationOfAsk(ask));
    if (!running || !steererOf(parts, running)) return;
    inbox.noteArrival(arrival, null);
    inbox.touch({
      ...running,
      overheard: outermost(running.overheard, { cause: ask.cause, clearance: verdict.clearance }),
    });
    await steer(parts, running, ask);
  } else {
    await place(parts, { ask, clearance: verdict.clearance });
  }
}
