import { type ChildProcess, spawn } from 'node:child_process';
import { once } from 'node:events';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import type { SproutClient } from '../../client/client.ts';
import { DIST } from '../../scripts/local/paths.ts';
import { orThrow } from '../../scripts/local/relay.ts';

/** Agents, each behind a real harness. Hiring one gives its key. */
export class Staff {
  readonly #owner: SproutClient;
  readonly #folder: string;
  readonly #harnesses: ChildProcess[] = [];

  constructor(owner: SproutClient, folder: string) {
    this.#owner = owner;
    this.#folder = folder;
  }

  /** One that answers with the time at which its prompt came. */
  hire(): Promise<string> {
    return this.#attach([
      '--agent-command',
      process.execPath,
      '--agent-args',
      join(import.meta.dirname, 'clock-agent.ts'),
    ]);
  }

  hireBuiltIn(modelUrl: string): Promise<string> {
    return this.#attach([], {
      HOME: this.#folder,
      SPROUT_AGENT_PROVIDER: 'openai-compatible',
      SPROUT_AGENT_MODEL: 'clock',
      SPROUT_AGENT_BASE_URL: modelUrl,
    });
  }

  async #attach(agent: string[], env: NodeJS.ProcessEnv = {}): Promise<string> {
    const { pubkey, nsec } = orThrow(await this.#owner.call('mint_token', { name: `agent-${this.#harnesses.length}` }));
    const harness = spawn(process.execPath, [join(DIST, 'sprout-acp.js'), ...agent, '--state-dir', this.#folder], {
      env: { ...env, PATH: process.env.PATH, SPROUT_RELAY_URL: this.#owner.relay.url, SPROUT_PRIVATE_KEY: nsec },
      stdio: ['ignore', 'ignore', 'pipe'],
    });
    this.#harnesses.push(harness);
    for await (const line of createInterface(harness.stderr)) {
      if (!line.includes('discovered')) continue;
      setImmediate(() => harness.stderr.resume());
      return pubkey;
    }
    throw new Error('a harness ended before it had connected');
  }

  async dismiss(): Promise<void> {
    await Promise.all(this.#harnesses.map((harness) => harness.kill() && once(harness, 'exit')));
  }
}
