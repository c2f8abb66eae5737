import { requestOf, withoutSecrets } from '../../../core/workflows/requests.ts';
import { clearWebhook } from '../../../platform/workflows/webhook-access.ts';
import { derivedUuid } from '../../../protocol/keys.ts';
import { LIMITS } from '../../../protocol/limits.ts';
import { isRefusal, type Outcome, refuse } from '../../../protocol/refusal.ts';
import type { Action } from './effect.ts';
import { findAuthor } from './writes.ts';

async function readWithinLimit({ body }: Response): Promise<Outcome<string>> {
  const chunks: Uint8Array<ArrayBuffer>[] = [];
  let size = 0;
  for await (const chunk of body ?? []) {
    size += chunk.length;
    if (size > LIMITS.webhookResponseBytes)
      return refuse(
        'too_large',
        `the response is larger than ${LIMITS.webhookResponseBytes} bytes`,
        'Ask the server for less',
      );
    chunks.push(chunk);
  }
  return new Blob(chunks).text();
}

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
  const timeout = new AbortController();
  // A timer that is left running would keep the object awake.
  const timer = setTimeout(() => timeout.abort(), seconds * 1000);
  try {
    const response = await fetch(request, { signal: timeout.signal });
    const body = await readWithinLimit(response);
    return isRefusal(body)
      ? body
      : { output: { status: response.status, body: withoutSecrets(body, Object.values(cleared.secrets)) } };
  } catch {
    // The runtime's own message may quote the URL, and so a secret.
    const why = timeout.signal.aborted ? `did not answer within ${seconds} s` : 'could not be reached';
    return refuse('unavailable', `${new URL(request.url).host} ${why}`, 'Check the url');
  } finally {
    clearTimeout(timer);
  }
};
