import { existsSync, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { Argument, Command, Option } from 'commander';
import { baseUrlOf } from '../agent/model-list.ts';
import { SproutClient } from '../client/client.ts';
import { badSetting, readRelaySettings } from '../client/settings.ts';
import { readAgentSettings } from '../harness/agent-settings.ts';
import type { InputOf } from '../operations/catalogue.ts';
import { type Exchange, Recorder } from './gates/recording.ts';
import { SCENARIOS } from './gates/scenarios.ts';
import { Stage } from './gates/stage.ts';
import { buildIfStale } from './local/build.ts';
import { orThrow, startLocalRelay } from './local/relay.ts';

type Model = Pick<InputOf<'create_hosted_agent'>, 'provider' | 'model' | 'base_url' | 'api_key' | 'context_tokens'>;

interface Recording extends Pick<Model, 'provider' | 'model'> {
  exchanges: Exchange[];
}

const command = new Command('npm run gate --')
  .description('Try the built-in agent with the model that the SPROUT_AGENT_* variables name. That spends its tokens.')
  .addArgument(new Argument('[scenarios...]', 'default: all of them').choices(Object.keys(SCENARIOS)))
  .addOption(
    new Option('--base <url>', 'use this running relay, as the person in SPROUT_TOKEN or SPROUT_PRIVATE_KEY').conflicts(
      ['record', 'replay'],
    ),
  )
  .addOption(new Option('--record <dir>', 'keep the replies of each scenario that passes').conflicts('replay'))
  .option('--replay <dir>', 'use those replies, with no provider and no key')
  .parse();
const { base, record, replay } = command.opts<{ base?: string; record?: string; replay?: string }>();
const folder = resolve(process.env.INIT_CWD ?? '.', record ?? replay ?? '.');

const NO_PERSON = badSetting(
  'neither SPROUT_TOKEN nor SPROUT_PRIVATE_KEY is set',
  "Set one to a person's, such as the token in .sprout/owner.json",
);

function chosenModel(): Model {
  const { provider, model, baseUrl, apiKey, contextTokens } = orThrow(readAgentSettings(process.env));
  return { provider, model, base_url: baseUrl, api_key: apiKey, context_tokens: contextTokens };
}

/** With an agent and a channel that are removed afterwards. A recording needs the same names each time. */
async function play(owner: SproutClient, scenario: string, model: Model): Promise<void> {
  const name = base ? `gate-${crypto.randomUUID().slice(0, 8)}` : `gate-${scenario}`;
  const { pubkey: agent } = orThrow(await owner.call('create_hosted_agent', { name, ...model }));
  const channel = await owner.call('create_channel', { name, visibility: 'private' });
  try {
    const { id: channel_id } = orThrow(channel);
    orThrow(await owner.call('add_channel_member', { channel_id, pubkey: agent }));
    const stage = new Stage(owner, agent, channel_id);
    await SCENARIOS[scenario]?.(stage).catch((error: Error) => {
      throw new Error(`${error.message.trim()}\n${stage.dialogue.join('\n')}`.replaceAll('\n', '\n      '));
    });
  } finally {
    await owner.call('delete_agent', { agent });
    if ('id' in channel) await owner.call('delete_channel', { channel_id: channel.id });
  }
}

async function playThroughRecorder(owner: SproutClient, scenario: string): Promise<void> {
  const path = join(folder, `${scenario}.json`);
  if (replay && !existsSync(path)) throw new Error(`${path} is missing: only a scenario that passes is recorded`);
  const { exchanges = [], ...model }: Model & Partial<Recording> = replay
    ? JSON.parse(readFileSync(path, 'utf8'))
    : chosenModel();
  const recorder = new Recorder(record && baseUrlOf({ provider: model.provider, baseUrl: model.base_url, fetch }));
  recorder.exchanges = exchanges;
  const played = play(owner, scenario, { ...model, base_url: await recorder.listen() });
  const [outcome] = await Promise.allSettled([played]);
  await recorder.settle();
  recorder.close();
  if (recorder.isStale)
    throw new Error('its recording is stale: the prompt or the tools have changed. Record it again');
  if (outcome.status === 'rejected') throw outcome.reason;
  if (!record) return;
  mkdirSync(folder, { recursive: true });
  writeFileSync(
    path,
    JSON.stringify({ provider: model.provider, model: model.model, exchanges } satisfies Recording, null, 1),
  );
}

async function playAll(owner: SproutClient): Promise<void> {
  for (const scenario of command.args.length > 0 ? command.args : Object.keys(SCENARIOS)) {
    try {
      await ((record ?? replay) ? playThroughRecorder(owner, scenario) : play(owner, scenario, chosenModel()));
      console.log(`pass  ${scenario}`);
    } catch (error) {
      console.log(`FAIL  ${scenario}: ${(error as Error).message}`);
      process.exitCode = 1;
    }
  }
}

async function playLocally(): Promise<void> {
  await buildIfStale();
  const state = mkdtempSync(join(tmpdir(), 'sprout-gate-'));
  process.on('exit', () => rmSync(state, { recursive: true, force: true }));
  const relay = await startLocalRelay(0, state);
  await playAll(new SproutClient({ url: relay.url, credential: { token: relay.owner.token } })).finally(relay.stop);
}

try {
  if (!replay) chosenModel();
  const { url, credential = NO_PERSON } = base
    ? orThrow(readRelaySettings({ ...process.env, SPROUT_RELAY_URL: base }))
    : {};
  await (url ? playAll(new SproutClient({ url, credential: orThrow(credential) })) : playLocally());
} catch (error) {
  command.error((error as Error).message);
}
