import { REFUSAL_TABLE, type Refusal, refusalBody } from '../protocol/refusal.ts';

export function refusalResponse(refusal: Refusal): Response {
  const { status } = REFUSAL_TABLE[refusal.refused];
  const headers: HeadersInit = status === 401 ? { 'WWW-Authenticate': 'Bearer, Nostr' } : {};
  return Response.json(refusalBody(refusal), { status, headers });
}
