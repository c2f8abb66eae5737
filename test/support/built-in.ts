import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished } from 'vitest';
import { startHarness } from './harness.ts';
import { scratchFolder } from './processes.ts';
import { startProvider } from './provider.ts';
import { unique } from './relay.ts';

export const PLACES = ['hosted', 'on a machine'];

async function onAMachine(owner, model, { persona, mcp_servers, env }) {
  const agent = await owner.mint();
  const config = join(scratchFolder(), 'mcp.json');
  writeFileSync(config, JSON.stringify({ mcpServers: mcp_servers ?? {} }));
  const harness = await startHarness(agent, {
    ...model.env,
    HOME: scratchFolder(),
    SPROUT_ACP_AGENT_COMMAND: '',
    SPROUT_ACP_SYSTEM_PROMPT: persona ?? '',
    SPROUT_ACP_MCP_CONFIG: config,
    ...env,
  });
  onTestFinished(() => harness.stop());
  return agent;
}

async function hosted(owner, model, { env: _env, ...setup }) {
  const agent = await owner.call('create_hosted_agent', { name: unique('hosted'), ...model.setup, ...setup });
  // Its turns would otherwise keep their places in the pool.
  onTestFinished(() => owner.client.call('delete_agent', { agent: agent.pubkey }));
  return agent;
}

/** The built-in agent with a scripted model, and a channel to ask it in. */
export async function builtIn(owner, place, decide, { wire, ...setup } = {}) {
  const [model, channel] = await Promise.all([startProvider(decide, wire), owner.channel()]);
  const agent = await (place === 'hosted' ? hosted : onAMachine)(owner, model, setup);
  const mention = (content, more, where = channel) => owner.post(where, content, { mentions: [agent.pubkey], ...more });
  async function ended(receipt) {
    const ending = await owner.ending(receipt, agent);
    const read = () => owner.call('get_run', { run_id: ending.run_id });
    if (ending.run_id) await expect.poll(async () => (await read()).completed_at).not.toBeNull();
    return { ...ending, receipt, read, run: ending.run_id && (await read()) };
  }
  return {
    ...agent,
    model,
    channel,
    mention,
    ended,
    ask: async (content = 'Go', more, where) => ended(await mention(content, more, where)),
    openDm: async () => ({ id: (await owner.call('open_dm', { pubkeys: [agent.pubkey] })).channel_id }),
    change: (fields) => owner.call('update_agent', { agent: agent.pubkey, ...fields }),
    requested: (count) => expect.poll(() => model.requests.length).toBeGreaterThanOrEqual(count),
  };
}
