import { type Ask, end } from '../../core/asks.ts';
import { REASONS, reasonToRefuse } from '../../core/gate.ts';
import { isTask, type Mail } from '../../core/mail.ts';
import { ruleOf } from '../../core/mail-kinds.ts';
import { conversationOfAsk, lastAsk, outermost, type Voice } from '../../core/runs.ts';
import type { Delivery } from '../../platform/object-apis.ts';
import { stopAwaiting } from './awaits.ts';
import { obey } from './commands.ts';
import { DISABLED_KEY, type Parts } from './parts.ts';
import { place, steer, steererOf } from './placement.ts';

function reasonAgainst({ kv, harnesses }: Parts, { ask, verdict, command }: Delivery): string | undefined {
  if (kv.get(DISABLED_KEY)) return REASONS.disabled;
  if (command && ask.asker.pubkey !== ask.agent.owner) return REASONS.notACommander;
  return reasonToRefuse(verdict, harnesses.worker?.gate);
}

const isNote = ({ mail }: Ask): boolean => ruleOf(mail?.kind)?.bound === null;

function turnAway({ ledger, mailbag }: Parts, ask: Ask, reason: string): void {
  ledger.note(ask.id, ask.mail && !isTask(ask) ? { ask, isUnread: true, isTrusted: false } : {});
  if (!isNote(ask)) mailbag.add(ask.channelId, { ended: [end(ask, null, 'refused', reason)] });
}

/** It asks for nothing, so it needs no ending. An agent that cannot take it now sees it with its next turn. */
async function overhear(parts: Parts, ask: Ask, voice: Voice, arrival: string): Promise<void> {
  const { inbox, ledger } = parts;
  const running = inbox.inPhase('held').find((run) => conversationOfAsk(lastAsk(run)) === conversationOfAsk(ask));
  if (!running || !steererOf(parts, running)) return;
  ledger.note(arrival);
  inbox.touch({ ...running, overheard: outermost(running.overheard, voice) });
  await steer(parts, running, ask);
}

/** What an agent has asked for passes its gate. */
async function takeReturned(parts: Parts, { ask, wakes }: Delivery): Promise<void> {
  const { ledger, kv } = parts;
  const { id, origin } = ask.mail as Mail;
  const wasAwaited = stopAwaiting(parts, id, origin?.runId);
  if (ledger.find(ask.id) || kv.get(DISABLED_KEY)) return;
  if (wasAwaited || !wakes) await place(parts, { ask, clearance: origin?.clearance ?? 'owner' });
  else ledger.note(ask.id, wakes === 'ifAwaited' ? { ask, isUnread: true } : {});
}

export async function takeIn(parts: Parts, delivery: Delivery): Promise<void> {
  const { ledger, mailbag } = parts;
  const { ask, verdict, command, overhears } = delivery;
  if (ask.returned) return takeReturned(parts, delivery);
  // An edit can turn a message that was only overheard into an ask.
  const arrival = overhears ? `overheard:${ask.id}` : ask.id;
  if (ledger.find(arrival)) return;
  const reason = reasonAgainst(parts, delivery);
  if (reason !== undefined || 'reason' in verdict) {
    if (!overhears) turnAway(parts, ask, reason as string);
  } else if (command) {
    const { isNews, text } = await obey(parts, ask, command);
    ledger.note(arrival);
    const { ending } = end(ask, null, 'resolved');
    if (isNews || !overhears) mailbag.add(ask.channelId, { ended: [{ ask, ending: { ...ending, text } }] });
  } else if (overhears) {
    await overhear(parts, ask, { cause: ask.cause, clearance: verdict.clearance }, arrival);
  } else if (isNote(ask)) {
    ledger.note(ask.id, { ask, isUnread: true });
  } else {
    await place(parts, { ask, clearance: verdict.clearance });
  }
}
