import type { AccessUpdate } from '../../platform/object-apis.ts';
import type { Objects } from '../../platform/objects.ts';
import { backoffMs } from '../../protocol/backoff.ts';
import type { GatewayFrame, LinkLine } from '../../protocol/link.ts';
import { Alarm } from '../shared/alarm.ts';
import { batcher } from '../shared/batcher.ts';
import { EventLog } from './event-log.ts';
import { type LinkRequest, Links } from './links.ts';
import { type Follower, Outbox } from './outbox.ts';

// Sooner than an idle object hibernates, so that its cursors are saved before they are forgotten.
const CHECKPOINT_MS = 5000;
const LONGEST_RETRY_MS = 5 * 60_000;
const FAILURES_KEY = 'failed-checkpoints';
const REBUILD_KEY = 'rebuild';

/** The index's copy is erased and then fed again. What the log held at the start is no news. */
interface Rebuild {
  id: string | undefined;
  isErased: boolean;
  head: number;
}

export interface JournalOwner {
  name: string;
  /** Those besides the `Index`. */
  followers: Record<string, Follower>;
  /** Who may read the log, if that changed after `seq`. */
  accessAfter(seq: number): AccessUpdate | undefined;
  /** Runs after a commit, before anyone is sent the entries after `seq`. */
  beforeFanOut?(seq: number): void;
  afterRollback?(): void;
}

interface Job {
  work(): unknown;
  resolve(result: unknown): void;
  reject(error: unknown): void;
}

/** A log with its group commit, links and outbox: what `Channel` and `Workspace` have in common. */
export class Journal {
  readonly log: EventLog;
  readonly links: Links;
  readonly alarm: Alarm;
  readonly #kv: SyncKvStorage;
  readonly #owner: JournalOwner;
  readonly #objects: Objects;
  readonly #outbox: Outbox;
  #rebuild: Rebuild | undefined;
  #indexedOnce = 0;
  readonly #enqueue = batcher<Job>((jobs) => void this.#flush(jobs));

  constructor(ctx: DurableObjectState, objects: Objects, owner: JournalOwner) {
    this.log = new EventLog(ctx.storage);
    this.links = new Links(ctx, this.log);
    this.alarm = new Alarm(ctx.storage);
    this.#kv = ctx.storage.kv;
    this.#rebuild = this.#kv.get(REBUILD_KEY);
    this.#owner = owner;
    this.#objects = objects;
    this.#outbox = new Outbox(this.#kv, owner.name, { index: (cursor) => this.#feedIndex(cursor), ...owner.followers });
  }

  /** Runs `work` atomically. It resolves after the fan-out and a first attempt at every follower. */
  commit<Result>(work: () => Result): Promise<Result> {
    return new Promise((resolve, reject) => this.#enqueue({ work, resolve, reject } as Job));
  }

  acceptLink(request: LinkRequest, greeting: GatewayFrame): Response {
    return this.links.accept(request, [greeting, this.#indexed(this.#outbox.cursorOf('index'))]);
  }

  awaitIndexed(): Promise<void> {
    return this.#outbox.advance('index', this.log.head);
  }

  /** One attempt at bringing every follower up to date. */
  async awaitFollowers(): Promise<void> {
    await this.#outbox.drain(this.log.head, this.#isRefilling(this.#outbox.cursorOf('index')) ? 'index' : undefined);
  }

  /** Has the `Index` and these other followers start again from the first entry. The alarm does the work. */
  async rebuild(followers: string[], id: string | undefined): Promise<void> {
    if (id !== undefined && id === this.#rebuild?.id) return;
    this.#outbox.rewind(['index', ...followers]);
    this.#setRebuild({ id, isErased: false, head: this.log.head });
    this.alarm.ringBy(Date.now());
    this.links.tellGateways(this.#indexed(0));
  }

  hasReached(seq: number, followers: string[]): boolean {
    return followers.every((follower) => this.#outbox.cursorOf(follower) >= seq);
  }

  /**
   * The alarm's work. `retry` is the owner's own unfinished business, and tells whether none is left.
   * While anything is left, the alarm is set again, with backoff.
   */
  async checkpoint(retry: () => Promise<boolean> = async () => true): Promise<void> {
    this.alarm.rang();
    const done = await Promise.all([this.#outbox.drain(this.log.head), retry()]);
    const moved = this.#outbox.save();
    const failures = this.#kv.get<number>(FAILURES_KEY) ?? 0;
    if (done.every(Boolean)) {
      if (failures > 0) this.#kv.delete(FAILURES_KEY);
      return;
    }
    // In a busy log something is often under way, and the newest of it must not wait out the failures of the rest.
    const inARow = moved ? 1 : failures + 1;
    if (inARow !== failures) this.#kv.put(FAILURES_KEY, inARow);
    this.alarm.ringBy(Date.now() + backoffMs(inARow, CHECKPOINT_MS, LONGEST_RETRY_MS));
  }

  // Writes with no await between them share one commit, and the runtime holds back all output until it is durable.
  async #flush(jobs: Job[]): Promise<void> {
    const headBefore = this.log.head;
    const entries: LinkLine[] = [];
    const acknowledgements: (() => void)[] = [];
    for (const job of jobs) {
      try {
        const { result, appended } = this.log.transaction(job.work);
        entries.push(...appended);
        acknowledgements.push(() => job.resolve(result));
      } catch (error) {
        this.#owner.afterRollback?.();
        job.reject(error);
      }
    }
    try {
      if (entries.length > 0) {
        this.alarm.ringBy(Date.now() + CHECKPOINT_MS);
        this.#owner.beforeFanOut?.(headBefore);
        this.links.fanOut(entries);
      }
      await this.awaitFollowers();
      for (const acknowledge of acknowledgements) acknowledge();
    } catch (error) {
      for (const job of jobs) job.reject(error);
    }
  }

  /** Meanwhile nothing but the rebuild waits for the index, or the whole workspace would. */
  #isRefilling(indexedSeq: number): boolean {
    return this.#rebuild !== undefined && (!this.#rebuild.isErased || indexedSeq < this.#rebuild.head);
  }

  #indexed(seq: number): GatewayFrame {
    return { type: 'indexed', seq: this.#isRefilling(seq) ? Number.MAX_SAFE_INTEGER : seq };
  }

  #setRebuild(rebuild: Rebuild): void {
    this.#rebuild = rebuild;
    this.#kv.put(REBUILD_KEY, rebuild);
  }

  async #feedIndex(after: number): Promise<number> {
    const log = this.#owner.name;
    if (this.#rebuild?.isErased === false) {
      const isAnyLeft = await this.#objects.index((index) => index.forgetSome(log));
      if (!isAnyLeft) this.#setRebuild({ ...this.#rebuild, isErased: true });
      return 0;
    }
    const feed = {
      log,
      newsAfter: Math.max(this.#rebuild?.head ?? 0, this.#indexedOnce),
      after,
      entries: this.log.after(after),
      access: this.#owner.accessAfter(after),
    };
    const seq = await this.#objects.index((index) => index.apply(feed));
    // What the index had once, and has lost, was news then.
    if (seq < after) this.#indexedOnce = Math.max(this.#indexedOnce, after);
    this.links.tellGateways(this.#indexed(seq));
    return seq;
  }
}
