import pLimit, { type LimitFunction } from 'p-limit';
import type { Shelf } from '../../../agent/session.ts';
import { logFault } from '../../../platform/log.ts';
import { upgradeRequest } from '../../../platform/objects.ts';
import { type AgentFrame, type HarnessFrame, type Lease, type Offer, sameLease } from '../../../protocol/harness.ts';
import { derivedUuid } from '../../../protocol/keys.ts';
import { LIMITS } from '../../../protocol/limits.ts';
import { close, send } from '../../shared/sockets.ts';
import { HostedTurn } from './hosted-turn.ts';
import { type HostParts, readSetup, type Setup } from './setup.ts';
import { eraseUnusedSessions, shelfAt } from './shelves.ts';

// While a turn runs, the alarm renews its lease, keeps this object in memory, and brings it back if it dies.
const ALARM_MS = 5000;
const ALARMS_PER_RENEWAL = 3;
const LEASES_KEY = 'leases';

const nameOf = ({ run_id, number }: Lease): string => `${run_id}.${number}`;

/** A hosted agent's harness. It holds a socket to the `Agent` only while it has turns, and goes on with those after a restart. */
export class Host {
  readonly #parts: HostParts;
  readonly #shelf: Shelf;
  readonly #turns = new Map<HostedTurn, Promise<unknown>>();
  /** A turn that was cancelled may still be draining when its session is offered again. */
  readonly #sessions = new Map<string, LimitFunction>();
  #socket: WebSocket | undefined;
  #connecting: Promise<void> | undefined;
  #setup: Promise<Setup | undefined> | undefined;
  /** It was rung for while it had a socket, which the `Agent` may have been closing. */
  #isWanted = false;
  #alarms = 0;

  constructor(parts: HostParts) {
    this.#parts = parts;
    this.#shelf = shelfAt(parts.storage.kv, 'turns/');
    for (const lease of this.#leases) this.#start(this.#shelf.get(`offer:${nameOf(lease)}`) as Offer);
  }

  /** The agent has work. */
  async attend(): Promise<void> {
    this.#isWanted = this.#socket !== undefined;
    await this.#connect();
  }

  async keepUp(): Promise<void> {
    if (this.#turns.size === 0) return;
    await this.#parts.storage.setAlarm(Date.now() + ALARM_MS);
    if (!this.#socket) return this.#connect();
    if (++this.#alarms % ALARMS_PER_RENEWAL > 0) return;
    send(this.#socket, 'ping');
    this.#tell({ type: 'renew', holding: this.#holding });
  }

  async stop(): Promise<void> {
    for (const turn of this.#turns.keys()) turn.lose();
    await Promise.all(this.#turns.values());
  }

  get #leases(): Lease[] {
    return this.#shelf.get(LEASES_KEY) ?? [];
  }

  get #holding(): Lease[] {
    return [...this.#turns.keys()].filter(({ isLost }) => !isLost).map(({ offer }) => offer.lease);
  }

  #tell(frame: HarnessFrame): void {
    if (this.#socket) send(this.#socket, JSON.stringify(frame));
  }

  #readSetup(): Promise<Setup | undefined> {
    this.#setup ??= readSetup(this.#parts).catch((error: unknown) => {
      this.#setup = undefined;
      throw error;
    });
    return this.#setup;
  }

  async #connect(): Promise<void> {
    if (this.#socket) return;
    this.#connecting ??= this.#dial().finally(() => {
      this.#connecting = undefined;
    });
    await this.#connecting;
  }

  async #dial(): Promise<void> {
    const { agent, objects } = this.#parts;
    // Changes are told only over the socket, so one may have been missed.
    this.#setup = undefined;
    this.#readSetup().catch(() => {});
    const socket = (await objects.agent(agent, (stub) => stub.fetch(upgradeRequest()))).webSocket as WebSocket;
    this.#socket = socket;
    socket.addEventListener('message', ({ data }) => data !== 'pong' && this.#hear(JSON.parse(String(data))));
    for (const ending of ['close', 'error'] as const) socket.addEventListener(ending, () => this.#hungUp(socket));
    socket.accept();
    const terms = { slots: LIMITS.turnsPerHostedAgent, steers: true, builtIn: true, gate: 'members' } as const;
    this.#tell({ type: 'ready', instance: derivedUuid('host', agent), holding: this.#holding, ...terms });
  }

  #hungUp(socket: WebSocket): void {
    close(socket, 1000, 'done');
    if (this.#socket !== socket) return;
    this.#socket = undefined;
    if (this.#isWanted) this.attend().catch((error: unknown) => logFault('attending an agent', error));
  }

  #hear(frame: AgentFrame): void {
    if (frame.type === 'persona') this.#setup = undefined;
    if (frame.type === 'offer') {
      this.#shelf.put(`offer:${nameOf(frame.lease)}`, frame);
      this.#shelf.put(LEASES_KEY, [...this.#leases, frame.lease]);
      void this.#parts.storage.setAlarm(Date.now() + ALARM_MS);
      this.#start(frame);
      this.#tell({ type: 'renew', holding: [frame.lease] });
    }
    const turn = 'lease' in frame && [...this.#turns.keys()].find(({ offer }) => sameLease(offer.lease, frame.lease));
    if (turn && frame.type === 'steer') turn.steer(frame);
    if (turn && frame.type === 'lost') turn.lose();
  }

  #start(offer: Offer): void {
    const turn = new HostedTurn(this.#parts, offer, this.#shelf, `progress:${nameOf(offer.lease)}`, (frame) =>
      this.#tell(frame),
    );
    const inTurn = this.#sessions.get(offer.session) ?? pLimit(1);
    this.#sessions.set(offer.session, inTurn);
    // If it throws, its lease is no longer renewed, and the `Agent` offers it again.
    const work = inTurn(async () => turn.run(await this.#readSetup()))
      .then(() => turn.afterwards)
      .catch((error: unknown) => logFault('taking a hosted turn', error, { run: offer.lease.run_id }))
      .then(() => this.#end(turn));
    this.#turns.set(turn, work);
  }

  #end(turn: HostedTurn): void {
    const { lease } = turn.offer;
    const { storage } = this.#parts;
    this.#turns.delete(turn);
    this.#shelf.put(
      LEASES_KEY,
      this.#leases.filter((each) => !sameLease(each, lease)),
    );
    for (const part of ['offer', 'progress']) this.#shelf.delete(`${part}:${nameOf(lease)}`);
    if (this.#turns.size > 0) return;
    this.#sessions.clear();
    eraseUnusedSessions(storage.kv);
    void storage.deleteAlarm();
  }
}
