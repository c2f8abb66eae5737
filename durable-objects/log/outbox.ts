import { logFault } from '../../platform/log.ts';

/** Carries out what the entries after `cursor` call for, or some of them, and gives the new cursor. Safe to repeat. */
export type Follower = (cursor: number) => Promise<number>;

const CURSORS_KEY = 'cursors';

/** The log is the outbox: each follower has a cursor into it, and no effect has a record of its own. */
export class Outbox {
  readonly #kv: SyncKvStorage;
  readonly #log: string;
  readonly #followers: Record<string, Follower>;
  readonly #cursors: Record<string, number>;
  readonly #running = new Map<string, Promise<void>>();
  #unsaved = false;
  #rewinds = 0;

  constructor(kv: SyncKvStorage, log: string, followers: Record<string, Follower>) {
    this.#kv = kv;
    this.#log = log;
    this.#followers = followers;
    this.#cursors = kv.get(CURSORS_KEY) ?? {};
  }

  cursorOf(name: string): number {
    return this.#cursors[name] ?? 0;
  }

  /** Takes one follower to `seq`, sharing its work with others who wait. Throws what the follower throws. */
  async advance(name: string, seq: number): Promise<void> {
    while (this.cursorOf(name) < seq) await (this.#running.get(name) ?? this.#step(name));
  }

  /** One attempt at taking every follower to `seq`. Tells whether they all got there. */
  async drain(seq: number, except?: string): Promise<boolean> {
    const followers = Object.keys(this.#followers).filter((name) => name !== except);
    const attempts = followers.map((follower) =>
      this.advance(follower, seq).then(
        () => true,
        (error: unknown) => {
          logFault('following a log', error, { log: this.#log, follower, seq });
          return false;
        },
      ),
    );
    return (await Promise.all(attempts)).every(Boolean);
  }

  /** Sets these followers back to the start. A step that is under way then counts for nothing. */
  rewind(names: string[]): void {
    this.#rewinds++;
    for (const name of names) this.#cursors[name] = 0;
    this.#kv.put(CURSORS_KEY, this.#cursors);
  }

  /** Cursors live in memory between saves, since losing them only repeats harmless work. Tells whether any had moved. */
  save(): boolean {
    if (!this.#unsaved) return false;
    this.#kv.put(CURSORS_KEY, this.#cursors);
    this.#unsaved = false;
    return true;
  }

  #step(name: string): Promise<void> {
    const rewinds = this.#rewinds;
    const step = (this.#followers[name] as Follower)(this.cursorOf(name))
      .then((cursor) => {
        if (rewinds !== this.#rewinds) return;
        this.#cursors[name] = cursor;
        this.#unsaved = true;
      })
      .finally(() => this.#running.delete(name));
    this.#running.set(name, step);
    return step;
  }
}
