import { awaitEnding } from '../../client/await-ending.ts';
import type { SproutClient } from '../../client/client.ts';
import type { OutputOf } from '../../operations/catalogue.ts';
import { LIMITS } from '../../protocol/limits.ts';
import { pause } from '../../protocol/patience.ts';
import { orThrow } from '../local/relay.ts';

const POLL_MS = 50;
const ANSWER_MS = 600_000;
const RECORD_MS = 35_000;

/** A run as the relay has stored it, with all below it. */
export type StoredRun = OutputOf<'get_run'> & { children: StoredRun[] };

/** An agent, its owner, and a channel of their own. */
export class Stage {
  readonly owner: SproutClient;
  readonly agent: string;
  readonly channelId: string;
  /** For the report of a failure. */
  readonly dialogue: string[] = [];

  constructor(owner: SproutClient, agent: string, channelId: string) {
    this.owner = owner;
    this.agent = agent;
    this.channelId = channelId;
  }

  /** In a new thread, or in that of `after`. The record follows the answer, so it is read until it is whole and `isReady`. */
  async ask(content: string, after?: StoredRun, isReady = (_run: StoredRun): boolean => true): Promise<StoredRun> {
    const { owner, agent, channelId: channel_id } = this;
    const receipt = orThrow(
      await owner.call('send_message', {
        channel_id,
        content,
        mentions: [agent],
        parent_event_id: after?.ask_event_id,
      }),
    );
    const { outcome, run_id, text, answer } = orThrow(
      await awaitEnding(owner.relay, receipt, agent, { giveUp: AbortSignal.timeout(ANSWER_MS) }),
    );
    this.dialogue.push(`Asked: ${content}`, `Answered: ${answer ?? '(nothing)'}`);
    if (outcome !== 'answered') throw new Error(text);
    const isWhole = (run: StoredRun): boolean => run.completed_at !== null && run.children.every(isWhole);
    for (const deadline = Date.now() + RECORD_MS; ; await pause(POLL_MS)) {
      const run = await this.#read(run_id as string);
      if ((isWhole(run) && isReady(run)) || Date.now() > deadline) return run;
    }
  }

  async #read(run_id: string): Promise<StoredRun> {
    const run = orThrow(await this.owner.call('get_run', { run_id, limit: LIMITS.pageItems }));
    const { runs } = orThrow(await this.owner.call('list_runs', { parent_id: run_id }));
    return { ...run, children: await Promise.all(runs.reverse().map(({ id }) => this.#read(id))) };
  }
}
