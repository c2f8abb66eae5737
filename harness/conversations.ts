import pLimit, { type LimitFunction } from 'p-limit';
import { pause } from '../protocol/patience.ts';
import type { Nursery } from './agent-process.ts';
import { Conversation, type Surroundings } from './conversation.ts';
import { Keeper } from './keeper.ts';
import { log } from './log.ts';

const IDLE_SESSIONS = 100;
// Each is a whole agent, of several hundred megabytes.
const IDLE_PROCESSES = 2;
const CLOSE_MS = 5000;

interface Entry {
  conversation?: Conversation;
  inTurn: LimitFunction;
  users: number;
  idleTimer?: NodeJS.Timeout;
}

/** The conversations whose sessions are open. Each does one thing at a time, and is closed when it has been idle. */
export class Conversations {
  readonly #surroundings: Surroundings;
  readonly #nursery: Nursery;
  readonly #hasProcessEach: boolean;
  /** The least recently used first. */
  readonly #entries = new Map<string, Entry>();
  /** Shared by all or, where each has a process of its own, left for the first. */
  #keeper: Keeper | undefined;

  constructor(surroundings: Surroundings, nursery: Nursery, keeper: Keeper, hasProcessEach: boolean) {
    this.#surroundings = surroundings;
    this.#nursery = nursery;
    this.#keeper = keeper;
    this.#hasProcessEach = hasProcessEach;
  }

  async use(id: string, work: (conversation: Conversation) => Promise<void>): Promise<void> {
    const entry = this.#entries.get(id) ?? { inTurn: pLimit(1), users: 0 };
    this.#entries.delete(id);
    this.#entries.set(id, entry);
    clearTimeout(entry.idleTimer);
    entry.users++;
    try {
      await entry.inTurn(() => {
        entry.conversation ??= new Conversation(id, this.#takeKeeper(), this.#surroundings);
        return work(entry.conversation);
      });
    } finally {
      if (--entry.users === 0) this.#rest(id, entry);
    }
  }

  async stop(): Promise<void> {
    const keepers = [this.#keeper, ...[...this.#entries.values()].map(({ conversation }) => conversation?.keeper)];
    await Promise.all([...new Set(keepers)].map((keeper) => keeper?.stop()));
  }

  #takeKeeper(): Keeper {
    const keeper = this.#keeper ?? new Keeper(this.#nursery);
    if (this.#hasProcessEach) this.#keeper = undefined;
    return keeper;
  }

  #rest(id: string, entry: Entry): void {
    entry.idleTimer = setTimeout(() => void this.#close(id, entry), this.#surroundings.config.sessionTimeout * 1000);
    const idle = [...this.#entries].filter(([, { users, conversation }]) => users === 0 && conversation);
    for (const [oldId, old] of idle.slice(0, -(this.#hasProcessEach ? IDLE_PROCESSES : IDLE_SESSIONS)))
      void this.#close(oldId, old);
  }

  /** Through the conversation's own queue, so that its next turn does not resume a session that is being closed. */
  #close(id: string, entry: Entry): Promise<void> {
    const { conversation } = entry;
    clearTimeout(entry.idleTimer);
    entry.conversation = undefined;
    return entry.inTurn(async () => {
      await Promise.race([conversation?.close(), pause(CLOSE_MS)]);
      if (this.#hasProcessEach) await conversation?.keeper.stop();
      log.debug(`closed the idle session of conversation ${id}`);
      if (entry.users === 0 && !entry.conversation) this.#entries.delete(id);
    });
  }
}
