import { readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, expect, test } from 'vitest';
import { actor, gate, runsOf, settles, staysQuiet, tasksOf, tokenAgent } from '../support/cast.ts';
import { contents, standing, under } from '../support/harness.ts';
import { scratchFolder } from '../support/processes.ts';
import { startRelay } from '../support/relay.ts';

let owner, channel;

beforeAll(async () => {
  ({ owner } = await startRelay());
  channel = await owner.channel();
});

const artifactIn = ({ prompt }) => readFileSync(/is saved at (.+)/.exec(prompt)[1], 'utf8');

async function writeUp(turn, text) {
  writeFileSync(join(turn.cwd, 'report.md'), text);
  await turn.complete(turn, 'See the report', { artifacts: ['report.md'] });
  return 'I am done.';
}

/** Hands each request on to the worker, and reports what comes back. */
const forwarder = (worker, options) =>
  actor(
    owner,
    async (turn) =>
      turn.kind === 'mention' ? void (await turn.send(worker, 'task', turn.body)) : `${turn.kind}: ${turn.body}`,
    options,
  );

const ask = (agent, text, more) => owner.post(channel, text, { mentions: [agent.pubkey], ...more });

test('minimal: one job with an artifact, and thanks by a note that leaves the worker silent', async () => {
  const worker = await actor(owner, (turn) => (turn.kind === 'task' ? writeUp(turn, 'Roses are red') : 'Hello'));
  const lead = await actor(owner, async (turn) => {
    if (turn.kind === 'mention') {
      await turn.send(worker, 'task', 'Write a poem');
      return `I have asked @${worker.name}.`;
    }
    const thanks = { to: worker.name, body: 'Thanks!' };
    expect(await turn.refusal('send_agent_message', { ...thanks, kind: 'reply' })).toContain('no open task');
    expect(await turn.refusal('reply_inbox_item', { id: turn.id, body: 'Thanks!' })).toContain('takes no reply');
    await turn.tool('send_agent_message', { ...thanks, kind: 'note' });
    return `@${worker.name} wrote: ${artifactIn(turn)}`;
  });

  const { stdout } = await owner.cli(['mention', channel.name, lead.name, 'Get me a poem', '--wait']);

  expect(stdout).toContain(`@${worker.name} wrote: Roses are red`);
  await settles(owner, lead, worker);
  expect([lead.heard(), worker.heard()]).toEqual([
    ['mention Get me a poem', 'done See the report'],
    ['task Write a poem'],
  ]);
  expect(lead.turns[1].sessionId).toBe(lead.turns[0].sessionId);
  expect(lead.turns[1].prompt).not.toContain('Get me a poem');
  const [[task], [run], [workersRun]] = [
    await tasksOf(owner, lead),
    await runsOf(owner, lead),
    await runsOf(owner, worker),
  ];
  expect(task).toMatchObject({ status: 'done', replies: 0, channel_id: channel.id, root: run.ask_event_id });
  expect(contents((await owner.thread({ channel_id: channel.id, event_id: task.message_id })).replies)).toEqual([
    'See the report',
  ]);
  expect(contents((await owner.thread({ channel_id: channel.id, event_id: run.ask_event_id })).replies)).toEqual([
    'Thanks!',
    `@${worker.name} wrote: Roses are red`,
  ]);
  expect(workersRun).toMatchObject({
    status: 'succeeded',
    cause: { person: owner.pubkey, path: [lead.pubkey], task: task.id },
  });

  await owner.ask(channel, worker, 'Hello');
  await owner.ask(channel, worker, 'Hello again');
  expect(worker.turns.map(({ prompt }) => prompt.includes('> Thanks!'))).toEqual([false, true, false]);
});

