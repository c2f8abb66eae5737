import { LRUCache } from 'lru-cache';
import { kindOfObject, nameOfObject, type ObjectKind } from '../protocol/archive.ts';
import { WORKSPACE_LOG } from '../protocol/link.ts';
import type { Env } from './env.ts';
import { partName } from './index/parts.ts';
import { WholeIndex } from './index/whole-index.ts';
import type { AgentApi, ArchivedApi, ChannelApi, GatewayApi, LogApi, RunnerApi, WorkspaceApi } from './object-apis.ts';
import { retrying } from './retry.ts';
import { settingsOf } from './settings.ts';

export type Remote<Api> = Pick<Fetcher, 'fetch'> & {
  [Method in keyof Api]: Api[Method] extends (...args: infer Args) => infer Result
    ? (...args: Args) => Promise<Awaited<Result>>
    : never;
};

type Call<Api, Result> = (stub: Remote<Api>) => Promise<Result>;

/**
 * The only way to call a Durable Object; `scripts/checks/layers.ts` reads the direction of calls from its uses.
 * Stubs belong to one request or one object, so each makes its own `Objects`.
 */
export class Objects {
  readonly #env: Env;
  // Calls keep their order only through one stub.
  readonly #stubs = new LRUCache<string, DurableObjectStub>({ maxSize: 1000, sizeCalculation: () => 1 });

  constructor(env: Env) {
    this.#env = env;
  }

  gateway<Result>(number: number, call: Call<GatewayApi, Result>): Promise<Result> {
    return this.#call('GATEWAY', `gateway-${number}`, call);
  }

  runner<Result>(name: string, call: Call<RunnerApi, Result>): Promise<Result> {
    return this.#call('RUNNER', name, call);
  }

  agent<Result>(pubkey: string, call: Call<AgentApi, Result>): Promise<Result> {
    return this.#call('AGENT', pubkey, call);
  }

  channel<Result>(channelId: string, call: Call<ChannelApi, Result>): Promise<Result> {
    return this.#call('CHANNEL', channelId, call);
  }

  workspace<Result>(call: Call<WorkspaceApi, Result>): Promise<Result> {
    return this.#call('WORKSPACE', WORKSPACE_LOG, call);
  }

  /** A channel, or the workspace. */
  log<Result>(name: string, call: Call<LogApi, Result>): Promise<Result> {
    return name === WORKSPACE_LOG ? this.workspace(call) : this.channel(name, call);
  }

  index<Result>(
    call: (index: WholeIndex) => Promise<Result>,
    count: number = settingsOf(this.#env).indexes,
  ): Promise<Result> {
    return call(
      new WholeIndex(count, (number, callPart) => this.#call('INDEX', partName({ number, count }), callPart)),
    );
  }

  /** For the Worker alone, since it reaches every kind. */
  archived<Result>(object: string, call: Call<ArchivedApi, Result>): Promise<Result> {
    return this.#call(kindOfObject(object).toUpperCase() as Uppercase<ObjectKind>, nameOfObject(object), call);
  }

  #call<Api, Result>(
    binding: 'GATEWAY' | 'RUNNER' | 'AGENT' | 'CHANNEL' | 'WORKSPACE' | 'INDEX',
    name: string,
    call: Call<Api, Result>,
  ): Promise<Result> {
    const key = `${binding}:${name}`;
    return retrying(async () => {
      const cached = this.#stubs.get(key);
      const stub = cached ?? this.#env[binding].getByName(name);
      this.#stubs.set(key, stub);
      try {
        return await call(stub as unknown as Remote<Api>);
      } catch (error) {
        if (this.#stubs.get(key) === stub) this.#stubs.delete(key);
        // A stub that has outlived a reset of its object throws that old error for good.
        throw cached ? Object.assign(error as Error, { retryable: true }) : error;
      }
    });
  }
}

/** The request that opens a socket to an object. */
export function upgradeRequest(parameters: Record<string, string> = {}): Request {
  return new Request(`https://object/?${new URLSearchParams(parameters)}`, { headers: { Upgrade: 'websocket' } });
}
