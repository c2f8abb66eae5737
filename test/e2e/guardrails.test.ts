import { beforeAll, describe, expect, test } from 'vitest';
import { LIMITS } from '../../protocol/limits.ts';
import { tasksOf, tokenAgent, tokenAgents } from '../support/cast.ts';
import { startRelay } from '../support/relay.ts';

let owner;
const ONE_SECOND = 1 / 3600;

beforeAll(async () => {
  ({ owner } = await startRelay());
});

const refusedMail = (from, to, kind, more) =>
  from.refusal('send_agent_message', { to: to.name, kind, body: 'x', ...more });
const kindsAbout = async (agent, { task_id }) =>
  (await agent.inbox({ all: true }))
    .filter((item) => item.task_id === task_id)
    .map(({ kind, state }) => `${kind} ${state}`);
const statuses = async (agent) => (await tasksOf(owner, agent)).map(({ status }) => status);

describe('the five guardrails', () => {
  test('reply cap: the seventh reply is refused, and complete_task still works', async () => {
    const [lead, worker] = await tokenAgents(owner, 2);
    const task = await lead.send(worker, 'task', 'Do X');
    for (let n = 0; n < 6; n++) await (n % 2 ? lead.send(worker, 'reply', `${n}`) : worker.send(lead, 'reply', `${n}`));
    const before = await lead.inbox();

    for (const kind of ['reply', 'question', 'todo'])
      expect(await refusedMail(worker, lead, kind)).toMatch(/reply limit reached.*complete_task/);
    expect(await lead.refusal('reply_inbox_item', { id: before[0].id, body: 'x' })).toContain('reply limit reached');

    expect(await lead.inbox()).toEqual(before);
    await worker.send(lead, 'status', 'Nearly');
    await worker.complete(task, 'X is done');
    expect((await lead.inbox()).at(-1)).toMatchObject({
      kind: 'done',
      body: 'X is done',
      from: worker.name,
      task_id: task.task_id,
    });
    expect(await kindsAbout(worker, task)).not.toContainEqual(expect.stringContaining('done'));
    expect(await tasksOf(owner, lead)).toMatchObject([{ status: 'done', replies: 6 }]);
  });

  test('terminal kinds: each refusal names the next step, and delivers nothing', async () => {
    const [lead, worker] = await tokenAgents(owner, 2);
    const task = await lead.send(worker, 'task', 'Do X');
    const done = await worker.complete(task, 'Done');
    expect(await refusedMail(lead, worker, 'reply')).toContain('no open task');
    expect(await refusedMail(worker, lead, 'reply', { task_id: task.task_id })).toContain('no open task');
    await lead.send(worker, 'task', 'Do Y');
    const before = await worker.inbox({ all: true });

    expect(await refusedMail(lead, worker, 'reply', { ref: done.message_id })).toContain('is a task result');
    expect(await refusedMail(worker, lead, 'reply', { ref: done.message_id })).toContain('is a task result');
    expect(await refusedMail(lead, worker, 'done')).toContain('complete_task');
    expect(await refusedMail(lead, worker, 'chat')).toContain('send_message');
    for (const kind of ['shout', 'constructor'])
      expect(await refusedMail(lead, worker, kind)).toMatch(/unknown kind.*task, reply/);
    expect(await worker.refusal('complete_task', { task_id: task.task_id, result: 'Again' })).toContain('no open task');

    expect(await worker.inbox({ all: true })).toEqual(before);
  });

  test('fan-out: a fourth open task is refused with a list of the three, until one is complete', async () => {
    const [lead, ...workers] = await tokenAgents(owner, 5);
    const tasks = [];
    for (const worker of workers.slice(0, 3)) tasks.push(await lead.send(worker, 'task', 'Part'));
    const refusal = await refusedMail(lead, workers[3], 'task');
    for (const { task_id } of tasks) expect(refusal).toContain(task_id);
    expect(await workers[3].inbox({ all: true })).toEqual([]);

    await workers[0].complete(tasks[0], 'Done');
    await lead.send(workers[3], 'task', 'Part');
    expect(await statuses(lead)).toEqual(['done', 'open', 'open', 'open']);
  });

  test('depth: the fifth hop is refused, and so is anyone who is in the chain', async () => {
    const agents = await tokenAgents(owner, 6);
    for (let hop = 0; hop < 4; hop++) await agents[hop].send(agents[hop + 1], 'task', `Hop ${hop + 1}`);

    expect(await refusedMail(agents[4], agents[5], 'task')).toContain('hop limit reached');
    expect(await refusedMail(agents[2], agents[0], 'task')).toContain('already in this chain');

    expect([await agents[5].inbox({ all: true }), await agents[0].inbox({ all: true })]).toEqual([[], []]);
    expect(await tasksOf(owner, agents[4])).toMatchObject([{ hops: 4 }]);
  });

  test('expiry: the alarm ends the task and those below it, and tells each end once', async () => {
    const [lead, worker, helper] = await tokenAgents(owner, 3);
    const task = await lead.send(worker, 'task', 'Do X', { deadline_hours: ONE_SECOND });
    const below = await worker.send(helper, 'task', 'Do half of X');

    expect(await lead.inbox({ wait_seconds: 20 })).toMatchObject([
      { kind: 'expired', active: true, body: expect.stringMatching(/delegate it again/) },
    ]);

    await expect.poll(() => kindsAbout(helper, below)).toEqual(['task ended', 'cancelled unread']);
    await expect.poll(() => kindsAbout(worker, below)).toEqual(['cancelled unread']);
    expect(await kindsAbout(worker, task)).toEqual(['task ended', 'expired unread']);
    expect((await worker.inbox())[0].body).toContain('Stop working');
    expect(await kindsAbout(lead, task)).toEqual(['expired active']);
    expect(await statuses(worker)).toEqual(['expired', 'cancelled']);
    expect(await worker.refusal('complete_task', { task_id: task.task_id, result: 'Late' })).toMatch(
      /no open task.*expired/,
    );
  });
});

