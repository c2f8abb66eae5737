import type { ContentBlock, PromptResponse, StopReason } from '@agentclientprotocol/sdk';
import { z } from 'zod';
import type { Usage } from '../protocol/steps.ts';
import { type AgentProcess, earlierUpdatesHandled, type SessionListener } from './agent-process.ts';

const count = z.int().min(0).max(1e10).catch(0);
// Not part of stable ACP, but Codex, Claude and OpenCode all report it.
const usageSchema = z.object({
  inputTokens: count,
  outputTokens: count,
  cachedReadTokens: count,
  cachedWriteTokens: count,
});

const answerSchema = z.object({ sprout: z.object({ answer: z.string(), followsWork: z.boolean().optional() }) });

/** One turn of one ACP session: its prompt, and whatever is steered into it. */
export class Exchange {
  usage: Usage | undefined;
  /** The built-in agent says which of its texts is its answer. */
  answer: z.output<typeof answerSchema>['sprout'] | undefined;
  readonly #agent: AgentProcess;
  readonly #sessionId: string;
  readonly #prompts: Promise<PromptResponse>[] = [];
  #isOver = false;
  #steering: Promise<unknown> = Promise.resolve();

  constructor(agent: AgentProcess, sessionId: string) {
    this.#agent = agent;
    this.#sessionId = sessionId;
  }

  async run(
    prompt: ContentBlock[],
    meta: Record<string, unknown> | undefined,
    listener: SessionListener,
  ): Promise<StopReason> {
    this.#agent.listeners.set(this.#sessionId, listener);
    try {
      this.#send(prompt, meta);
      let stopReason: StopReason = 'end_turn';
      // The list grows while it is read, if the agent is steered by prompts.
      for (const response of this.#prompts) {
        const answer: PromptResponse & { usage?: unknown } = await response;
        this.#count(answer.usage);
        this.answer = answerSchema.safeParse(answer._meta).data?.sprout;
        if (stopReason === 'end_turn') stopReason = answer.stopReason;
      }
      return stopReason;
    } finally {
      this.#isOver = true;
      await this.#steering;
      await earlierUpdatesHandled();
      this.#agent.listeners.delete(this.#sessionId);
    }
  }

  /** Calls `onTaken`, before the turn counts as over, if the message got into it. */
  async steer(prompt: ContentBlock[], endsWait: boolean | undefined, onTaken: () => void): Promise<void> {
    if (this.#isOver) return;
    if (this.#agent.steering === 'prompt') {
      this.#send(prompt);
      return onTaken();
    }
    // Without this flag, an agent whose turn has just ended would start one that nobody waits for.
    const request = {
      sessionId: this.#sessionId,
      prompt,
      _meta: { steering: { idleBehavior: 'promptRequired' }, ...(endsWait && { sprout: { endsWait } }) },
    };
    this.#steering = this.#agent.rpc.request('_session/steering', request).then(
      (answer) => (answer as { outcome?: string } | null)?.outcome === 'injected' && onTaken(),
      () => {},
    );
    await this.#steering;
  }

  cancel(): void {
    if (!this.#isOver) this.#agent.rpc.notify('session/cancel', { sessionId: this.#sessionId }).catch(() => {});
    this.#isOver = true;
  }

  #send(prompt: ContentBlock[], _meta?: Record<string, unknown>): void {
    const response = this.#agent.rpc.request('session/prompt', { sessionId: this.#sessionId, prompt, _meta });
    // A later one may fail while an earlier one is being waited for.
    response.catch(() => {});
    this.#prompts.push(response);
  }

  /** Prompts that one turn absorbed each report that same turn, so the last report stands. */
  #count(reported: unknown): void {
    const { data } = usageSchema.safeParse(reported);
    if (data)
      this.usage = {
        input_tokens: data.inputTokens + data.cachedReadTokens + data.cachedWriteTokens,
        output_tokens: data.outputTokens,
      };
  }
}
