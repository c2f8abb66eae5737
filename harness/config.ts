import { readFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { join, resolve, sep } from 'node:path';
import type { McpServer } from '@agentclientprotocol/sdk';
import type { Relay } from '../client/relay.ts';
import {
  badSetting,
  CREDENTIAL_VARIABLES,
  DEFAULT_RELAY_URL,
  type Environment,
  NO_CREDENTIAL,
  NO_STORED_CREDENTIAL,
  readRelaySettings,
} from '../client/settings.ts';
import { isRefusal, type Outcome, type Refusal } from '../protocol/refusal.ts';
import { readAgentSettings } from './agent-settings.ts';
import { parseMcpConfig } from './mcp-config.ts';
import { PRESETS } from './presets.ts';
import { programPath } from './reaper.ts';
import { flagOf, type Settings, settingsSchema, variableOf } from './settings.ts';

export interface AgentLaunch {
  command: string;
  args: string[];
  env: Environment;
  /** What to try if it does not start. */
  hint: string;
}

export interface HarnessConfig extends Settings {
  relay: Relay;
  /** As the operator wrote it, less anything but the address. */
  relayUrl: string;
  stateDir: string;
  launch: AgentLaunch;
  persona: string | undefined;
  mcpServers: McpServer[];
}

export const named = (name: keyof Settings): string => `${variableOf(name)} (${flagOf(name)})`;

/** The agent reaches the relay through its conversation's tools, never with the harness's own credential. */
function withoutCredentials(env: Environment): Environment {
  const kept: Environment = { ...env, [NO_STORED_CREDENTIAL]: '1' };
  for (const variable of [...CREDENTIAL_VARIABLES, 'SPROUT_RELAY_KEY']) delete kept[variable];
  return kept;
}

function launchOf({ agent, agentCommand, agentArgs }: Settings, env: Environment): Outcome<AgentLaunch> {
  const preset = agent && PRESETS[agent];
  const command = agentCommand ?? preset?.command;
  if (!command) {
    const refusal = readAgentSettings(env);
    const hint = 'To run another agent than the built-in one, use --agent or SPROUT_ACP_AGENT_COMMAND';
    if (isRefusal(refusal)) return { ...refusal, hint: `${refusal.hint}. ${hint}` };
    return { command: process.execPath, args: [programPath('sprout-agent')], env: withoutCredentials(env), hint };
  }
  return {
    command: command.includes(sep) ? resolve(command) : command,
    args: agentArgs?.split(',').map((argument) => argument.trim()) ?? preset?.args ?? [],
    env: withoutCredentials(env),
    hint:
      preset && !agentCommand
        ? `Install it with ${preset.install}`
        : 'Check SPROUT_ACP_AGENT_COMMAND and SPROUT_ACP_AGENT_ARGS',
  };
}

function readFileOf(settings: Settings, name: 'systemPromptFile' | 'mcpConfig'): string | Refusal | undefined {
  const path = settings[name];
  try {
    return path && new TextDecoder().decode(readFileSync(path));
  } catch (error) {
    return badSetting(
      `${named(name)}: cannot read ${path} (${(error as NodeJS.ErrnoException).code})`,
      'Check the path',
    );
  }
}

function serversOf(settings: Settings): Outcome<McpServer[]> {
  const text = readFileOf(settings, 'mcpConfig');
  if (text === undefined || isRefusal(text)) return text ?? [];
  const servers = parseMcpConfig(text);
  return isRefusal(servers) ? badSetting(`${named('mcpConfig')} names a ${servers.message}`, 'Correct it') : servers;
}

function parseSettings(options: Record<string, string | undefined>): Outcome<Settings> {
  const given = Object.entries(options).flatMap(([name, value]) => (value?.trim() ? [[name, value.trim()]] : []));
  const { data, error } = settingsSchema.safeParse(Object.fromEntries(given));
  const [issue] = error?.issues ?? [];
  if (!data) return badSetting(`${named(issue?.path[0] as keyof Settings)} is not valid`, `Give ${issue?.message}`);
  if (data.systemPrompt && data.systemPromptFile) {
    return badSetting(`${named('systemPrompt')} and ${named('systemPromptFile')} are both set`, 'Keep one');
  }
  return data;
}

/** How a harness with these settings would start its agent. */
export function readLaunch(options: Record<string, string | undefined>, env: Environment): Outcome<AgentLaunch> {
  const settings = parseSettings(options);
  return isRefusal(settings) ? settings : launchOf(settings, env);
}

export function readConfig(options: Record<string, string | undefined>, env: Environment): Outcome<HarnessConfig> {
  const settings = parseSettings(options);
  if (isRefusal(settings)) return settings;
  const relay = readRelaySettings({ ...env, SPROUT_RELAY_URL: settings.relayUrl });
  if (isRefusal(relay)) return relay;
  const { url = DEFAULT_RELAY_URL, credential } = relay;
  if (!credential) return NO_CREDENTIAL;
  const launch = launchOf(settings, env);
  if (isRefusal(launch)) return launch;
  const persona = settings.systemPrompt ?? readFileOf(settings, 'systemPromptFile');
  if (isRefusal(persona)) return persona;
  const mcpServers = serversOf(settings);
  if (isRefusal(mcpServers)) return mcpServers;
  return {
    ...settings,
    relay: { url, credential },
    relayUrl: /^ws/i.test(settings.relayUrl ?? '') ? url.replace(/^http/, 'ws') : url,
    stateDir: settings.stateDir ?? join(env.XDG_STATE_HOME || join(homedir(), '.local', 'state'), 'sprout-acp'),
    launch,
    persona: persona?.replaceAll('\r\n', '\n').trim() || undefined,
    mcpServers,
  };
}
