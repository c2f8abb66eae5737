import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { ROOT } from '../../scripts/local/paths.ts';
import { endedRun, startHarness } from '../support/harness.ts';
import { scratchFolder } from '../support/processes.ts';
import { startRelay } from '../support/relay.ts';
import { assistantText, functionCall, startResponsesModel } from '../support/responses-model.ts';

function codexEnv(modelUrl) {
  const home = scratchFolder();
  const config = [
    'model = "scripted"',
    'model_provider = "local"',
    'check_for_update_on_startup = false',
    'web_search = "disabled"',
    'analytics = { enabled = false }',
    'feedback = { enabled = false }',
    'features = { plugins = false, apps = false }',
    `model_providers.local = { name = "local", base_url = "${modelUrl}", wire_api = "responses", env_key = "MODEL_KEY" }`,
  ];
  mkdirSync(join(home, '.codex'));
  writeFileSync(join(home, '.codex/config.toml'), config.join('\n'));
  return {
    HOME: home,
    CODEX_HOME: join(home, '.codex'),
    MODEL_KEY: 'unused',
    NO_BROWSER: '1',
    INITIAL_AGENT_MODE: 'read-only',
    SPROUT_ACP_AGENT_ARGS: join(ROOT, 'node_modules/@agentclientprotocol/codex-acp/dist/index.js'),
  };
}

test('Codex is asked, is allowed one of our tools, and its answer lands in the thread', async () => {
  // Codex makes requests of its own, so the script goes by what a request holds and not by their order.
  const model = await startResponsesModel(({ input, tools = [] }) => {
    const result = input.find(({ type }) => type === 'function_call_output');
    if (result) return assistantText(`Made it: ${/[0-9a-f-]{36}/.exec(JSON.stringify(result.output))}`);
    if (tools.length === 0) return assistantText('A title');
    return functionCall('mcp__sprout', 'create_channel', { name: 'made-by-codex' });
  });
  onTestFinished(model.close);
  const { owner } = await startRelay();
  const [agent, channel] = [await owner.mint(), await owner.channel()];
  const harness = await startHarness(agent, {
    ...codexEnv(model.url),
    SPROUT_ACP_SYSTEM_PROMPT: 'You speak like a pirate.',
  });

  const { ending, replies } = await owner.ask(channel, agent, 'Please make a channel');

  expect(ending.outcome, harness.output).toBe('answered');
  const made = await owner.call('get_channel', { channel_id: 'made-by-codex' });
  expect(made.created_by).toBe(agent.pubkey);
  expect(replies).toMatchObject([{ pubkey: agent.pubkey, content: `Made it: ${made.id}` }]);
  expect(await endedRun(owner, ending)).toMatchObject({ status: 'succeeded', result: `Made it: ${made.id}` });
  const seenByModel = JSON.stringify(model.requests);
  expect(seenByModel).toContain('Please make a channel');
  expect(seenByModel).toContain('You speak like a pirate.');
});
