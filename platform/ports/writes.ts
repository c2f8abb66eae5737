import { allowanceFor, checkKind, verify } from '../../core/rulebook.ts';
import { checkSize, type Draft, type NostrEvent, nowSeconds, sign } from '../../protocol/event.ts';
import { Kind } from '../../protocol/kinds.ts';
import type { Presence } from '../../protocol/profiles.ts';
import { isRefusal, type Outcome, RELAY_FAULT, type Refusal } from '../../protocol/refusal.ts';
import { onBehalfOf } from '../../protocol/relay-events.ts';
import type { Receipt } from '../../protocol/views.ts';
import { addNames } from '../d1/identities.ts';
import { publish } from '../publish.ts';
import { checkRate } from '../rate-limit.ts';
import { routeWithLookups } from '../routing.ts';
import { settingsOf } from '../settings.ts';
import { isWorkflowCommand, obeyWorkflowCommand } from '../workflows/events.ts';
import type { Call } from './call.ts';

/** `endsItem` names the inbox item that the event is the reply to. */
export async function submit(call: Call, event: NostrEvent, endsItem?: string): Promise<Outcome<Receipt>> {
  const { env, objects, binding, runsCause } = call;
  const { identity } = call.caller;
  const { pubkey, type } = identity;
  // A run has one answer, which must not wait behind whatever else its agent wrote.
  const limited = binding?.answers ? undefined : checkRate(env, pubkey, allowanceFor(event.kind));
  if (isWorkflowCommand(event)) return limited ?? obeyWorkflowCommand(call, event);
  const routed = limited ?? (await routeWithLookups(call, event, identity));
  if (isRefusal(routed)) return routed;
  const automation = runsCause && { cause: runsCause };
  const { receipts, wakes } = await publish(objects, [
    { ...routed, writer: { pubkey, type }, binding, endsItem, automation },
  ]);
  // Like other mail, a reply is in its recipient's inbox when the call returns.
  if (endsItem) await call.dispatch(wakes);
  else if (wakes.length > 0) call.waitUntil(call.dispatch(wakes));
  const [receipt = RELAY_FAULT] = receipts;
  if (isRefusal(receipt)) return receipt;
  if (event.kind === Kind.presence) await call.notePresence?.(event.content as Presence);
  await addNames(env, receipt.channel?.participants ?? []);
  return receipt;
}

export async function publishSigned(call: Call, value: unknown): Promise<Outcome<Receipt>> {
  const event = verify(value, call.caller.identity, nowSeconds());
  return isRefusal(event) ? event : submit(call, event);
}

export function signForCaller({ env, caller }: Call, draft: Draft): NostrEvent {
  return sign(onBehalfOf(draft, caller.identity.pubkey), settingsOf(env).relayKey);
}

export const checkDraft = ({ caller }: Call, draft: Draft): Refusal | undefined =>
  checkSize(draft) ?? checkKind(draft.kind, caller.identity);

/** A token unseals its caller's own key. A NIP-98 caller's key is not here, so the relay signs on its behalf. */
export async function publishDraft(call: Call, draft: Draft, endsItem?: string): Promise<Outcome<Receipt>> {
  const { token } = call.caller;
  return (
    checkDraft(call, draft) ?? submit(call, token ? sign(draft, token.key()) : signForCaller(call, draft), endsItem)
  );
}
