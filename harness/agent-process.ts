import { type ChildProcessByStdio, spawn } from 'node:child_process';
import { once } from 'node:events';
import { Readable, Writable } from 'node:stream';
import { setImmediate } from 'node:timers/promises';
import * as acp from '@agentclientprotocol/sdk';
import { SOFTWARE } from '../protocol/software.ts';
import type { AgentLaunch } from './config.ts';
import { log } from './log.ts';
import { type Quirks, quirksOf } from './presets.ts';
import { endTree, MARK_VARIABLE, type Tree } from './process-tree.ts';
import type { Reaper } from './reaper.ts';

const INITIALIZE_MS = 60_000;

type Child = ChildProcessByStdio<Writable, Readable, null>;

export interface Nursery {
  launch: AgentLaunch;
  reaper: Reaper;
  /** An open file for the agent's standard error, which can quote its conversations. */
  logFile: number;
}

export interface SessionListener {
  onUpdate(update: acp.SessionUpdate): void;
  onPermission(request: acp.RequestPermissionRequest): Promise<acp.RequestPermissionResponse>;
}

/** The SDK hands notifications over a few promise jobs late. This lets those that were read earlier arrive. */
export const earlierUpdatesHandled = (): Promise<void> => setImmediate();

/** One running ACP agent, and the connection to it. */
export class AgentProcess {
  name = '';
  capabilities: acp.AgentCapabilities = {};
  quirks: Quirks = {};
  isBuiltIn = false;
  /** How a message gets into a running turn, if it can. */
  steering: 'extension' | 'prompt' | undefined;
  /** Of the sessions that are in a turn. */
  readonly listeners = new Map<string, SessionListener>();
  /** A title can come after its turn. */
  readonly titleListeners = new Map<string, (title: string) => void>();
  readonly exited: Promise<unknown>;
  readonly #connection: acp.ClientConnection;
  readonly #tree: Tree;
  readonly #forget: () => void;
  #stopped: Promise<void> | undefined;

  private constructor(child: Child, mark: string, reaper: Reaper) {
    this.#tree = { pid: child.pid as number, mark };
    this.#forget = reaper.watch(this.#tree);
    this.#connection = acp
      .client({ name: SOFTWARE.name })
      .onNotification('session/update', ({ params: { sessionId, update } }) => {
        if (update.sessionUpdate === 'notice') log.warn(`the agent notes: ${JSON.stringify(update.title)}`);
        if (update.sessionUpdate === 'session_info_update' && update.title)
          this.titleListeners.get(sessionId)?.(update.title);
        this.listeners.get(sessionId)?.onUpdate(update);
      })
      .onRequest('session/request_permission', async ({ params }) => {
        await earlierUpdatesHandled();
        return this.listeners.get(params.sessionId)?.onPermission(params) ?? { outcome: { outcome: 'cancelled' } };
      })
      .connect(
        acp.ndJsonStream(Writable.toWeb(child.stdin), Readable.toWeb(child.stdout) as ReadableStream<Uint8Array>),
      );
    // Something that the agent started may hold its pipes open after it has gone.
    this.exited = Promise.race([once(child, 'exit'), this.#connection.closed]);
    void this.exited.then(() => this.stop());
  }

  static async spawn({ launch: { command, args, env }, reaper, logFile }: Nursery): Promise<AgentProcess> {
    const mark = crypto.randomUUID();
    const child = spawn(command, args, {
      env: { ...env, [MARK_VARIABLE]: mark },
      stdio: ['pipe', 'pipe', logFile],
      detached: true,
    });
    await once(child, 'spawn');
    return new AgentProcess(child as Child, mark, reaper);
  }

  get isRunning(): boolean {
    return !this.#connection.signal.aborted;
  }

  get rpc(): acp.ClientConnection['agent'] {
    return this.#connection.agent;
  }

  async initialize(): Promise<void> {
    const overdue = setTimeout(() => void this.stop(), INITIALIZE_MS);
    try {
      const request: acp.InitializeRequest = {
        protocolVersion: acp.PROTOCOL_VERSION,
        // Else Codex puts its warnings into the text of its answers.
        clientCapabilities: { session: { notices: {} } },
        clientInfo: SOFTWARE,
      };
      const { protocolVersion, agentCapabilities, agentInfo, _meta } = await this.rpc.request('initialize', request);
      if (protocolVersion !== acp.PROTOCOL_VERSION) throw new Error(`it speaks ACP version ${protocolVersion}, not 1`);
      this.name = agentInfo?.name ?? 'unnamed';
      this.capabilities = agentCapabilities ?? {};
      this.isBuiltIn = _meta?.sprout !== undefined;
      this.quirks = quirksOf(this.name);
      const hasExtension = (_meta?.steering as { supported?: boolean } | undefined)?.supported;
      this.steering = hasExtension ? 'extension' : this.quirks.absorbsPrompts && 'prompt';
      log.info(`agent initialized: ${this.name} ${agentInfo?.version ?? ''}`.trim(), { pid: this.#tree.pid });
    } catch (error) {
      await this.stop();
      throw error;
    } finally {
      clearTimeout(overdue);
    }
  }

  /** Once only: later, its ids may belong to someone else. */
  stop(): Promise<void> {
    this.#stopped ??= earlierUpdatesHandled().then(async () => {
      this.#connection.close(new Error('the agent process exited'));
      await endTree(this.#tree);
      this.#forget();
    });
    return this.#stopped;
  }
}
