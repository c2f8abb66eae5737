import type { Draft } from './event.ts';

// The third value is NIP-13's difficulty. The marker keeps other clients' proof of work from counting as a key.
const IDEMPOTENT = 'idempotent';

/** Two equal drafts in one second are two events, unless they share an idempotency key. */
export function nonceTag(idempotencyKey?: string): string[] {
  return idempotencyKey === undefined
    ? ['nonce', crypto.randomUUID(), '0']
    : ['nonce', idempotencyKey, '0', IDEMPOTENT];
}

export function idempotencyKeyOf(event: Draft): string | undefined {
  return event.tags.find((tag) => tag[0] === 'nonce' && tag[3] === IDEMPOTENT)?.[1];
}
