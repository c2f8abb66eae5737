import type * as acp from '@agentclientprotocol/sdk';
import type { AgentProcess } from './agent-process.ts';
import { type HarnessConfig, named } from './config.ts';
import { BadSetting } from './faults.ts';
import { log } from './log.ts';

/** `models` is what agents answered before ACP had config options. Gemini still does. */
type Opened = acp.ResumeSessionResponse & { models?: { availableModels: { modelId: string; name: string }[] } };

interface Choices {
  options: { value: string; name: string }[];
  choose(value: string): Promise<unknown>;
}

function choicesOf({ rpc }: AgentProcess, sessionId: string, opened: Opened, category: 'model' | 'mode'): Choices {
  const option = opened.configOptions?.find((each) => each.category === category);
  if (option?.type === 'select') {
    return {
      options: option.options.flatMap((each) => ('group' in each ? each.options : each)),
      choose: (value) => rpc.request('session/set_config_option', { sessionId, configId: option.id, value }),
    };
  }
  if (category === 'mode') {
    return {
      options: opened.modes?.availableModes.map(({ id, name }) => ({ value: id, name })) ?? [],
      choose: (modeId) => rpc.request('session/set_mode', { sessionId, modeId }),
    };
  }
  return {
    options: opened.models?.availableModels.map(({ modelId, name }) => ({ value: modelId, name })) ?? [],
    choose: (modelId) => rpc.request('session/set_model', { sessionId, modelId }),
  };
}

async function applySettings(
  agent: AgentProcess,
  sessionId: string,
  opened: Opened,
  config: HarnessConfig,
): Promise<void> {
  for (const category of ['model', 'mode'] as const) {
    const wanted = config[category] ?? (category === 'mode' ? agent.quirks.askingMode : undefined);
    if (wanted === undefined) continue;
    const { options, choose } = choicesOf(agent, sessionId, opened, category);
    const chosen =
      options.find(({ value }) => value === wanted) ??
      options.find(({ name }) => name.toLowerCase() === wanted.toLowerCase());
    if (chosen) await choose(chosen.value);
    else if (config[category]) {
      const offered = options.map(({ value }) => value).join(', ') || 'no choice';
      throw new BadSetting(`its harness's ${named(category)} is "${wanted}", and the agent offers ${offered}`);
    }
  }
}

async function reopen(agent: AgentProcess, request: acp.LoadSessionRequest): Promise<Opened | undefined> {
  const { sessionCapabilities, loadSession } = agent.capabilities;
  try {
    if (sessionCapabilities?.resume) return await agent.rpc.request('session/resume', request);
    return loadSession ? ((await agent.rpc.request('session/load', request)) ?? {}) : undefined;
  } catch (error) {
    if (!agent.isRunning) throw error;
    log.warn(`session ${request.sessionId} could not be resumed, so it is rebuilt from the conversation`);
    return undefined;
  }
}

export function closeSession(agent: AgentProcess, sessionId: string): Promise<unknown> | undefined {
  agent.titleListeners.delete(sessionId);
  if (!agent.isRunning || !agent.capabilities.sessionCapabilities?.close) return undefined;
  return agent.rpc.request('session/close', { sessionId }).catch(() => {});
}

/** Resumes or reloads the earlier session if the agent can, and else makes a new one. Gives its id. */
export async function openSession(
  agent: AgentProcess,
  request: acp.NewSessionRequest,
  earlier: string | undefined,
  config: HarnessConfig,
): Promise<string> {
  const reopened = earlier === undefined ? undefined : await reopen(agent, { ...request, sessionId: earlier });
  if (reopened) log.info(`resumed session ${earlier}`);
  const opened = reopened
    ? { ...reopened, sessionId: earlier as string }
    : await agent.rpc.request('session/new', request);
  try {
    await applySettings(agent, opened.sessionId, opened, config);
    return opened.sessionId;
  } catch (error) {
    void closeSession(agent, opened.sessionId);
    throw error;
  }
}
