import { mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { SEEN_KEPT } from '../agent/turns/prompt.ts';
import type { SproutClient } from '../client/client.ts';
import type { CallOperation } from '../mcp/tools.ts';
import { LEASE_LOST, type Offer } from '../protocol/harness.ts';
import type { Identity } from '../protocol/identity.ts';
import { LIMITS } from '../protocol/limits.ts';
import type { AgentProcess } from './agent-process.ts';
import type { HarnessConfig } from './config.ts';
import type { Keeper } from './keeper.ts';
import { closeSession, openSession } from './session.ts';
import { readSession, type SavedSession, writeSession } from './session-file.ts';
import type { ToolAccess, ToolServer } from './tool-server.ts';

// A session that keeps failing may itself be the cause, such as one that has outgrown its model.
const FAULTS_PER_SESSION = 2;

export interface Surroundings {
  config: HarnessConfig;
  client: SproutClient;
  self: Identity;
  tools: ToolServer;
  /** This agent's part of the state folder. */
  folder: string;
  instructions(): string;
}

/** A thread, a DM or a task, as one ACP session. */
export class Conversation {
  readonly keeper: Keeper;
  readonly folder: string;
  /** Set while a turn runs. At any other time the conversation's credential is dead. */
  callTool: CallOperation | undefined;
  readonly #surroundings: Surroundings;
  #saved: SavedSession | undefined;
  #open: { agent: AgentProcess; sessionId: string; access: ToolAccess; instructions: string } | undefined;

  constructor(id: string, keeper: Keeper, surroundings: Surroundings) {
    this.keeper = keeper;
    this.folder = join(surroundings.folder, 'conversations', id.slice(0, 36));
    this.#surroundings = surroundings;
    this.#saved = readSession(this.folder);
  }

  /** The instructions, if they have to go into the prompt since the agent took them by no other way. */
  get missedInstructions(): string | undefined {
    const { agent, access, instructions } = this.#open ?? {};
    const isTold =
      agent?.capabilities.sessionCapabilities?.systemPrompt || access?.isUsed() || this.#saved?.seen.length;
    return isTold ? undefined : instructions;
  }

  get cwd(): string {
    return this.#surroundings.config.cwd ?? join(this.folder, 'work');
  }

  get title(): string | undefined {
    return this.#saved?.title;
  }

  entitle(title: string): void {
    if (this.#saved) this.#save({ ...this.#saved, title: title.slice(0, LIMITS.subjectLength).toWellFormed() });
  }

  hasSeen(eventId: string): boolean {
    return this.#saved?.seen.includes(eventId) ?? false;
  }

  /** Gives the session's id. */
  async open(agent: AgentProcess, { epoch }: Offer): Promise<string> {
    const { config, self, tools } = this.#surroundings;
    const instructions = this.#surroundings.instructions();
    const { cwd } = this;
    const origin = JSON.stringify([agent.name, cwd, epoch]);
    const saved = this.#saved?.origin === origin && this.#saved.faults < FAULTS_PER_SESSION ? this.#saved : undefined;
    if (saved && this.#open?.agent === agent && this.#open.instructions === instructions) return this.#open.sessionId;
    await this.close();
    mkdirSync(config.cwd ? this.folder : cwd, { recursive: true });
    const { sessionCapabilities, mcpCapabilities } = agent.capabilities;
    const call: CallOperation = async (operation, input) => this.callTool?.(operation, input) ?? LEASE_LOST;
    const access = tools.grant(
      { caller: self, instructions, call, isBuiltIn: agent.isBuiltIn },
      mcpCapabilities?.http ? 'http' : 'stdio',
    );
    const systemPrompt = { mode: 'append' as const, content: [{ type: 'text' as const, text: instructions }] };
    const request = {
      cwd,
      mcpServers: [access.server, ...config.mcpServers],
      ...(sessionCapabilities?.systemPrompt && { systemPrompt }),
    };
    const sessionId = await openSession(agent, request, saved?.sessionId, config).catch((error: unknown) => {
      access.revoke();
      throw error;
    });
    this.#open = { agent, sessionId, access, instructions };
    if (sessionId !== saved?.sessionId) this.#save({ sessionId, origin, seen: [], faults: 0 });
    return sessionId;
  }

  remember(eventIds: string[]): void {
    if (this.#saved)
      this.#save({
        ...this.#saved,
        seen: [...new Set([...this.#saved.seen, ...eventIds])].slice(-SEEN_KEPT),
        faults: 0,
      });
  }

  noteFault(): void {
    if (this.#saved) this.#save({ ...this.#saved, faults: this.#saved.faults + 1 });
  }

  async close(): Promise<void> {
    const open = this.#open;
    this.#open = undefined;
    open?.access.revoke();
    if (open) await closeSession(open.agent, open.sessionId);
  }

  #save(saved: SavedSession): void {
    this.#saved = saved;
    mkdirSync(this.folder, { recursive: true });
    writeSession(this.folder, saved);
  }
}
