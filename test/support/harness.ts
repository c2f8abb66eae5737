import { join } from 'node:path';
import { expect } from 'vitest';
import { scratchFolder, startProgram } from './processes.ts';

export const script = (...steps) => JSON.stringify(steps);

/** Reads what a puppet's `tell` step said. */
export const told = (ending) => JSON.parse(ending.answer.slice(3));

export function harnessEnv(agent) {
  return {
    TMPDIR: scratchFolder(),
    SPROUT_RELAY_URL: agent.url.replace('http', 'ws'),
    SPROUT_PRIVATE_KEY: agent.nsec,
    SPROUT_ACP_AGENT_COMMAND: process.execPath,
    SPROUT_ACP_AGENT_ARGS: join(import.meta.dirname, 'puppet-agent.ts'),
  };
}

export async function startHarness(agent, env = {}) {
  const harness = startProgram('sprout-acp', [], { env: { ...harnessEnv(agent), ...env } });
  await harness.printed(/connected to relay/);
  return harness;
}

/** A run's record follows its ending in the channel by one write. */
export async function endedRun(reader, { run_id }) {
  await expect.poll(async () => (await reader.call('get_run', { run_id })).completed_at).not.toBeNull();
  return reader.call('get_run', { run_id });
}
