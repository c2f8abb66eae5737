import { backoffMs } from '../protocol/backoff.ts';
import { pause } from '../protocol/patience.ts';
import { AgentProcess, type Nursery } from './agent-process.ts';
import { log } from './log.ts';

const STEADY_MS = 60_000;
const FIRST_RESPAWN_MS = 250;
const LONGEST_RESPAWN_MS = 30_000;

/** Keeps one agent process running. One that exits is started again, the later the more often that has happened. */
export class Keeper {
  readonly #nursery: Nursery;
  readonly #stop = new AbortController();
  #latest: AgentProcess | undefined;
  #ready: Promise<AgentProcess>;
  #crashes = 0;
  #neverStarted = false;

  constructor(nursery: Nursery) {
    this.#nursery = nursery;
    this.#ready = this.#begin();
  }

  /** Rejects if the process that is being started fails to. */
  async agent(): Promise<AgentProcess> {
    if (this.#neverStarted) this.#ready = this.#begin();
    for (;;) {
      const ready = this.#ready;
      const agent = await ready;
      if (agent.isRunning) return agent;
      await agent.exited;
      if (this.#ready === ready) throw new Error('the agent process exited');
    }
  }

  noteGoodTurn(): void {
    this.#crashes = 0;
  }

  async stop(): Promise<void> {
    this.#stop.abort();
    await this.#latest?.stop();
    await this.#ready.then(
      (agent) => agent.stop(),
      () => {},
    );
  }

  /** A program that has never run may never do, so it is tried again only when it is next needed. */
  #begin(): Promise<AgentProcess> {
    this.#neverStarted = false;
    const starting = this.#start();
    starting.catch(() => {
      this.#neverStarted = true;
    });
    return starting;
  }

  async #start(): Promise<AgentProcess> {
    const agent = await AgentProcess.spawn(this.#nursery);
    const startedAt = Date.now();
    this.#latest = agent;
    if (this.#stop.signal.aborted) void agent.stop();
    if (this.#crashes > 0) log.info('agent respawned successfully');
    await agent.initialize();
    void agent.exited.then(() => {
      if (Date.now() - startedAt > STEADY_MS) this.#crashes = 0;
      this.#respawn('agent process exited — respawning');
    });
    return agent;
  }

  #respawn(why: string): void {
    const { signal } = this.#stop;
    if (signal.aborted) return;
    log.warn(why);
    const delay = backoffMs(++this.#crashes, FIRST_RESPAWN_MS, LONGEST_RESPAWN_MS);
    // What the old process started has to be gone first: it may hold a lock or a port.
    this.#ready = Promise.all([this.#latest?.stop(), pause(delay, signal)]).then(() => {
      signal.throwIfAborted();
      return this.#start();
    });
    this.#ready.catch((error: Error) => this.#respawn(`failed to spawn agent: ${error.message} — respawning`));
  }
}