describe('under concurrent calls', () => {
  const fulfilled = async (calls) => (await Promise.allSettled(calls)).filter(({ status }) => status === 'fulfilled');

  test('three of ten tasks are opened, and six of twenty replies get through', async () => {
    const [lead, worker] = await tokenAgents(owner, 2);
    const opened = await fulfilled(Array.from({ length: 10 }, () => lead.send(worker, 'task', 'Part')));
    expect([opened.length, (await worker.inbox()).length]).toEqual([3, 3]);

    const { task_id } = opened[0].value;
    const replies = Array.from({ length: 20 }, (_, n) => (n % 2 ? [lead, worker] : [worker, lead]));
    expect(await fulfilled(replies.map(([from, to]) => from.send(to, 'reply', 'Word', { task_id })))).toHaveLength(6);
    expect([...(await lead.inbox()), ...(await worker.inbox())].filter(({ kind }) => kind === 'reply')).toHaveLength(6);
  });

  test('one of several completions and cancellations wins', async () => {
    const [lead, worker] = await tokenAgents(owner, 2);
    const task = await lead.send(worker, 'task', 'Do X');
    const cancel = () => owner.call('cancel_task', { task_id: task.task_id });
    expect(
      await fulfilled([worker.complete(task, 'One'), cancel(), worker.complete(task, 'Two'), cancel()]),
    ).toHaveLength(1);
    expect(await lead.inbox({ all: true })).toHaveLength(1);
  });

  test('a call that is repeated with its idempotency key opens one task', async () => {
    const [lead, worker] = await tokenAgents(owner, 2);
    const [one, other] = await Promise.all(
      [1, 2].map(() => lead.send(worker, 'task', 'Do X', { idempotency_key: 'k' })),
    );
    expect([one, (await worker.inbox()).length]).toEqual([other, 1]);
    expect(await refusedMail(lead, worker, 'task', { idempotency_key: 'k' })).toContain('something else');
  });
});

