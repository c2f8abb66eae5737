#!/usr/bin/env node
import { homedir } from 'node:os';
import { join } from 'node:path';
import { Readable, Writable } from 'node:stream';
import { ndJsonStream } from '@agentclientprotocol/sdk';
import { Command } from 'commander';
import { readAgentSettings } from '../harness/agent-settings.ts';
import { isRefusal, REFUSAL_TABLE, refusalText } from '../protocol/refusal.ts';
import { SOFTWARE } from '../protocol/software.ts';
import { serveAcp } from './agent/serve.ts';
import { webOf } from './agent/web.ts';

new Command('sprout-agent')
  .description(
    'The built-in agent, for sprout-acp or an editor. It speaks ACP on its standard streams, and reads SPROUT_AGENT_PROVIDER, SPROUT_AGENT_MODEL, SPROUT_AGENT_API_KEY and SPROUT_AGENT_BASE_URL.',
  )
  .version(SOFTWARE.version)
  .exitOverride(({ exitCode }) => process.exit(exitCode === 0 ? 0 : REFUSAL_TABLE.invalid_input.exitCode))
  .parse();

const { env } = process;
const settings = readAgentSettings(env);
if (isRefusal(settings)) {
  console.error(`sprout-agent: ${refusalText(settings)}`);
  process.exit(REFUSAL_TABLE[settings.refused].exitCode);
}

const web = webOf({ ...env });
// No command inherits a key, under whatever name it was set.
for (const [name, value] of Object.entries(env))
  if (name === 'SPROUT_CRAWLER_TOKEN' || (settings.apiKey && value?.trim() === settings.apiKey)) delete env[name];

const stop = new AbortController();
for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.once(signal, () => stop.abort());

const stream = ndJsonStream(
  Writable.toWeb(process.stdout),
  Readable.toWeb(process.stdin) as ReadableStream<Uint8Array>,
);
const stateDir =
  env.SPROUT_AGENT_STATE_DIR || join(env.XDG_STATE_HOME || join(homedir(), '.local', 'state'), 'sprout-agent');
await serveAcp(stream, { model: { ...settings, fetch }, web }, stateDir, stop.signal);
process.exit(0);
