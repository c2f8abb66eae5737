import { verifyAndRoute } from '../../core/rulebook.ts';
import { authenticateKey } from '../../platform/authenticate.ts';
import { logFault } from '../../platform/log.ts';
import { verifySocketAuth } from '../../protocol/auth-events.ts';
import { type ClientFrame, parseClientFrame } from '../../protocol/client-frames.ts';
import { nowSeconds } from '../../protocol/event.ts';
import { parseFilters } from '../../protocol/filter.ts';
import { checkScope, type Identity } from '../../protocol/identity.ts';
import { LIMITS } from '../../protocol/limits.ts';
import { isRefusal, nostrReason, type Outcome, RELAY_FAULT, type Refusal, refuse } from '../../protocol/refusal.ts';
import type { Receipt } from '../../protocol/views.ts';
import { close, send } from '../shared/sockets.ts';
import type { Hub } from './hub.ts';
import { Subscription } from './subscriptions.ts';

const NOT_AUTHENTICATED = refuse(
  'unauthenticated',
  'this socket is not authenticated',
  'Answer the AUTH challenge first (NIP-42)',
);
const TOO_FAST = refuse(
  'rate_limited',
  `more than ${LIMITS.eventsInFlight} frames are waiting`,
  'Wait for their answers',
);
const TOO_MANY = refuse(
  'too_large',
  `a socket holds at most ${LIMITS.subscriptionsPerSocket} subscriptions`,
  'Close one first',
);

/** One Nostr client's socket. */
export class Connection {
  /** Set before the key is looked up, so that a revocation during the lookup still finds this socket. */
  pubkey: string | undefined;
  readonly #socket: WebSocket;
  readonly #relayUrl: string;
  readonly #hub: Hub;
  readonly #challenge = crypto.randomUUID();
  readonly #subscriptions = new Map<string, Subscription>();
  #identity: Identity | undefined;
  /** Frames that wait for an AUTH before them to be decided. */
  #deferred: unknown[] | undefined;
  #inFlight = 0;
  #ended = false;

  constructor(socket: WebSocket, relayUrl: string, hub: Hub) {
    this.#socket = socket;
    this.#relayUrl = relayUrl;
    this.#hub = hub;
    socket.accept();
    socket.addEventListener('message', ({ data }) => this.#receive(data));
    socket.addEventListener('close', () => this.end(1000, 'closed'));
    socket.addEventListener('error', () => this.end(1011, 'broken'));
    this.#send(['AUTH', this.#challenge]);
  }

  end(code: number, reason: string): void {
    if (this.#ended) return;
    this.#ended = true;
    for (const id of this.#subscriptions.keys()) this.#unsubscribe(id);
    close(this.#socket, code, reason);
    this.#hub.leave(this);
  }

  #receive(data: unknown): void {
    if (this.#ended) return;
    if (this.#deferred && this.#deferred.length < LIMITS.eventsInFlight) {
      this.#deferred.push(data);
      return;
    }
    const frame = parseClientFrame(data);
    const refusal = this.#deferred ? TOO_FAST : this.#handle(frame, typeof data === 'string' ? data.length : 0);
    if (refusal) this.#refuse(frame, refusal);
  }

  #handle(frame: ClientFrame, size: number): Refusal | undefined {
    if (frame.type === 'bad') return frame.refusal;
    if (frame.type === 'AUTH') return this.#authenticate(frame, frame.event);
    if (frame.type === 'CLOSE') return void this.#unsubscribe(frame.subscriptionId);
    if (!this.#identity) return NOT_AUTHENTICATED;
    if (frame.type === 'REQ') return this.#subscribe(frame, this.#identity);
    return this.#publish(frame, frame.event, size, this.#identity);
  }

  #authenticate(frame: ClientFrame, value: unknown): Refusal | undefined {
    const event = verifySocketAuth(value, this.#relayUrl, this.#challenge, nowSeconds());
    if (isRefusal(event)) return event;
    if (this.#identity && this.#identity.pubkey !== event.pubkey) {
      return refuse('forbidden', 'this socket is authenticated as another key', 'Open a socket for each key');
    }
    this.pubkey = event.pubkey;
    this.#deferred = [];
    void this.#settled('authenticating', authenticateKey(this.#hub.env, event.pubkey)).then((caller) => {
      if (isRefusal(caller)) {
        this.#refuse(frame, caller);
      } else {
        this.#identity = caller.identity;
        this.#send(['OK', event.id, true, '']);
      }
      const deferred = this.#deferred ?? [];
      this.#deferred = undefined;
      for (const data of deferred) this.#receive(data);
    });
    return undefined;
  }

  #publish(frame: ClientFrame, value: unknown, size: number, identity: Identity): Refusal | undefined {
    if (this.#inFlight >= LIMITS.eventsInFlight) return TOO_FAST;
    const routed = verifyAndRoute(value, identity, nowSeconds());
    if (isRefusal(routed)) return routed;
    this.#inFlight++;
    const acknowledge = (receipt: Outcome<Receipt>): void => {
      this.#inFlight--;
      if (isRefusal(receipt)) this.#refuse(frame, receipt);
      else this.#send(['OK', routed.event.id, true, receipt.duplicate ? 'duplicate: the relay already has this' : '']);
    };
    const writer = { pubkey: identity.pubkey, type: identity.type };
    this.#hub.publish({ write: { ...routed, writer }, size, acknowledge });
    return undefined;
  }

  #subscribe(frame: ClientFrame & { type: 'REQ' }, identity: Identity): Refusal | undefined {
    const id = frame.subscriptionId;
    this.#unsubscribe(id);
    if (this.#subscriptions.size >= LIMITS.subscriptionsPerSocket) return TOO_MANY;
    const filters = checkScope(identity, 'messages:read') ?? parseFilters(frame.filters);
    if (isRefusal(filters)) return filters;
    const subscription = new Subscription(this.#socket, id, filters, identity.pubkey);
    this.#subscriptions.set(id, subscription);
    void this.#settled('subscribing', this.#hub.subscribe(subscription)).then((stored) => {
      if (this.#subscriptions.get(id) !== subscription) return;
      if (!isRefusal(stored)) return subscription.goLive(stored);
      this.#unsubscribe(id);
      this.#refuse(frame, stored);
    });
    return undefined;
  }

  #unsubscribe(id: string): void {
    const subscription = this.#subscriptions.get(id);
    if (subscription) this.#hub.subscriptions.remove(subscription);
    this.#subscriptions.delete(id);
  }

  #settled<Result>(what: string, work: Promise<Outcome<Result>>): Promise<Outcome<Result>> {
    return work.catch((error: unknown) => {
      logFault(what, error);
      return RELAY_FAULT;
    });
  }

  #refuse(frame: ClientFrame, refusal: Refusal): void {
    const reason = nostrReason(refusal);
    const { eventId, subscriptionId } = frame as { eventId?: string; subscriptionId?: string };
    if (eventId !== undefined) this.#send(['OK', eventId, false, reason]);
    else if (subscriptionId !== undefined) this.#send(['CLOSED', subscriptionId, reason]);
    else this.#send(['NOTICE', reason]);
  }

  #send(frame: unknown[]): void {
    send(this.#socket, JSON.stringify(frame));
  }
}