test('pipeline: two research tasks, a synthesis of their artifacts, and a review by a third agent', async () => {
  const second = gate();
  const one = await actor(owner, (turn) => writeUp(turn, 'Cats purr.'));
  const two = await actor(owner, (turn) => second.passed.then(() => writeUp(turn, 'Dogs bark.')));
  const output_schema = { type: 'object', properties: { approved: { type: 'boolean' } }, required: ['approved'] };
  const reviewer = await actor(owner, async (turn) => {
    expect(turn.prompt).toContain(JSON.stringify(output_schema));
    expect(await turn.refusal('complete_task', { task_id: turn.task_id, result: 'Fine' })).toContain('does not fit');
    await turn.complete(turn, { approved: turn.body === 'Cats purr. Dogs bark.' });
  });
  const findings = [];
  const lead = await actor(owner, async (turn) => {
    if (turn.from === reviewer.name) return `${findings.join(' ')} ${turn.body}`;
    if (turn.kind === 'mention') for (const each of [one, two]) await turn.send(each, 'task', 'Research');
    else if (findings.push(artifactIn(turn)) === 2)
      await turn.send(reviewer, 'task', findings.join(' '), { output_schema });
    return 'Still at it';
  });

  const receipt = await ask(lead, 'Compare pets');
  await lead.turn(2);
  await expect
    .poll(async () => (await standing(owner, receipt, 'waiting')).text)
    .toBe(`@${lead.name} is waiting for @${two.name}. It said: "Still at it"`);
  second.open();

  expect((await owner.ending(receipt, lead)).answer).toBe('Cats purr. Dogs bark. {"approved":true}');
  await settles(owner, lead, one, two, reviewer);
  expect((await owner.thread(receipt)).replies).toHaveLength(1);
  expect([lead, one, two, reviewer].map(({ turns }) => turns.length)).toEqual([4, 1, 1, 1]);
  expect(await tasksOf(owner, lead)).toMatchObject(Array(3).fill({ status: 'done', hops: 1, root: receipt.event_id }));
});

test('an item that waits for a task holds up no other, even in its own thread, and outlives a restart', async () => {
  const worker = await tokenAgent(owner);
  const lead = await actor(owner, async (turn) =>
    turn.body === 'Delegate' ? void (await turn.send(worker, 'task', 'Do X')) : `Re: ${turn.body}`,
  );
  const receipt = await ask(lead, 'Delegate');
  await standing(owner, receipt, 'waiting');

  expect((await owner.ask(channel, lead, 'Elsewhere')).ending.answer).toBe('Re: Elsewhere');
  expect((await owner.ask(channel, lead, 'How is it going?', under(receipt))).ending.answer).toBe(
    'Re: How is it going?',
  );
  await staysQuiet(lead);
  await lead.harness.stop('SIGKILL');
  await worker.complete((await worker.inbox())[0], '42');
  await lead.attach();

  expect((await owner.ending(receipt, lead)).answer).toBe('Re: 42');
  expect(lead.turns.at(-1).prompt).toMatch(/in a session that is gone.*\nDelegate/);
});

test('an assignee that owes a result is reminded three times, and then the task is cancelled', async () => {
  const worker = await actor(owner, () => 'Here you are');
  const lead = await forwarder(worker);
  const { ending } = await owner.ask(channel, lead, 'Do X');
  expect(ending.answer).toMatch(/^cancelled: .*no result with complete_task, even after 3 reminders.*Here you are/);
  await settles(owner, lead, worker);
  expect(worker.heard()).toEqual(['task Do X', 'reminder', 'reminder', 'reminder']);
  expect((await worker.inbox({ all: true })).map(({ kind }) => kind)).toEqual(['task']);
});

test("an assignee's failure cancels the tasks below it, and wakes the requester once", async () => {
  const helper = await tokenAgent(owner);
  const worker = await actor(owner, async (turn) => {
    await turn.send(helper, 'task', 'Half of X');
    return [{ stop: 'refusal' }];
  });
  const lead = await forwarder(worker);
  expect((await owner.ask(channel, lead, 'Do X')).ending.answer).toMatch(/^cancelled: .*its model declined/);
  await settles(owner, lead, worker);
  expect([lead.turns.length, worker.turns.length]).toEqual([2, 1]);
  expect((await helper.inbox({ all: true })).map(({ kind }) => kind)).toEqual(['task', 'cancelled']);
});