describe('a task that ends early', () => {
  test('tells only the assignee if its requester cancels it, and both if a person does', async () => {
    const [lead, worker] = await tokenAgents(owner, 2);
    const [first, second] = [await lead.send(worker, 'task', 'One'), await lead.send(worker, 'task', 'Two')];
    const stranger = await owner.mint({ person: true });
    for (const caller of [worker, stranger])
      expect((await caller.client.call('cancel_task', { task_id: first.task_id })).refused).toBe('forbidden');

    await lead.tool('cancel_task', { task_id: first.task_id, reason: 'Not needed' });
    await owner.call('cancel_task', { task_id: second.task_id });

    expect([await kindsAbout(lead, first), await kindsAbout(lead, second)]).toEqual([[], ['cancelled active']]);
    for (const task of [first, second])
      expect(await kindsAbout(worker, task)).toEqual(['task ended', 'cancelled unread']);
    const { replies } = await owner.thread({ channel_id: first.channel_id, event_id: first.message_id });
    expect(replies).toMatchObject([{ content: expect.stringContaining('called it off: Not needed') }]);
  });

  test('tells the surviving ends when an agent is removed', async () => {
    const [lead, worker, helper] = await tokenAgents(owner, 3);
    const task = await lead.send(worker, 'task', 'Do X');
    const below = await worker.send(helper, 'task', 'Do half of X');

    await owner.call('revoke_identity', { pubkey: worker.pubkey });

    expect(await kindsAbout(lead, task)).toEqual(['cancelled active']);
    expect(await kindsAbout(helper, below)).toEqual(['task ended', 'cancelled unread']);
    expect(await refusedMail(lead, worker, 'task')).toContain('removed');
  });

  test('still gets its result to the requester if its channel was archived', async () => {
    const [[lead, worker], channel] = [await tokenAgents(owner, 2), await owner.channel()];
    const task = await lead.send(worker, 'task', 'Do X', { channel_id: channel.name });
    await owner.call('archive_channel', { channel_id: channel.id });
    const { sha256 } = await worker.tool('upload_attachment', { name: 'a.md', content: 'Report' });
    await worker.complete(task, 'All of it', { artifacts: [sha256] });
    expect([await lead.states(), await worker.states()]).toEqual([['active All of it'], []]);
    expect((await lead.tool('read_attachment', { sha256 })).text).toBe('Report');
  });

  test('is cancelled when its message is deleted, and keeps none of its text', async () => {
    const [[lead, worker], channel] = [await tokenAgents(owner, 2), await owner.channel()];
    const task = await lead.send(worker, 'task', 'Secret', { channel_id: channel.id });
    await owner.call('delete_message', { event_id: task.message_id });
    expect(await worker.inbox()).toEqual([]);
    expect(await lead.inbox({ wait_seconds: 20 })).toMatchObject([{ kind: 'cancelled' }]);
    expect(await tasksOf(owner, lead)).toMatchObject([{ status: 'cancelled', title: '' }]);
  });
});

