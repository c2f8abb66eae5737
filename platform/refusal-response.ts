import { REFUSAL_TABLE, type Refusal, refusalBody } from '../protocol/refusal.ts';

export function refusalResponse(refusal: Refusal): Response {
  const { status } = REFUSAL_TABLE[refusal.refused];
  // Blossom's clients show this header, which holds only ASCII.
  const headers = new Headers({ 'X-Reason': refusal.message.replace(/[^ -~]/g, '?') });
  if (status === 401) headers.set('WWW-Authenticate', 'Bearer, Nostr');
  if (refusal.retryAfter !== undefined) headers.set('Retry-After', String(refusal.retryAfter));
  return Response.json(refusalBody(refusal), { status, headers });
}
