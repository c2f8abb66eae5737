import { beforeAll, expect, onTestFinished, test } from 'vitest';
import { signedIn, violationsOn, visit } from '../support/browser.ts';
import { builtIn } from '../support/built-in.ts';
import { actor, gate } from '../support/cast.ts';
import { scratchFolder, start } from '../support/processes.ts';
import { API_KEY, call, inTurn, reporting, startProvider } from '../support/provider.ts';
import { startRelay } from '../support/relay.ts';

let owner;

beforeAll(async () => {
  ({ owner } = await startRelay());
});

const openChannel = ({ channel }) => signedIn(owner, `/c/${channel.id}`);

test('an empty workspace leads its owner to a channel, an agent and an answer', async () => {
  const model = await startProvider(() => 'At your service', { models: ['small', 'large'] });
  const page = await visit((await startRelay()).owner.sign_in_url);
  await page.sees('Three steps');
  expect(await violationsOn(page)).toEqual([]);
  await page.button('Create a channel').click();
  await page.button('Create').click();
  await page.link('Add an agent').click();
  await page.field('Name').fill('Fizz');
  await page.field('Provider').selectOption('openai-compatible');
  await page.field('Base URL').fill(model.setup.base_url);
  await page.field('API key').fill(API_KEY);
  await page.field('Model').fill('large');
  await page.sees('2 models to choose from');
  await page.field('Persona').fill('You are Fizz.');
  await page.button('Create the agent').click();
  await page.sees('This is the start of #general');
  await page.keyboard.type('hello\n');
  await page.sees('At your service');
  await page.getByText('Next:').waitFor({ state: 'detached' });
  expect(model.requests).toMatchObject([{ model: 'large', system: expect.stringContaining('You are Fizz.') }]);
});

test('the command that the page gives attaches a local agent', async () => {
  await owner.channel({ name: 'general' });
  const page = await signedIn(owner, '/agents/new/local');
  await page.field('Name').fill('local');
  await page.field('Program').selectOption({ label: 'A scripted example, which needs no model' });
  await page.button('Get the command').click();
  const harness = start('sh', ['-c', await page.locator('.copyable code').innerText()], {
    env: { HOME: scratchFolder() },
  });
  onTestFinished(() => harness.stop());
  await page.button('Ask @local').click();
  await page.sees('This is the start of #general');
  await page.keyboard.type('what is 700 + 77?\n');
  await page.sees('777');
  await page.link(/^1 reply/).click();
  await page.sees('Ask local', page.thread);
  await page.say('and 800 + 88?', 'Reply…');
  await page.sees('888', page.thread);
  await page.button('New direct message').click();
  await page.keyboard.type('local\n');
  await page.sees('It answers whatever you write here');
  await page.say('900 + 99');
  await page.row('999').waitFor();
  await page.locator('.ask').getByText('done').waitFor();
  expect(await page.getByRole('main').getByText('999').count()).toBe(1);
});

test('an agent streams with its plan and calls folded away, is stopped, and is tried again', async () => {
  const seen = gate();
  async function* text() {
    yield 'So far';
    await seen.passed;
    yield ', so good';
    await gate().passed;
  }
  const plan = (status) => ['plan', { steps: [{ content: 'Look around', status }] }];
  const replies = [
    { calls: [plan('running'), ['list_channels', {}]] },
    { text: text() },
    { calls: [plan('done')] },
    'Whole',
  ];
  const agent = await builtIn(owner, 'hosted', inTurn(...replies));
  const page = await openChannel(agent);
  await page.say(`@${agent.name} go`);
  await Promise.all([page.sees('So far'), page.sees('working')]);
  seen.open();
  await page.sees('So far, so good');
  expect(await page.getByText('list_channels').count()).toBe(0);
  await page.button('Step 1 of 1: Look around').click();
  await page.sees('list_channels');
  await page.button('Stop').click();
  await agent.model.requests[1].closed;
  await page.button('Retry').click();
  await page.sees('Whole');
  await page.link('Open the run').click();
  await page.locator('.panel').getByText('Whole').waitFor();
});

test('a permission is granted on its card, which shows others neither the command nor buttons', async () => {
  const agent = await builtIn(owner, 'on a machine', reporting(['shell', { command: 'echo $((6 * 7))00' }]));
  const page = await openChannel(agent);
  const { event_id } = await agent.mention('Go');
  const onlooker = await signedIn(await owner.mint({ person: true }), `/c/${agent.channel.id}/t/${event_id}`);
  await Promise.all([page.sees('echo $((6 * 7))'), onlooker.sees('Permission needed')]);
  expect([
    await violationsOn(page),
    await onlooker.getByText('echo').count(),
    await onlooker.button('Allow').count(),
  ]).toEqual([[], 0, 0]);
  await page.button('Allow').click();
  await Promise.all([page.sees('4200'), onlooker.sees('was allowed once')]);
});

test('a refusal and a failure say why, and the failure needs its asker', async () => {
  const agent = await builtIn(owner, 'hosted', inTurn({ error: 'denied' }, 'Mended'));
  const stranger = await signedIn(await owner.mint({ person: true }), `/c/${agent.channel.id}`);
  await stranger.say(`@${agent.name} go`);
  await stranger.locator('.ask').getByText('refused', { exact: true }).waitFor();
  const page = await openChannel(agent);
  await page.getByRole('button', { name: /^Let .* ask it$/ }).click();
  await page.getByRole('button', { name: /^Let / }).waitFor({ state: 'detached' });
  await page.link('Needs you').click();
  await agent.ask();
  await page.sees('answered 401');
  await page.button('Retry').click();
  await page.sees('Mended');
});