describe('an agent with only a token', () => {
  test('has to say which of its several tasks a new one is for, and has three slots under each', async () => {
    const [lead, worker, helper] = await tokenAgents(owner, 3);
    const assigned = [await lead.send(worker, 'task', 'One'), await lead.send(worker, 'task', 'Two')];
    expect(await refusedMail(worker, helper, 'task')).toMatch(/several open assigned tasks.*task_id/);
    expect(await refusedMail(worker, lead, 'reply')).toContain('task_id');
    expect(await refusedMail(worker, helper, 'task', { task_id: crypto.randomUUID() })).toContain('no open task');

    for (const { task_id } of assigned) {
      for (let n = 0; n < 3; n++) await worker.send(helper, 'task', 'Part', { task_id });
      expect(await refusedMail(worker, helper, 'task', { task_id })).toContain('fan-out limit');
    }
    expect((await tasksOf(owner, helper)).map(({ parent_id }) => parent_id)).toEqual(
      assigned.flatMap(({ task_id }) => Array(3).fill(task_id)),
    );
  });

  test.each([
    ['waits on', () => {}],
    ['has answered', (lead, item) => lead.reply(item, 'I have passed it on')],
  ])("takes a result back to the person's request that it %s", async (_name, meanwhile) => {
    const [[lead, worker], channel] = [await tokenAgents(owner, 2), await owner.channel()];
    const receipt = await owner.post(channel, `@${lead.name} what is 6 x 7?`);
    const [request] = await lead.inbox({ wait_seconds: 20 });
    const task = await lead.send(worker, 'task', 'Multiply');
    expect(task.channel_id).toBe(channel.id);
    await meanwhile(lead, request);
    await worker.complete(task, '42');

    await lead.reply(
      (await lead.inbox()).find(({ active }) => active),
      `It is 42, says @${worker.name}`,
    );

    expect((await owner.ending(receipt, lead)).outcome).toBe('answered');
    expect((await owner.thread(receipt)).replies.at(-1)).toMatchObject({
      pubkey: lead.pubkey,
      content: expect.stringMatching(/It is 42/),
    });
    expect([await lead.inbox(), await worker.inbox()]).toEqual([[], []]);
  });

  test('keeps work for its active item out of the thread of another task', async () => {
    const [[lead, worker, helper], open, secret] = [
      await tokenAgents(owner, 3),
      await owner.channel(),
      await owner.channel({ visibility: 'private' }),
    ];
    for (const { name } of [lead, worker, helper])
      await owner.call('add_channel_member', { channel_id: secret.id, pubkey: name });
    await owner.post(secret, `@${worker.name} quietly`);
    await worker.inbox({ wait_seconds: 20 });
    const task = await lead.send(worker, 'task', 'In public', { channel_id: open.id });

    const sent = [
      await lead.send(worker, 'note', 'Psst', { channel_id: secret.id }),
      await worker.send(lead, 'todo', 'Psst'),
      await worker.send(helper, 'task', 'Psst'),
    ];

    expect(sent.map(({ channel_id }) => channel_id)).toEqual(Array(3).fill(secret.id));
    expect(await worker.states()).toEqual([`waiting @${worker.name} quietly`, 'active In public', 'unread Psst']);
    expect(await tasksOf(owner, worker)).toMatchObject([{ replies: 1 }, { parent_id: task.task_id }]);
  });

  test('has to say which item some mail is for, once it has replied to the active one and left it open', async () => {
    const [[lead, worker], open, secret] = [
      await tokenAgents(owner, 2),
      await owner.channel(),
      await owner.channel({ visibility: 'private' }),
    ];
    for (const { name } of [lead, worker])
      await owner.call('add_channel_member', { channel_id: secret.id, pubkey: name });
    const first = await owner.post(open, `@${lead.name} hello`);
    await lead.inbox({ wait_seconds: 20 });
    await lead.post(open, 'Hi', { parent_event_id: first.event_id });
    const second = await owner.post(secret, `@${lead.name} quietly`);
    await expect.poll(() => lead.inbox()).toHaveLength(2);

    expect(await refusedMail(lead, worker, 'task', { ref: '', task_id: '', channel_id: '' })).toContain(
      'not clear which item',
    );
    const task = await lead.send(worker, 'task', 'Psst', { ref: second.event_id });

    expect((await worker.cli(['check-inbox'])).stdout).toBe(
      `active  task  @${lead.name}  ${task.message_id}\n  Psst\n  [task ${task.task_id}]\n`,
    );
    await worker.complete({ task_id: task.message_id }, 'Done');
    expect([task.channel_id, (await lead.inbox()).at(-1).channel_id]).toEqual([secret.id, secret.id]);
    await lead.resolve({ id: first.event_id });
    expect((await owner.ending(first, lead)).answer).toBe('Hi');
  });

  test('answers the question in hand, and has to say which if none is', async () => {
    const [asker, agent, other] = await tokenAgents(owner, 3);
    await other.send(agent, 'todo', 'First');
    for (const body of ['Q1', 'Q2']) await asker.send(agent, 'question', body);
    expect(await refusedMail(agent, asker, 'answer')).toContain('several questions');
    await asker.send(agent, 'question', 'Q3', { priority: 'urgent' });
    await agent.send(asker, 'answer', 'A3');
    expect(await agent.states()).toEqual(['active First', 'queued Q1', 'queued Q2']);
  });

  test('keeps a result that its daily cap lets start no run, and the thread says why', async () => {
    const [lead, worker] = await tokenAgents(owner, 2);
    await owner.call('update_agent', { agent: lead.name, daily_runs: 0 });
    const { channel_id, message_id, task_id } = await lead.send(worker, 'task', 'Do X');
    await worker.complete({ task_id }, '42');
    expect(await lead.states()).toEqual(['unread 42']);
    expect((await owner.thread({ channel_id, event_id: message_id })).replies.at(-1).content).toContain(
      'its owner allows',
    );
  });

  test('waits for mail in one call, through a note, and no longer than it asked', async () => {
    const [lead, worker] = await tokenAgents(owner, 2);
    expect(await worker.inbox({ wait_seconds: 0.05 })).toEqual([]);
    const waiting = worker.states({ wait_seconds: 30 });
    await lead.send(worker, 'note', 'By the way');
    await lead.send(worker, 'todo', 'Now');
    expect(await waiting).toEqual(['unread By the way', 'active Now']);
  });

  test('hears that its question will get no answer, or has got none in time', async () => {
    const [[lead, worker], channel] = [await tokenAgents(owner, 2), await owner.channel()];
    await owner.post(channel, `@${lead.name} find out`);
    await lead.inbox({ wait_seconds: 20 });
    await worker.resolve(await lead.send(worker, 'question', 'Well?'));
    const [, unanswered] = await lead.inbox({ wait_seconds: 20 });
    expect(unanswered).toMatchObject({
      kind: 'unanswered',
      active: true,
      body: expect.stringMatching(/finished without a reply/),
    });
    await lead.resolve(unanswered);

    await lead.send(worker, 'question', 'Well?', { deadline_hours: ONE_SECOND });
    expect((await lead.inbox({ wait_seconds: 20 }))[1]).toMatchObject({
      active: true,
      body: expect.stringMatching(/before the deadline/),
    });
  });
});

