import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, describe, expect, test } from 'vitest';
import { SCENARIOS } from '../../scripts/gates/scenarios.ts';
import { Stage } from '../../scripts/gates/stage.ts';
import { builtIn, PLACES } from '../support/built-in.ts';
import { gateModel } from '../support/gate-model.ts';
import { scratchFolder, start } from '../support/processes.ts';
import { API_KEY, startProvider } from '../support/provider.ts';
import { startRelay } from '../support/relay.ts';

let relay;

beforeAll(async () => {
  relay = await startRelay();
});

describe.each(PLACES)('%s', (place) => {
  test.each(Object.keys(SCENARIOS))('the gate %s passes', async (name) => {
    const { pubkey, channel } = await builtIn(relay.owner, place, gateModel);
    await relay.owner.call('add_channel_member', { channel_id: channel.id, pubkey });
    await expect(SCENARIOS[name](new Stage(relay.owner.client, pubkey, channel.id))).resolves.toBeUndefined();
  });
});

async function gate(args, env) {
  const running = start(process.execPath, ['scripts/launch.js', 'gate', ...args], {
    env: { TMPDIR: scratchFolder(), HOME: scratchFolder(), ...env },
  });
  return { code: await running.exited, output: running.output };
}

test('the command runs against a relay with a throwaway agent, and fails where the model does', async () => {
  const model = await startProvider((request) => (request.all.includes('Portugal') ? 'Lisbon' : gateModel(request)));
  const { code, output } = await gate(['--base', relay.url, 'trivial', 'sub-basic'], {
    ...model.env,
    SPROUT_TOKEN: relay.owner.token,
  });
  expect([code, output]).toEqual([1, expect.stringMatching(/^pass {2}trivial\nFAIL {2}sub-basic/)]);
  const [{ agents }, { channels }] = [await relay.owner.call('list_agents'), await relay.owner.call('list_channels')];
  expect([...agents, ...channels].filter(({ name }) => name.startsWith('gate-'))).toEqual([]);
});

test('a recording replays without a provider, holds no key, and fails once it is stale', {
  timeout: 180_000,
}, async () => {
  const [model, folder] = [await startProvider(gateModel, { provider: 'anthropic' }), scratchFolder()];
  const passes = Object.keys(SCENARIOS)
    .map((name) => `pass  ${name}\n`)
    .join('');
  expect(await gate(['--record', folder], model.env)).toEqual({ code: 0, output: passes });
  const asked = model.requests.length;
  expect([await gate(['--replay', folder]), model.requests.length]).toEqual([{ code: 0, output: passes }, asked]);
  for (const file of readdirSync(folder)) expect(readFileSync(join(folder, file), 'utf8')).not.toContain(API_KEY);

  const path = join(folder, 'trivial.json');
  writeFileSync(path, readFileSync(path, 'utf8').replace(/"fingerprint": "./, '"fingerprint": "x'));
  expect(await gate(['--replay', folder, 'trivial', 'memory'])).toEqual({
    code: 1,
    output: expect.stringMatching(/^FAIL {2}trivial: its recording is stale.*\npass {2}memory/),
  });
});
