import { requestOf, withoutSecrets } from '../../../core/workflows/requests.ts';
import { clearWebhook } from '../../../platform/workflows/webhook-access.ts';
import { derivedUuid } from '../../../protocol/keys.ts';
import { LIMITS } from '../../../protocol/limits.ts';
import { fetchWithin } from '../../../protocol/outgoing.ts';
import { isRefusal, type Outcome, refuse } from '../../../protocol/refusal.ts';
import type { Action } from './effect.ts';
import { findAuthor } from './writes.ts';

/** An exception's own message may quote a value, and so a secret. */
function buildRequest(...given: Parameters<typeof requestOf>): Outcome<Request> {
  try {
    return requestOf(...given);
  } catch {
    return refuse('invalid_input', 'its values do not make a valid request', 'Check its url, headers and body');
  }
}

/** The request is built anew for each attempt, so that no secret is stored. Its idempotency key stays the same. */
export const callWebhook: Action<'call_webhook'> = async (parts, step, scope) => {
  const author = await findAuthor(parts);
  const cleared = isRefusal(author) ? author : await clearWebhook(parts.env, author.pubkey, step);
  if (isRefusal(cleared)) return cleared;
  const request = buildRequest(step, { ...scope, ...cleared }, derivedUuid('call', parts.run.ask.id, step.id));
  if (isRefusal(request)) return request;
  const seconds = Math.min(step.timeout_secs ?? LIMITS.webhookSeconds, LIMITS.longestWebhookSeconds);
  const fetched = await fetchWithin(fetch, request, { seconds, bytes: LIMITS.webhookResponseBytes });
  if (isRefusal(fetched)) return fetched;
  return {
    output: { status: fetched.status, body: withoutSecrets(await fetched.body.text(), Object.values(cleared.secrets)) },
  };
};