test.each([
  ['the task is cancelled', ({ task }) => owner.call('cancel_task', { task_id: task.id }), 'answered'],
  ["the requester's run is cancelled", ({ run }) => owner.call('cancel_run', { run_id: run.id }), 'cancelled'],
  ['the owner says !cancel', ({ receipt, lead }) => ask(lead, '!cancel', under(receipt)), 'cancelled'],
])("the assignee's turn is stopped when %s", async (_name, stop, outcome) => {
  const worker = await actor(owner, () => [{ hang: true }]);
  const lead = await forwarder(worker);
  const receipt = await ask(lead, 'Do X');
  await Promise.all([worker.turn(1), standing(owner, receipt, 'waiting')]);

  await stop({ lead, receipt, task: (await tasksOf(owner, lead))[0], run: (await runsOf(owner, lead))[0] });

  await worker.harness.printed(/turn cancelled/);
  expect((await owner.ending(receipt, lead)).outcome).toBe(outcome);
  await settles(owner, lead, worker);
  expect([(await tasksOf(owner, lead))[0].status, worker.turns.length]).toEqual(['cancelled', 1]);
});

test("an assignee's question goes to the session that gave the task, and it waits for the answer unreminded", async () => {
  const answer = gate();
  const worker = await actor(owner, async (turn) => {
    if (turn.kind === 'task') await turn.send(lead, 'question', 'Which colour?');
    else await turn.complete(turn, `Painted ${turn.body}`);
  });
  const lead = await actor(owner, async (turn) => {
    if (turn.kind === 'question') return answer.passed;
    return turn.kind === 'done' ? turn.body : void (await turn.send(worker, 'task', 'Paint'));
  });
  const receipt = await ask(lead, 'Paint the shed');
  await lead.turn(2);
  await staysQuiet(worker);
  answer.open('green');

  expect((await owner.ending(receipt, lead)).answer).toBe('Painted green');
  await settles(owner, lead, worker);
  expect(worker.heard()).toEqual(['task Paint', 'answer green']);
  expect(worker.turns[1].prompt).toContain(`You still owe task_id ${worker.turns[0].task_id}`);
  expect(new Set(lead.turns.map(({ sessionId }) => sessionId)).size).toBe(1);
  expect(await tasksOf(owner, lead)).toMatchObject([{ replies: 2 }]);
});

test('ancestry comes from the lease, even after the task is complete, or through a mention', async () => {
  const [lead, other, refusals] = [await tokenAgent(owner), await tokenAgent(owner), []];
  const taskLead = async (turn) =>
    refusals.push(await turn.refusal('send_agent_message', { to: lead.name, kind: 'task', body: 'Back to you' }));
  const friend = await actor(owner, async (turn) => void (await taskLead(turn)));
  const worker = await actor(owner, async (turn) => {
    await turn.complete(turn, 'Done');
    await taskLead(turn);
    await turn.tool('send_message', { channel_id: channel.id, content: `@${friend.name} you try` });
    await turn.send(other, 'task', 'Follow up', { task_id: crypto.randomUUID() });
  });
  const task = await lead.send(worker, 'task', 'Do X');
  await expect.poll(() => refusals).toEqual(Array(2).fill(expect.stringContaining('already in this chain')));
  await expect.poll(() => tasksOf(owner, other)).toMatchObject([{ parent_id: task.task_id, hops: 2 }]);
});

test('an attempt that follows a crash does not give out its task again', async () => {
  const worker = await tokenAgent(owner);
  const lead = await actor(owner, async (turn) => {
    if (turn.kind === 'done') return turn.body;
    await turn.send(worker, 'task', 'Do X');
    return lead.turns.length === 1 ? [{ crash: true }] : 'Asked';
  });
  const receipt = await ask(lead, 'Go');
  await lead.turn(2);
  await standing(owner, receipt, 'waiting');
  const items = await worker.inbox();
  expect(items).toHaveLength(1);
  await worker.reply(items[0], '42');
  expect((await owner.ending(receipt, lead)).answer).toBe('42');
});