test('a chain that has stopped is ended on its card', async () => {
  const [ping, pong] = [await actor(owner, () => `@${pong.name} over`), await actor(owner, () => `@${ping.name} over`)];
  const channel = await owner.channel();
  const page = await openChannel({ channel });
  await page.say(`@${ping.name} go`);
  await page.sees('A chain of agents has stopped');
  await owner.call('mark_read', { channel_id: channel.id });
  await page.reload();
  expect(await page.locator('.decision').innerText()).not.toContain('!continue');
  await page.button('Stop the chain').click();
  await page.getByRole('link', { name: 'replies' }).click();
  await page.sees('ended all of it');
});

test('a workflow shows its mistake in place, is approved, and shows each step', async () => {
  const channel = await owner.channel();
  const page = await signedIn(owner, '/workflows/new');
  await page.field('Channel').selectOption(channel.id);
  const editor = page.getByRole('textbox', { name: 'Definition' });
  const sound = await editor.inputValue();
  await editor.fill(sound.replace('in_thread', 'in_tread'));
  await page.sees(/Line 12: .*in_tread.*in_thread/);
  expect(await page.locator('.mistaken').textContent()).toContain('in_tread');
  await editor.fill(sound);
  await page.sees('No mistakes');
  await page.button('Save').click();
  await page.sees('It has not run yet');
  const chat = await openChannel({ channel });
  await chat.say('ship it');
  await chat.button('Approve').click();
  await chat.link(/^\d repl/).click();
  await chat.row('Approved, and on its way').getByText('automated').waitFor();
  await expect
    .poll(() => page.locator('.trace li').allTextContents())
    .toEqual([expect.stringMatching(/^done approve.*approved: true/), expect.stringMatching(/^done announce/)]);
});

test('a trigger is made, fired, changed, paused and deleted', async () => {
  const agent = await builtIn(owner, 'hosted', () => 'Digest');
  const page = await signedIn(owner, '/triggers');
  await page.button('New trigger').click();
  await page.field('Name').fill('Daily');
  await page.field('Weekly').fill('mon-fri 09:30');
  await page.field('Agent').selectOption(agent.name);
  await page.field('Prompt').fill('Sum up');
  await page.button('Save').click();
  await page.sees('Next');
  await page.button('Fire now').click();
  await page.locator('.row').getByText('done').waitFor();
  await page.button('Change').click();
  await page.field('Kind').selectOption('interval');
  await page.field('Interval').fill('2h');
  expect(await page.field('Agent').inputValue()).toBe(agent.name);
  await page.button('Save').click();
  await page.sees('Every 2h');
  await page.button('Pause').click();
  await page.sees('paused');
  await page.button('Delete').click();
  await page.button('Delete', page.dialog).click();
  await page.sees('No triggers yet');
});

test("a run's page shows its tasks and children, and the usage page what they cost", async () => {
  const helper = await actor(owner, (turn) => turn.complete(turn, 'Helped').then(() => {}));
  const calls = [
    ['send_agent_message', { to: helper.name, kind: 'task', body: 'Count the seeds' }],
    ['delegate', { brief: 'Weigh them', title: 'Weighing' }],
  ];
  const agent = await builtIn(owner, 'hosted', ({ last }) => (last.endsWith('Go') ? { calls } : 'Fine'));
  const { run_id } = await agent.ask();
  const page = await signedIn(owner, `/runs/${run_id}`);
  await Promise.all([page.link('Count the seeds').waitFor(), page.link('Weighing').waitFor()]);
  await page.link('Usage').click();
  await page.getByRole('img', { name: new RegExp(`${agent.name} \\d+`) }).waitFor();
});

test('its owner changes an agent, its gate, its budget and its memory, pauses it and deletes it', async () => {
  const [friend, model] = [await owner.mint({ person: true }), await startProvider(() => call('whoami'))];
  const { pubkey: agent } = await owner.call('create_hosted_agent', { name: 'managed', ...model.setup });
  const listed = async () =>
    (await owner.call('list_agents', { limit: 500 })).agents.find(({ pubkey }) => pubkey === agent);
  const page = await signedIn(owner, `/agents/${agent}`);
  await page.field('Description').fill('Managed');
  await page.button('Save the persona').click();
  await page.field('Model').fill('other');
  await page.button('Save the model').click();
  await page.field('Who may ask it').selectOption('allowlist');
  await page.getByRole('checkbox', { name: friend.name }).check();
  await page.button('Save who may ask').click();
  await page.field('Runs a day').fill('5');
  await page.field('Tokens a day').clear();
  await page.button('Save the budget').click();
  await page.button('Pause').click();
  await expect.poll(listed).toMatchObject({
    description: 'Managed',
    allowlist: [{ pubkey: friend.pubkey }],
    daily_runs: 5,
    daily_tokens: null,
    hosted: 'paused',
  });
  expect(await owner.call('get_hosting', { agent })).toMatchObject({ model: 'other', provider: 'openai-compatible' });
  await page.link('Memory').click();
  await page.button('Add a file').click();
  await page.field('Path').fill('team.md');
  await page.field('Text').fill('Tuesdays');
  await page.button('Save').click();
  await page.locator('.row').getByText('Tuesdays').waitFor();
  await page.link('Overview').click();
  await page.button('Delete the agent').click();
  await page.button('Delete').click();
  await expect.poll(listed).toBeUndefined();
});
