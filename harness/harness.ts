import { mkdtemp } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { SproutClient } from '../client/client.ts';
import { delayAfter, pause } from '../client/patience.ts';
import { badSetting } from '../client/settings.ts';
import { checkHarnessIdentity } from '../protocol/harness.ts';
import type { Identity } from '../protocol/identity.ts';
import { isPassing, isRefusal, type Outcome, type Refusal } from '../protocol/refusal.ts';
import { AgentProcess } from './agent-process.ts';
import type { HarnessConfig } from './config.ts';
import { LeaseHolder } from './lease-holder.ts';
import { log } from './log.ts';
import { instructionsFor } from './prompt.ts';
import { ToolServer } from './tool-server.ts';
import { Turns } from './turns.ts';

function badCredential({ relay }: SproutClient, { refused, message, hint }: Refusal): Refusal {
  const variable = 'key' in relay.credential ? 'SPROUT_PRIVATE_KEY' : 'SPROUT_TOKEN';
  return { ...badSetting(`${variable} was refused: ${message}`, hint), refused };
}

/** A harness may well start before its relay does, so it waits for one. */
async function identify(client: SproutClient, stop: AbortSignal): Promise<Outcome<Identity> | undefined> {
  for (let failures = 1; !stop.aborted; failures++) {
    const self = await client.call('whoami', {}, { signal: stop });
    const refusal = isRefusal(self) ? self : checkHarnessIdentity(self);
    if (!refusal) return self;
    if (!isPassing(refusal)) return badCredential(client, refusal);
    if (failures === 1) log.warn(`relay connect error: ${refusal.message}; trying until it answers`);
    await pause(delayAfter(refusal, failures, 5000), stop);
  }
  return undefined;
}

function startAgent({ launch }: HarnessConfig, stop: AbortSignal): Promise<Outcome<AgentProcess>> {
  return AgentProcess.start(launch, stop).catch((error: Error) =>
    badSetting(
      `failed to spawn agent ${JSON.stringify(launch.command)}: ${error.message}`,
      'Check SPROUT_ACP_AGENT_COMMAND and SPROUT_ACP_AGENT_ARGS',
    ),
  );
}

/** Runs until `stop` aborts. Gives the reason if it had to end sooner. */
export async function runHarness(config: HarnessConfig, stop: AbortSignal): Promise<Refusal | undefined> {
  const client = new SproutClient(config.relay);
  const self = await identify(client, stop);
  if (!self || isRefusal(self)) return self;
  log.info(`sprout-acp starting: relay=${config.relay.url} agent=${self.name} agent_pubkey=${self.pubkey}`);
  const agent = await startAgent(config, stop);
  if (isRefusal(agent)) return stop.aborted ? undefined : agent;
  const tools = new ToolServer();
  try {
    await tools.listen();
    const folder = await mkdtemp(join(tmpdir(), `sprout-${self.name}-`));
    const turns = new Turns(
      config,
      { client, self, tools, folder, instructions: instructionsFor(self, config.persona) },
      agent,
    );
    return await new LeaseHolder(client, turns).serve(stop).finally(() => turns.stop());
  } finally {
    tools.close();
    await agent.stop();
  }
}
