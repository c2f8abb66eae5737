// Third-party agents as they are published, each pointed at a scripted model and at nothing else.
import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { startChatModel } from './chat-model.ts';
import { scratchFolder } from './processes.ts';
import { startResponsesModel } from './responses-model.ts';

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
    `model_providers.local = { name = "local", base_url = "${modelUrl}/v1", wire_api = "responses", env_key = "MODEL_KEY" }`,
  ];
  mkdirSync(join(home, '.codex'));
  writeFileSync(join(home, '.codex/config.toml'), config.join('\n'));
  return {
    HOME: home,
    CODEX_HOME: join(home, '.codex'),
    MODEL_KEY: 'unused',
    NO_BROWSER: '1',
    INITIAL_AGENT_MODE: 'read-only',
  };
}

function openCodeEnv(modelUrl) {
  const options = { baseURL: `${modelUrl}/v1`, apiKey: 'unused' };
  const config = {
    autoupdate: false,
    share: 'disabled',
    enabled_providers: ['local'],
    model: 'local/scripted',
    permission: { 'sprout_*': 'ask', bash: 'ask', external_directory: 'allow' },
    provider: { local: { npm: '@ai-sdk/openai-compatible', options, models: { scripted: {} } } },
  };
  const disabled = ['AUTOUPDATE', 'MODELS_FETCH', 'DEFAULT_PLUGINS', 'LSP_DOWNLOAD', 'CLAUDE_CODE', 'EXTERNAL_SKILLS'];
  return {
    HOME: scratchFolder(),
    OPENCODE_CONFIG_CONTENT: JSON.stringify(config),
    OPENCODE_PURE: '1',
    ...Object.fromEntries(disabled.map((name) => [`OPENCODE_DISABLE_${name}`, '1'])),
    // It looks for a plugin despite all of the above.
    npm_config_registry: `${modelUrl}/npm/`,
  };
}

export const REAL_AGENTS = {
  codex: {
    startModel: startResponsesModel,
    envFor: codexEnv,
    sproutTool: (tool, input) => ({ namespace: 'mcp__sprout', tool, input }),
    shell: (cmd) => ({
      tool: 'exec_command',
      input: { cmd, sandbox_permissions: 'require_escalated', justification: 'It writes a file' },
    }),
  },
  opencode: {
    startModel: startChatModel,
    envFor: openCodeEnv,
    sproutTool: (tool, input) => ({ tool: `sprout_${tool}`, input }),
    shell: (command) => ({ tool: 'bash', input: { command, description: 'Writes a file' } }),
  },
};
