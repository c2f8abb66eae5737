import { allowanceFor, verify } from '../../core/rulebook.ts';
import { authenticateKey } from '../../platform/authenticate.ts';
import { faultWhile } from '../../platform/log.ts';
import { checkRate } from '../../platform/rate-limit.ts';
import { countStored } from '../../platform/stored-events.ts';
import { verifySocketAuth } from '../../protocol/auth-events.ts';
import { acceptance, type ClientFrame, parseClientFrame } from '../../protocol/client-frames.ts';
import { nowSeconds } from '../../protocol/event.ts';
import { type Filter, parseFilters } from '../../protocol/filter.ts';
import { checkScope, type Identity } from '../../protocol/identity.ts';
import { Kind } from '../../protocol/kinds.ts';
import { LIMITS } from '../../protocol/limits.ts';
import { CloseCode } from '../../protocol/link.ts';
import type { Presence } from '../../protocol/profiles.ts';
import { isRefusal, nostrReason, type Outcome, OVERLOADED, type Refusal, refuse } from '../../protocol/refusal.ts';
import type { Receipt } from '../../protocol/views.ts';
import { close, keepIfReading, send } from '../shared/sockets.ts';
import { Backlog } from './backlog.ts';
import type { Hub } from './hub.ts';
import { Sender } from './sender.ts';
import { Subscription } from './subscriptions.ts';

type Asking = Extract<ClientFrame, { filters: unknown[] }>;

const NOT_AUTHENTICATED = refuse(
  'unauthenticated',
  'this socket is not authenticated',
  'Answer the AUTH challenge first (NIP-42)',
);
const NOT_READING = refuse('rate_limited', 'this socket has over a page that it has not read', 'Read that first');
const TOO_MANY = refuse(
  'too_large',
  `a socket holds at most ${LIMITS.subscriptionsPerSocket} subscriptions`,
  'Close one first',
);

const ACCESS_REVOKED = refuse('forbidden', 'channel access revoked', 'Ask a member to add you again');

// Asking a socket how it is doing for every frame would slow the fan-out.
const CHECK_EVERY = 32 * 1024;

