import { mkdir } from 'node:fs/promises';
import { join } from 'node:path';
import type { SproutClient } from '../client/client.ts';
import type { Operation } from '../operations/operation.ts';
import { channelNameKey } from '../protocol/channel-events.ts';
import { LEASE_LOST, type Offer } from '../protocol/harness.ts';
import type { Identity } from '../protocol/identity.ts';
import { isRefusal, type Outcome } from '../protocol/refusal.ts';
import type { AgentProcess } from './agent-process.ts';
import { log } from './log.ts';
import { promptFor } from './prompt.ts';
import type { ToolAccess, ToolServer } from './tool-server.ts';
import type { TurnRecord } from './turn-record.ts';

export interface Surroundings {
  client: SproutClient;
  self: Identity;
  tools: ToolServer;
  instructions: string;
  /** Each conversation works in a folder of its own under this one. */
  folder: string;
}

type Input = Record<string, unknown>;

/** A message for the asking channel goes to the asking thread, unless it names another. */
function aimedAtThread(operation: Operation, input: Input, { channel, ask }: Offer): Input {
  if (operation.name !== 'send_message' || input.parent_event_id || typeof input.channel_id !== 'string') return input;
  const isAskingChannel = [channel.id, channelNameKey(channel.name)].includes(channelNameKey(input.channel_id));
  return isAskingChannel ? { ...input, channel_id: channel.id, parent_event_id: ask.event_id } : input;
}

/** One thread, as one ACP session of one agent process. */
export class Conversation {
  readonly agent: AgentProcess;
  readonly #surroundings: Surroundings;
  readonly #access: ToolAccess;
  #sessionId: string | undefined;
  #seenUpTo = 0;
  #turn: { offer: Offer; record: TurnRecord } | undefined;

  constructor(agent: AgentProcess, surroundings: Surroundings) {
    const { self, instructions, tools } = surroundings;
    this.agent = agent;
    this.#surroundings = surroundings;
    this.#access = tools.grant({
      caller: self,
      instructions,
      call: (operation, input) => this.#callTool(operation, input),
    });
  }

  async prompt(offer: Offer, record: TurnRecord, signal: AbortSignal): ReturnType<AgentProcess['prompt']> {
    const { self, instructions } = this.#surroundings;
    const { sessionCapabilities, mcpCapabilities } = this.agent.capabilities;
    const isFirst = this.#seenUpTo === 0;
    this.#sessionId ??= await this.#openSession(offer.thread_id);
    if (signal.aborted) return 'cancelled';
    const unseen = offer.thread.filter(
      ({ seq, pubkey }) => isFirst || (seq > this.#seenUpTo && pubkey !== self.pubkey),
    );
    const lacksInstructions = isFirst && !sessionCapabilities?.systemPrompt && !mcpCapabilities?.http;
    const text = (lacksInstructions ? `${instructions}\n\n` : '') + promptFor(offer, unseen);
    this.#seenUpTo = Math.max(this.#seenUpTo, offer.ask.seq);
    this.#turn = { offer, record };
    log.info(`prompting agent for channel ${offer.channel.id} (session ${this.#sessionId}, 1 event(s))`);
    try {
      return await this.agent.prompt(this.#sessionId, text, record);
    } finally {
      this.#turn = undefined;
    }
  }

  close(): void {
    this.#access.revoke();
    if (this.#sessionId !== undefined) this.agent.closeSession(this.#sessionId);
  }

  async #openSession(threadId: string): Promise<string> {
    const { folder, instructions } = this.#surroundings;
    const { sessionCapabilities, mcpCapabilities } = this.agent.capabilities;
    const cwd = join(folder, threadId.slice(0, 16));
    await mkdir(cwd, { recursive: true });
    return this.agent.newSession({
      cwd,
      mcpServers: mcpCapabilities?.http ? [this.#access.server] : [],
      ...(sessionCapabilities?.systemPrompt && {
        systemPrompt: { mode: 'append', content: [{ type: 'text', text: instructions }] },
      }),
    });
  }

  async #callTool(operation: Operation, input: Input): Promise<Outcome<Input>> {
    if (!this.#turn) return LEASE_LOST;
    const { offer, record } = this.#turn;
    record.toolCallBegan();
    const binding = { lease: offer.lease };
    const output = await this.#surroundings.client.invoke(operation, aimedAtThread(operation, input, offer), {
      binding,
    });
    if (operation.signs && !isRefusal(output) && output.root_event_id === offer.thread_id) record.postedInThread();
    return output;
  }
}
