import type { StopReason } from '@agentclientprotocol/sdk';
import { LRUCache } from 'lru-cache';
import type { Offer, TurnReport } from '../protocol/harness.ts';
import { AgentProcess } from './agent-process.ts';
import type { HarnessConfig } from './config.ts';
import { Conversation, type Surroundings } from './conversation.ts';
import { log } from './log.ts';
import { TurnRecord } from './turn-record.ts';

const OPEN_CONVERSATIONS = 100;
const CANCEL_GRACE_MS = 5000;
const REASON_LENGTH = 300;

export interface TurnEnd extends TurnReport {
  /** Text that is still to be posted as the answer. */
  answer?: string;
}

function endOf(stopReason: StopReason, record: TurnRecord): TurnEnd {
  const answer = record.unpostedAnswer;
  if (stopReason === 'cancelled') return { result: 'cancelled', reason: 'the agent stopped its turn' };
  if (stopReason === 'refusal') return { result: 'refused', reason: 'its model declined the request' };
  if (stopReason === 'end_turn') return { result: 'finished', answer };
  // A turn that was cut short has something to show only if it was in the middle of saying it.
  if (answer && stopReason === 'max_tokens')
    return { result: 'finished', answer: `${answer}\n\n(Cut off at the model's length limit.)` };
  return { result: 'failed', reason: `it reached a limit before it had an answer (${stopReason})` };
}

/** Runs turns on the agent's process, and starts the process again when it has gone. */
export class Turns {
  readonly #config: HarnessConfig;
  readonly #surroundings: Surroundings;
  readonly #conversations = new LRUCache<string, Conversation>({
    max: OPEN_CONVERSATIONS,
    dispose: (conversation) => conversation.close(),
  });
  #agent: AgentProcess;

  constructor(config: HarnessConfig, surroundings: Surroundings, agent: AgentProcess) {
    this.#config = config;
    this.#surroundings = surroundings;
    this.#agent = agent;
  }

  /** Never throws: whatever goes wrong is how the turn ended. */
  async take(offer: Offer, abandoned: AbortSignal): Promise<TurnEnd> {
    const { turnSeconds } = this.#config;
    const record = new TurnRecord();
    const stop = new AbortController();
    let timedOut = false;
    let overdue: NodeJS.Timeout | undefined;
    const cancel = (): void => {
      stop.abort();
      this.#agent.cancel();
      overdue ??= setTimeout(() => void this.#agent.stop(), CANCEL_GRACE_MS);
    };
    const timeout = setTimeout(() => {
      log.warn(`turn timeout (${turnSeconds}s) for channel ${offer.channel.id} — cancelling`);
      timedOut = true;
      cancel();
    }, turnSeconds * 1000);
    abandoned.addEventListener('abort', cancel);
    const end = await this.#prompt(offer, record, stop.signal);
    abandoned.removeEventListener('abort', cancel);
    clearTimeout(timeout);
    clearTimeout(overdue);
    if (stop.signal.aborted) log.info(`turn cancelled for channel ${offer.channel.id}`);
    const text = record.finalText || undefined;
    return timedOut
      ? { result: 'failed', reason: `its turn timed out after ${turnSeconds} s`, text }
      : { ...end, text };
  }

  stop(): Promise<void> {
    return this.#agent.stop();
  }

  async #prompt(offer: Offer, record: TurnRecord, signal: AbortSignal): Promise<TurnEnd> {
    try {
      if (!this.#agent.isRunning) await this.#respawn(signal);
      const conversation =
        this.#conversations.get(offer.thread_id) ?? new Conversation(this.#agent, this.#surroundings);
      this.#conversations.set(offer.thread_id, conversation);
      const stopReason = await conversation.prompt(offer, record, signal);
      log.info(`turn complete for channel ${offer.channel.id}: ${stopReason}`);
      return endOf(stopReason, record);
    } catch (error) {
      const { message, code } = error as Error & { code?: unknown };
      // The agent's own message may quote the conversation, so it goes to the asker and not to the log.
      log.warn(
        `turn failed for channel ${offer.channel.id}: ${this.#agent.isRunning ? `error ${code}` : 'no agent process'}`,
      );
      this.#conversations.delete(offer.thread_id);
      if (!this.#agent.isRunning) return { result: 'interrupted', reason: 'its process exited' };
      return { result: 'failed', reason: message.slice(0, REASON_LENGTH) };
    }
  }

  async #respawn(signal: AbortSignal): Promise<void> {
    log.warn('agent process exited — respawning');
    this.#conversations.clear();
    this.#agent = await AgentProcess.start(this.#config.launch, signal);
    log.info('agent respawned successfully');
  }
}