test.each([
  ['is steered into it', 'http,prompt,steer', 1],
  ['gets the next, if the agent cannot be steered', 'http,prompt', 2],
])('a result that comes during the turn %s', async (_name, PUPPET_CAN, turns) => {
  const worker = await tokenAgent(owner);
  const play = async (turn) => {
    if (turn.kind === 'done') return turn.body;
    await worker.complete(await turn.send(worker, 'task', 'Do X'), 'The result');
    return turns === 1 ? [{ steered: 1 }, { tell: 'steers' }] : 'Too early';
  };
  const lead = await actor(owner, play, { env: { PUPPET_CAN } });
  const { replies } = await owner.ask(channel, lead, 'Go');
  await settles(owner, lead);
  expect([contents(replies), lead.turns.length]).toEqual([[expect.stringContaining('The result')], turns]);
});

test('an artifact from outside the working folder is refused, also by way of a link', async () => {
  const [lead, secret] = [await tokenAgent(owner), join(scratchFolder(), 'secret')];
  writeFileSync(secret, 'Hidden');
  const worker = await actor(owner, async (turn) => {
    symlinkSync(secret, join(turn.cwd, 'link'));
    for (const path of [secret, 'link', '../session.json', 'missing', '.']) {
      const refusal = await turn.refusal('complete_task', { task_id: turn.task_id, result: 'x', artifacts: [path] });
      expect(refusal).toContain('not a file inside your working folder');
    }
    await turn.complete(turn, 'Nothing to show');
  });
  await lead.send(worker, 'task', 'Do X');
  expect(await lead.states({ wait_seconds: 20 })).toEqual(['active Nothing to show']);
  await settles(owner, worker);
});

test('an answer that is posted by tool and mentions the asker wakes it once', async () => {
  const helper = await actor(
    owner,
    async ({ tool, from }) => void (await tool('send_message', { channel_id: channel.id, content: `@${from} 42` })),
  );
  const lead = await actor(owner, async (turn) =>
    turn.kind === 'answer' ? 'It is 42' : void (await turn.send(helper, 'question', 'Well?')),
  );
  expect((await owner.ask(channel, lead, 'Go')).ending.answer).toBe('It is 42');
  await settles(owner, lead, helper);
  expect(lead.heard()).toEqual(['mention Go', `answer @${lead.name} 42`]);
});

test("a task opens its requester's gate neither to the assignee's other askers nor to its notes", async () => {
  const stranger = await owner.mint({ person: true });
  const [lead, helper, trusted] = [await tokenAgent(owner), await tokenAgent(stranger), []];
  const play = async (turn) => {
    if (turn.kind === 'task') await turn.send(helper, 'question', 'Wait');
    for (const kind of ['todo', 'status'])
      trusted.push((await turn.send(lead, kind, 'Hello', { task_id: task.task_id })).trusted);
  };
  const worker = await actor(stranger, play, { attached: false });
  for (const { name } of [worker, helper]) await stranger.call('update_agent', { agent: name, allow: ['owner'] });
  const task = await lead.send(worker, 'task', 'Do X');
  await worker.attach();
  await expect.poll(() => trusted).toHaveLength(2);
  await stranger.ask(channel, worker, 'Tell the lead');
  expect(trusted).toEqual([true, false, false, false]);
});

test("a note from another channel is kept out of a colleague's turn, and marked in the owner's", async () => {
  const [agent, peer, colleague] = [await actor(owner), await tokenAgent(owner), await owner.mint({ person: true })];
  await owner.call('update_agent', { agent: agent.name, respond_to: 'members' });
  await peer.send(agent, 'note', 'Secret');
  for (const asker of [colleague, owner]) await asker.ask(channel, agent, 'Any news?');
  expect(agent.turns.map(({ prompt }) => /.*\n> Secret/.exec(prompt)?.[0])).toEqual([
    undefined,
    expect.stringContaining('may be private'),
  ]);
});