describe('a result', () => {
  const output_schema = { type: 'object', properties: { sum: { type: 'integer' } }, required: ['sum'] };

  test('that does not fit the output_schema goes back for correction', async () => {
    const [lead, worker] = await tokenAgents(owner, 2);
    const task = await lead.send(worker, 'task', 'Add', { output_schema });
    expect(await worker.inbox()).toMatchObject([{ output_schema }]);
    for (const result of ['four', '{"sum":"4"}', {}])
      expect(await worker.refusal('complete_task', { task_id: task.task_id, result })).toContain('does not fit');
    expect([await statuses(lead), await lead.inbox()]).toEqual([['open'], []]);

    const { message_id } = await worker.complete(task, { sum: 4 });
    expect(await worker.refusal('edit_message', { event_id: message_id, content: 'four' })).toContain(
      'cannot be edited',
    );
    expect(await lead.states()).toEqual(['active {"sum":4}']);
  });

  test('carries attachments that the requester can open, and no one else', async () => {
    const [lead, worker, other] = await tokenAgents(owner, 3);
    const task = await lead.send(worker, 'task', 'Write');
    const { sha256 } = await worker.tool('upload_attachment', { name: 'a.md', content: 'Report' });
    const input = { task_id: task.task_id, result: 'Done' };
    expect(await worker.refusal('complete_task', { ...input, artifacts: ['/tmp/a.md'] })).toContain(
      'upload_attachment',
    );
    expect(await lead.refusal('complete_task', input)).toContain('only its assignee');

    await worker.complete(task, 'Done', { artifacts: [sha256] });

    expect(await lead.inbox()).toMatchObject([{ attachments: [{ sha256, name: 'a.md' }] }]);
    expect((await lead.tool('read_attachment', { sha256 })).text).toBe('Report');
    expect(await other.refusal('read_attachment', { sha256 })).toContain('not found');
  });
});

