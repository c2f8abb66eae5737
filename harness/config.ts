import type { Relay } from '../client/relay.ts';
import {
  badSetting,
  CREDENTIAL_VARIABLES,
  DEFAULT_RELAY_URL,
  type Environment,
  NO_CREDENTIAL,
  NO_LOCAL_OWNER,
  readRelaySettings,
} from '../client/settings.ts';
import { isRefusal, type Outcome } from '../protocol/refusal.ts';

const DEFAULT_TURN_SECONDS = 3600;
const LONGEST_TURN_SECONDS = 7 * 86_400;
const GATES = ['owner', 'allowlist', 'members'];

export const SETTINGS = [
  { flag: '--relay-url <url>', variable: 'SPROUT_RELAY_URL', meaning: `the relay (default: ${DEFAULT_RELAY_URL})` },
  { flag: '--agent-command <program>', variable: 'SPROUT_ACP_AGENT_COMMAND', meaning: 'the ACP agent to start' },
  { flag: '--agent-args <list>', variable: 'SPROUT_ACP_AGENT_ARGS', meaning: 'its arguments, comma-separated' },
  {
    flag: '--turn-timeout <seconds>',
    variable: 'SPROUT_ACP_TURN_TIMEOUT',
    meaning: `a turn's total time (default: ${DEFAULT_TURN_SECONDS})`,
  },
  {
    flag: '--respond-to <gate>',
    variable: 'SPROUT_ACP_RESPOND_TO',
    meaning: `${GATES.join(', ')}; it never widens the relay's gate`,
  },
  { flag: '--system-prompt <text>', variable: 'SPROUT_ACP_SYSTEM_PROMPT', meaning: "the agent's persona" },
] as const;

export type HarnessOptions = Partial<
  Record<'relayUrl' | 'agentCommand' | 'agentArgs' | 'turnTimeout' | 'respondTo' | 'systemPrompt', string>
>;

export interface AgentLaunch {
  command: string;
  args: string[];
  env: Environment;
}

export interface HarnessConfig {
  relay: Relay;
  launch: AgentLaunch;
  turnSeconds: number;
  persona: string | undefined;
}

/** The agent reaches the relay through its conversation's tools, never with the harness's own credential. */
function withoutCredentials(env: Environment): Environment {
  const kept: Environment = { ...env, [NO_LOCAL_OWNER]: '1' };
  for (const variable of [...CREDENTIAL_VARIABLES, 'SPROUT_RELAY_KEY']) delete kept[variable];
  return kept;
}

export function readConfig(options: HarnessOptions, env: Environment): Outcome<HarnessConfig> {
  const settings = readRelaySettings({ ...env, SPROUT_RELAY_URL: options.relayUrl });
  if (isRefusal(settings)) return settings;
  const { url = DEFAULT_RELAY_URL, credential } = settings;
  if (!credential) return NO_CREDENTIAL;
  const turnSeconds = Number(options.turnTimeout || DEFAULT_TURN_SECONDS);
  if (!(turnSeconds > 0 && turnSeconds <= LONGEST_TURN_SECONDS)) {
    return badSetting(
      'SPROUT_ACP_TURN_TIMEOUT is not a time',
      `Give seconds, above 0 and up to ${LONGEST_TURN_SECONDS}`,
    );
  }
  if (options.respondTo && !GATES.includes(options.respondTo.trim())) {
    return badSetting('SPROUT_ACP_RESPOND_TO is not a gate', `Give one of ${GATES.join(', ')}`);
  }
  const command = options.agentCommand?.trim();
  if (!command) return badSetting('SPROUT_ACP_AGENT_COMMAND is not set', 'Set it to a program that speaks ACP');
  const args = options.agentArgs?.trim() ? options.agentArgs.split(',').map((argument) => argument.trim()) : [];
  return {
    relay: { url, credential },
    launch: { command, args, env: withoutCredentials(env) },
    turnSeconds,
    persona: options.systemPrompt?.trim() || undefined,
  };
}
