import { base64urlnopad } from '@scure/base';
import type { Relay, Signer } from '../../client/relay.ts';
import { draftSession, SESSION_SECONDS } from '../../protocol/auth-events.ts';
import { type NostrEvent, nowSeconds } from '../../protocol/event.ts';
import { isRefusal, type Outcome } from '../../protocol/refusal.ts';
import { type Account, signerFor } from './account.ts';

// For a clock that is ahead.
const BACKDATED_SECONDS = 600;

/** One account's way to the relay that has served this page. */
export class Session {
  readonly signer: Signer;
  readonly relay = { url: location.origin, credential: { session: '' } } satisfies Relay;
  event: NostrEvent | undefined;
  #renewAt = 0;
  #signing: Promise<Outcome<Relay>> | undefined;

  constructor(account: Account) {
    this.signer = signerFor(account);
  }

  async ready(): Promise<Outcome<Relay>> {
    if (nowSeconds() < this.#renewAt) return this.relay;
    this.#signing ??= this.#renew().finally(() => {
      this.#signing = undefined;
    });
    return this.#signing;
  }

  async #renew(): Promise<Outcome<Relay>> {
    const event = await this.signer.sign({
      ...draftSession(this.relay.url),
      created_at: nowSeconds() - BACKDATED_SECONDS,
    });
    if (isRefusal(event)) return event;
    this.relay.credential.session = base64urlnopad.encode(new TextEncoder().encode(JSON.stringify(event)));
    this.event = event;
    this.#renewAt = event.created_at + SESSION_SECONDS / 2;
    return this.relay;
  }
}
