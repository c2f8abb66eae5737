import { type ChildProcessByStdio, spawn } from 'node:child_process';
import { once } from 'node:events';
import { Readable, Writable } from 'node:stream';
import { setImmediate } from 'node:timers/promises';
import * as acp from '@agentclientprotocol/sdk';
import { SOFTWARE } from '../protocol/software.ts';
import type { AgentLaunch } from './config.ts';
import { log } from './log.ts';
import { answerPermission, isSproutTool } from './permissions.ts';
import type { TurnRecord } from './turn-record.ts';

const INITIALIZE_MS = 60_000;
const EXIT_GRACE_MS = 2000;

/** The SDK hands notifications over a few promise jobs late. This lets those that were read earlier arrive. */
const earlierUpdatesHandled = (): Promise<void> => setImmediate();

/** One running ACP agent, and the connection to it. */
export class AgentProcess {
  capabilities: acp.AgentCapabilities = {};
  readonly #child: ChildProcessByStdio<Writable, Readable, null>;
  readonly #connection: acp.ClientConnection;
  readonly #turns = new Map<string, TurnRecord>();
  readonly #exited: Promise<unknown>;
  #stopped: Promise<void> | undefined;

  private constructor(child: ChildProcessByStdio<Writable, Readable, null>) {
    this.#child = child;
    this.#exited = once(child, 'exit');
    this.#connection = acp
      .client({ name: SOFTWARE.name })
      .onNotification('session/update', ({ params }) => this.#turns.get(params.sessionId)?.onUpdate(params.update))
      .onRequest('session/request_permission', ({ params }) => this.#decide(params))
      .connect(
        acp.ndJsonStream(Writable.toWeb(child.stdin), Readable.toWeb(child.stdout) as ReadableStream<Uint8Array>),
      );
    // Something that the agent started may hold its pipes open after it has gone.
    void Promise.race([this.#exited, this.#connection.closed]).then(() => this.stop());
  }

  static async start({ command, args, env }: AgentLaunch, signal: AbortSignal): Promise<AgentProcess> {
    // A process group of its own, so that stopping it stops what it started.
    const child = spawn(command, args, { env, stdio: ['pipe', 'pipe', 'inherit'], detached: true });
    await once(child, 'spawn');
    const agent = new AgentProcess(child);
    await agent.#initialize(signal);
    return agent;
  }

  get isRunning(): boolean {
    return !this.#connection.signal.aborted;
  }

  async newSession(request: acp.NewSessionRequest): Promise<string> {
    return (await this.#connection.agent.request('session/new', request)).sessionId;
  }

  closeSession(sessionId: string): void {
    if (!this.capabilities.sessionCapabilities?.close) return;
    this.#connection.agent.request('session/close', { sessionId }).catch(() => {});
  }

  async prompt(sessionId: string, text: string, record: TurnRecord): Promise<acp.StopReason> {
    this.#turns.set(sessionId, record);
    try {
      const prompt: acp.ContentBlock[] = [{ type: 'text', text }];
      return (await this.#connection.agent.request('session/prompt', { sessionId, prompt })).stopReason;
    } finally {
      await earlierUpdatesHandled();
      this.#turns.delete(sessionId);
    }
  }

  cancel(): void {
    for (const sessionId of this.#turns.keys())
      this.#connection.agent.notify('session/cancel', { sessionId }).catch(() => {});
  }

  /** Once only: later, the group's id may belong to someone else. */
  stop(): Promise<void> {
    this.#stopped ??= this.#terminate();
    return this.#stopped;
  }

  async #terminate(): Promise<void> {
    await earlierUpdatesHandled();
    this.#connection.close(new Error('the agent process exited'));
    this.#signalGroup('SIGTERM');
    const overdue = setTimeout(() => this.#signalGroup('SIGKILL'), EXIT_GRACE_MS);
    await this.#exited;
    clearTimeout(overdue);
    this.#signalGroup('SIGKILL');
  }

  async #initialize(signal: AbortSignal): Promise<void> {
    const giveUp = (): void => void this.stop();
    const overdue = setTimeout(giveUp, INITIALIZE_MS);
    signal.addEventListener('abort', giveUp);
    try {
      const request: acp.InitializeRequest = {
        protocolVersion: acp.PROTOCOL_VERSION,
        clientCapabilities: {},
        clientInfo: SOFTWARE,
      };
      const { protocolVersion, agentCapabilities, agentInfo } = await this.#connection.agent.request(
        'initialize',
        request,
      );
      if (protocolVersion !== acp.PROTOCOL_VERSION) throw new Error(`it speaks ACP version ${protocolVersion}, not 1`);
      this.capabilities = agentCapabilities ?? {};
      log.info(`agent initialized: ${agentInfo ? `${agentInfo.name} ${agentInfo.version}` : 'unnamed'}`);
      if (!this.capabilities.mcpCapabilities?.http)
        log.warn('the agent takes no MCP server over HTTP, so it has no Sprout tools');
    } catch (error) {
      await this.stop();
      throw error;
    } finally {
      clearTimeout(overdue);
      signal.removeEventListener('abort', giveUp);
    }
  }

  async #decide(request: acp.RequestPermissionRequest): Promise<acp.RequestPermissionResponse> {
    await earlierUpdatesHandled();
    const record = this.#turns.get(request.sessionId);
    const allow = record !== undefined && isSproutTool(record.join(request.toolCall));
    if (!allow) log.warn(`denied a request to use a tool that is not Sprout's (session ${request.sessionId})`);
    return answerPermission(request, allow);
  }

  #signalGroup(signal: NodeJS.Signals): void {
    try {
      process.kill(-(this.#child.pid as number), signal);
    } catch {
      // The group is gone already.
    }
  }
}
