import { type RoutedEvent, route, verifyAndRoute } from '../../core/rulebook.ts';
import { dispatchInline } from '../../platform/dispatch.ts';
import { publish } from '../../platform/publish.ts';
import { settingsOf } from '../../platform/settings.ts';
import { checkSize, type Draft, nowSeconds, sign } from '../../protocol/event.ts';
import { isRefusal, type Outcome, RELAY_FAULT } from '../../protocol/refusal.ts';
import { onBehalfOf } from '../../protocol/relay-events.ts';
import type { Receipt } from '../../protocol/views.ts';
import type { Call } from '../request-context.ts';

async function submit(call: Call, routed: Outcome<RoutedEvent>): Promise<Outcome<Receipt>> {
  if (isRefusal(routed)) return routed;
  const { env, objects, binding } = call;
  const { pubkey, type } = call.caller.identity;
  const { receipts, wakes } = await publish(objects, [{ ...routed, writer: { pubkey, type }, binding }]);
  if (wakes.length > 0) call.waitUntil(dispatchInline(env, objects, wakes));
  return receipts[0] ?? RELAY_FAULT;
}

export function publishSigned(call: Call, event: unknown): Promise<Outcome<Receipt>> {
  return submit(call, verifyAndRoute(event, call.caller.identity, nowSeconds()));
}

/** A token unseals its caller's own key. A NIP-98 caller's key is not here, so the relay signs on its behalf. */
export async function publishDraft(call: Call, draft: Draft): Promise<Outcome<Receipt>> {
  const oversized = checkSize(draft);
  if (oversized) return oversized;
  const { identity, token } = call.caller;
  const event = token
    ? sign(draft, token.key())
    : sign(onBehalfOf(draft, identity.pubkey), settingsOf(call.env).relayKey);
  return submit(call, route(event, identity));
}
