import { mkdirSync, openSync, renameSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { harnessInstructions } from '../agent/turns/prompt.ts';
import { SproutClient } from '../client/client.ts';
import { badSetting } from '../client/settings.ts';
import { checkHarnessIdentity } from '../protocol/harness.ts';
import type { Identity } from '../protocol/identity.ts';
import { untilDecided } from '../protocol/patience.ts';
import { isPassing, isRefusal, type Outcome, type Refusal } from '../protocol/refusal.ts';
import type { AgentProcess } from './agent-process.ts';
import { type HarnessConfig, named } from './config.ts';
import { Conversations } from './conversations.ts';
import { Keeper } from './keeper.ts';
import { LeaseHolder } from './lease-holder.ts';
import { log } from './log.ts';
import { Reaper } from './reaper.ts';
import { ToolServer } from './tool-server.ts';

const AGENT_LOG = 'agent.log';
const AGENT_LOG_BYTES = 10 * 1024 * 1024;

function badCredential({ relay }: SproutClient, { refused, message, hint }: Refusal): Refusal {
  const variable = 'key' in relay.credential ? 'SPROUT_PRIVATE_KEY' : 'SPROUT_TOKEN';
  return { ...badSetting(`${variable} was refused: ${message}`, hint), refused };
}

/** A harness may well start before its relay does, so it waits for one. */
async function identify(client: SproutClient, stop: AbortSignal): Promise<Outcome<Identity>> {
  const ask = (): Promise<Outcome<Identity>> => client.call('whoami', {}, { signal: stop });
  let self = await ask();
  if (isRefusal(self) && isPassing(self)) {
    log.warn(`relay connect error: ${self.message}; trying until it answers`);
    self = await untilDecided(ask, stop);
  }
  const refusal = isRefusal(self) ? self : checkHarnessIdentity(self);
  return refusal ? badCredential(client, refusal) : self;
}

/** The folder holds conversations, so only the operator may read it. */
function openAgentLog(folder: string): Outcome<number> {
  const path = join(folder, AGENT_LOG);
  try {
    mkdirSync(folder, { recursive: true, mode: 0o700 });
    if ((statSync(path, { throwIfNoEntry: false })?.size ?? 0) > AGENT_LOG_BYTES) renameSync(path, `${path}.old`);
    return openSync(path, 'a', 0o600);
  } catch (error) {
    return badSetting(
      `${named('stateDir')}: cannot write to ${folder} (${(error as NodeJS.ErrnoException).code})`,
      'Name a folder that can be written to',
    );
  }
}

function checkServers({ mcpServers }: HarnessConfig, { capabilities }: AgentProcess): Refusal | undefined {
  const unfit = mcpServers.find((server) => 'type' in server && !capabilities.mcpCapabilities?.[server.type]);
  return (
    unfit &&
    badSetting(`${named('mcpConfig')}: the agent cannot reach "${unfit.name}" by its URL`, 'Give it as a command')
  );
}

async function startAgent(config: HarnessConfig, keeper: Keeper, folder: string): Promise<Outcome<AgentProcess>> {
  const { command, hint } = config.launch;
  log.info(`starting ${JSON.stringify(command)}, which has a minute to answer over ACP`);
  try {
    const agent = await keeper.agent();
    return checkServers(config, agent) ?? agent;
  } catch (error) {
    const { message, syscall } = error as NodeJS.ErrnoException;
    return badSetting(
      `failed to spawn agent ${JSON.stringify(command)}: ${message}`,
      syscall ? hint : `${hint}, and see ${join(folder, AGENT_LOG)}`,
    );
  }
}

async function serve(
  config: HarnessConfig,
  client: SproutClient,
  self: Identity,
  stop: AbortSignal,
): Promise<Refusal | undefined> {
  const instance = crypto.randomUUID();
  log.info(
    `sprout-acp starting: relay=${config.relayUrl} harness_pubkey=${self.pubkey} agent_pubkey=${self.pubkey} agent=${self.name}`,
  );
  const folder = join(config.stateDir, self.pubkey.slice(0, 16));
  const logFile = openAgentLog(folder);
  if (isRefusal(logFile)) return logFile;
  let persona: string | null | undefined = config.persona;
  const refreshPersona = async (): Promise<void> => {
    const kept = config.persona
      ? undefined
      : await untilDecided(() => client.call('get_persona', { agent: self.pubkey }), stop);
    if (kept && !isRefusal(kept)) persona = kept.persona;
  };
  const nursery = { launch: config.launch, reaper: new Reaper(), logFile };
  const keeper = new Keeper(nursery);
  const tools = new ToolServer();
  const abandonStart = (): void => void keeper.stop();
  stop.addEventListener('abort', abandonStart);
  try {
    const [agent] = await Promise.all([startAgent(config, keeper, folder), tools.listen(), refreshPersona()]);
    stop.removeEventListener('abort', abandonStart);
    if (isRefusal(agent)) return agent;
    const surroundings = {
      config,
      client,
      self,
      tools,
      folder,
      instructions: () => harnessInstructions(self, persona),
    };
    const hasProcessEach = Boolean(agent.quirks.sharesServersByFolder && config.cwd);
    const conversations = new Conversations(surroundings, nursery, keeper, hasProcessEach);
    const holder = new LeaseHolder(surroundings, conversations, {
      instance,
      steers: agent.steering !== undefined,
      builtIn: agent.isBuiltIn,
      refreshPersona,
    });
    return await holder.serve(stop).finally(() => conversations.stop());
  } finally {
    tools.close();
    await keeper.stop();
  }
}

/** Runs until `stop` aborts or the owner shuts it down. Gives the reason if it had to end sooner. */
export async function runHarness(config: HarnessConfig, stop: AbortSignal): Promise<Refusal | undefined> {
  const client = new SproutClient(config.relay);
  const self = await identify(client, stop);
  const refusal = isRefusal(self) ? self : await serve(config, client, self, stop);
  return stop.aborted ? undefined : refusal;
}