const sizeOf = (data: unknown): number => (typeof data === 'string' ? data.length : Number.POSITIVE_INFINITY);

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
  readonly #backlog: Backlog;
  #sender: Sender | undefined;
  #ended = false;
  #sentUnchecked = 0;

  constructor(socket: WebSocket, relayUrl: string, hub: Hub) {
    this.#socket = socket;
    this.#relayUrl = relayUrl;
    this.#hub = hub;
    this.#backlog = Backlog.ofSocket(hub.backlog);
    socket.accept();
    socket.addEventListener('message', ({ data }) => this.#receive(data));
    socket.addEventListener('close', () => this.end(1000, 'closed'));
    socket.addEventListener('error', () => this.end(1011, 'broken'));
    this.#send(['AUTH', this.#challenge]);
  }

  get isPerson(): boolean {
    return this.#identity?.type === 'person';
  }

  end(code: number, reason: string): void {
    if (this.#ended) return;
    this.#ended = true;
    for (const id of this.#subscriptions.keys()) this.#unsubscribe(id);
    if (code === CloseCode.revoked) this.#sender?.abandon();
    close(this.#socket, code, reason);
    this.#hub.leave(this);
  }

  /** In bytes. Asking also cuts off a client that has stalled. */
  unread(): number {
    if (!keepIfReading(this.#socket)) this.end(1000, 'closed');
    return this.#ended ? 0 : this.#socket.bufferedAmount;
  }

  #receive(data: unknown): void {
    if (this.#ended) return;
    const size = sizeOf(data);
    const overload = this.#backlog.check(size);
    if (this.#deferred && !overload) {
      this.#backlog.add(size);
      this.#deferred.push(data);
      return;
    }
    const frame = parseClientFrame(data);
    if (frame.type === 'REQ') this.#unsubscribe(frame.subscriptionId);
    const refusal = overload && frame.type !== 'CLOSE' && frame.type !== 'bad' ? overload : this.#handle(frame, size);
    if (refusal) this.#refuse(frame, refusal);
  }

  #handle(frame: ClientFrame, size: number): Refusal | undefined {
    if (frame.type === 'bad') return frame.refusal;
    if (frame.type === 'AUTH') return this.#authenticate(frame, frame.event);
    if (frame.type === 'CLOSE') return void this.#unsubscribe(frame.subscriptionId);
    if (!this.#identity) return NOT_AUTHENTICATED;
    if ('event' in frame) return this.#publish(frame, frame.event, size, this.#identity);
    const { pubkey } = this.#identity;
    const filters =
      checkScope(this.#identity, 'messages:read') ??
      checkRate(this.#hub.env, pubkey, 'calls') ??
      parseFilters(frame.filters);
    if (isRefusal(filters)) return filters;
    return frame.type === 'REQ' ? this.#subscribe(frame, filters, pubkey) : void this.#count(frame, filters, pubkey);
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
      for (const data of deferred) this.#backlog.remove(sizeOf(data));
      for (const data of deferred) this.#receive(data);
    });
    return undefined;
  }

  #publish(frame: ClientFrame, value: unknown, size: number, identity: Identity): Refusal | undefined {
    this.#sender ??= new Sender(this.#hub, identity, new URL(this.#relayUrl).hostname);
    const event = verify(value, identity, nowSeconds());
    if (isRefusal(event)) return event;
    const limited = checkRate(this.#hub.env, identity.pubkey, allowanceFor(event.kind));
    if (limited) return limited;
    const acknowledge = (receipt: Outcome<Receipt>): void => {
      this.#backlog.remove(size);
      if (isRefusal(receipt)) this.#refuse(frame, receipt);
      else this.#send(['OK', event.id, true, acceptance(receipt)]);
      if (event.kind === Kind.presence && !isRefusal(receipt))
        this.#hub.presences.note(identity.pubkey, event.content as Presence);
    };
    this.#backlog.add(size);
    return void this.#sender.send({ event, size, acknowledge });
  }

  async #count(frame: Asking, filters: Filter[], reader: string): Promise<void> {
    const count = await this.#settled('counting', countStored(this.#hub.env, this.#hub.objects, filters, reader));
    if (isRefusal(count)) this.#refuse(frame, count);
    else this.#send(['COUNT', frame.subscriptionId, count]);
  }

  #subscribe(frame: Asking, filters: Filter[], reader: string): Refusal | undefined {
    const id = frame.subscriptionId;
    if (this.#subscriptions.size >= LIMITS.subscriptionsPerSocket) return TOO_MANY;
    const closeWith = (refusal: Refusal): void => {
      if (this.#subscriptions.get(id) !== subscription) return;
      this.#unsubscribe(id);
      this.#refuse(frame, refusal);
    };
    const subscription = new Subscription(this.#sendText, id, filters, reader, () => closeWith(ACCESS_REVOKED));
    this.#subscriptions.set(id, subscription);
    void this.#settled('subscribing', this.#hub.subscribe(subscription)).then((stored) => {
      if (isRefusal(stored)) closeWith(stored);
      else if (this.#socket.bufferedAmount > LIMITS.pageBytes) closeWith(NOT_READING);
      else if (!this.#hub.hasRoomFor(stored.lines.length)) closeWith(OVERLOADED);
      else if (this.#subscriptions.get(id) === subscription) subscription.goLive(stored);
    });
    return undefined;
  }

  #unsubscribe(id: string): void {
    const subscription = this.#subscriptions.get(id);
    if (subscription) this.#hub.subscriptions.remove(subscription);
    this.#subscriptions.delete(id);
  }

  #settled<Result>(what: string, work: Promise<Outcome<Result>>): Promise<Outcome<Result>> {
    this.#backlog.add(0);
    return work.catch((error: unknown) => faultWhile(what, error)).finally(() => this.#backlog.remove(0));
  }

  #refuse(frame: ClientFrame, refusal: Refusal): void {
    const reason = nostrReason(refusal);
    const { eventId, subscriptionId } = frame as { eventId?: string; subscriptionId?: string };
    if (eventId !== undefined) this.#send(['OK', eventId, false, reason]);
    else if (subscriptionId !== undefined) this.#send(['CLOSED', subscriptionId, reason]);
    else this.#send(['NOTICE', reason]);
  }

  #send(frame: unknown[]): void {
    this.#sendText(JSON.stringify(frame));
  }

  readonly #sendText = (frame: string): void => {
    if (this.#ended) return;
    this.#sentUnchecked += frame.length;
    if (this.#sentUnchecked < CHECK_EVERY) return void this.#socket.send(frame);
    this.#sentUnchecked = 0;
    if (!send(this.#socket, frame)) this.end(1000, 'closed');
  };
}