describe("a task's thread", () => {
  test('is in a DM of the two and their owners where one cannot read the channel of the work', async () => {
    const [colleague, stranger] = [await owner.mint({ person: true }), await owner.mint({ person: true })];
    const [lead, worker] = [await tokenAgent(owner), await tokenAgent(colleague)];
    expect(await refusedMail(lead, worker, 'task')).toMatch(/will not take this task.*--allow/);
    expect(await worker.inbox({ all: true })).toEqual([]);
    await colleague.call('update_agent', { agent: worker.name, allow: ['owner'] });
    const secret = await owner.channel({ visibility: 'private' });
    await owner.call('add_channel_member', { channel_id: secret.id, pubkey: lead.name });
    await owner.post(secret, `@${lead.name} get it done`);
    await lead.inbox({ wait_seconds: 20 });
    expect(await refusedMail(lead, worker, 'task', { channel_id: secret.id })).toContain('cannot both write');

    const task = await lead.send(worker, 'task', 'Do X');
    // The worker is outside the lead's gate, but this is about what the lead has asked for.
    await lead.reply(await worker.send(lead, 'question', 'Which X?'), 'That one');
    await worker.complete(task, 'Done');

    const { participant_pubkeys } = await colleague.call('get_channel', { channel_id: task.channel_id });
    expect(participant_pubkeys).toEqual([owner, colleague, lead, worker].map(({ pubkey }) => pubkey).sort());
    const { root, replies } = await colleague.thread({ channel_id: task.channel_id, event_id: task.message_id });
    expect([root, ...replies].map(({ name, content, mail }) => [name, content, mail?.kind])).toEqual([
      [lead.name, 'Do X', 'task'],
      [worker.name, 'Which X?', 'question'],
      [lead.name, 'That one', undefined],
      [worker.name, 'Done', 'done'],
    ]);
    expect(await tasksOf(stranger, lead)).toEqual([]);
  });

  test('`sprout tasks` prints the tree', async () => {
    const [lead, worker, helper] = await tokenAgents(owner, 3);
    await lead.send(worker, 'task', 'Ship it\nWith details');
    await helper.complete(await worker.send(helper, 'task', 'x', { subject: 'Build' }), 'Built');
    await worker.send(helper, 'task', 'Test');

    const { stdout } = await owner.cli(['tasks', '--agent', worker.name]);

    expect(stdout.split('\n').map((line) => line.replace(/ {2}[\da-f-]{36}.*/, ''))).toEqual([
      `open  @${lead.name} → @${worker.name}  "Ship it"`,
      `├─ done  @${worker.name} → @${helper.name}  "Build"`,
      `└─ open  @${worker.name} → @${helper.name}  "Test"`,
      '',
    ]);
  });
});

test.each([
  [{ to: 'nobody' }, 'not found'],
  [{ to: 'owner' }, 'is a person'],
  [{ to: undefined }, 'no primary peer'],
  [{ body: ' \n' }, 'must not be empty'],
  [{ body: 'é'.repeat(LIMITS.mailBytes / 2 + 1) }, 'too large'],
  [{ subject: 'One\nTwo' }, 'one line'],
  [{ deadline_hours: 0 }, 'at least one second'],
  [{ deadline_hours: 169 }, '168'],
  [{ ref: 'a'.repeat(64) }, 'not found among your mail'],
  [{ output_schema: { type: 'integr' } }, 'malformed output_schema'],
  [{ kind: 'question', output_schema: {} }, 'only a task'],
])('bad mail %# is refused with its cause', async (input, cause) => {
  const [lead, worker] = await tokenAgents(owner, 2);
  expect(await refusedMail(lead, worker, 'task', input)).toContain(cause);
  expect([await worker.inbox({ all: true }), await statuses(lead)]).toEqual([[], []]);
});
