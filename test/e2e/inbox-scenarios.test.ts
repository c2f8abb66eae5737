import { beforeAll, expect, test } from 'vitest';
import { actor, gate, runsOf, settles, tasksOf } from '../support/cast.ts';
import { startRelay } from '../support/relay.ts';

let owner, channel;
const urgent = { priority: 'urgent' };

beforeAll(async () => {
  ({ owner } = await startRelay());
  channel = await owner.channel();
});

const prompt = (agent, text) => owner.post(channel, text, { mentions: [agent.pubkey] });
const ledger = async (agent) =>
  (await agent.inbox({ all: true }))
    .filter(({ kind }) => !kind.endsWith('tached'))
    .map(({ kind, priority, state }) => `${kind} ${priority} ${state}`);

test('nested work: a task, a question, its answer, urgent work for both, and each frame resumed', async () => {
  const [continuation, tops] = [gate(), []];
  const pib = await actor(owner, ({ kind }) => (kind === 'question' ? 'Blue' : undefined));
  const bop = await actor(owner, async (turn) => {
    const { items, stacks } = await turn.tool('check_inbox');
    tops.push(stacks[0].map((id) => items.find((item) => item.id === id).kind).join(' < '));
    if (turn.kind === 'task') await turn.send(pib, 'question', 'Which colour?');
    if (turn.kind === 'answer') await continuation.passed;
    if (turn.kind === 'reminder') await turn.complete(turn, 'Painted blue');
  });
  const bip = await actor(owner, async (turn) => {
    if (turn.body === 'Paint') await turn.send(bop, 'task', 'Paint the shed');
    if (turn.body === 'Alarm') for (const peer of [bop, pib]) await turn.send(peer, 'todo', 'Close the window', urgent);
    return turn.kind === 'done' ? turn.body : undefined;
  });
  for (const each of [bip, bop, pib]) {
    await each.harness.stop();
    await each.attach();
  }

  const receipt = await prompt(bip, 'Paint');
  await expect.poll(() => tops).toHaveLength(2);
  await owner.ending(await prompt(bip, 'Alarm'), bip);
  continuation.open();

  expect((await owner.ending(receipt, bip)).answer).toBe('Painted blue');
  await settles(owner, bip, bop, pib);
  expect(tops).toEqual(['task', 'task < answer', 'task < todo', 'task']);
  expect(await ledger(bop)).toEqual(['task normal ended', 'answer normal ended', 'todo urgent ended']);
  expect(await ledger(pib)).toEqual(['question normal ended', 'todo urgent ended']);
  const [[task], [asked]] = [await tasksOf(owner, bop), await runsOf(owner, pib)];
  expect([task.status, asked.root_event_id]).toEqual(['done', task.message_id]);
  expect(bop.turns.at(-1)).toMatchObject({ task_id: task.id, sessionId: bop.turns[0].sessionId });
  for (const each of [bip, bop, pib])
    expect(await each.tool('check_inbox')).toEqual({ items: [], stacks: [], more: false });
});

test('conversation: two agents talk by the inbox tools in both directions, and fall quiet after each phase', async () => {
  const read = [];
  const play = (peerOf) => async (turn) => {
    const { id } = (await turn.inbox()).find(({ active }) => active);
    const { kind, from, subject, body, priority, thread_id } = await turn.tool('read_inbox_item', { id });
    read.push({ kind, from, subject, body, priority, thread_id });
    if (kind === 'mention') await turn.tool('send_agent_message', { to: peerOf().name, ...JSON.parse(body) });
    else if (kind === 'question') await turn.reply({ id }, `Re: ${body}`);
    else if (kind === 'todo') await turn.resolve({ id });
    if (kind === 'answer') return `Thanks, @${from}. ${body}`;
    return kind === 'mention' ? undefined : `This is never posted, @${from}`;
  };
  const [ann, bob] = [
    await actor(
      owner,
      play(() => bob),
    ),
    await actor(
      owner,
      play(() => ann),
    ),
  ];
  async function phase(from, to, mail, answer) {
    read.length = 0;
    const receipt = await prompt(from, JSON.stringify(mail));
    const ending = await owner.ending(receipt, from);
    await settles(owner, ann, bob);
    const thread_id = receipt.event_id;
    expect(read.slice(1)).toEqual([
      { priority: 'normal', ...mail, from: from.name, thread_id },
      ...(answer
        ? [{ kind: 'answer', from: to.name, subject: mail.subject, body: answer, priority: 'normal', thread_id }]
        : []),
    ]);
    expect(ending.answer).toBe(answer ? `Thanks, @${to.name}. ${answer}` : null);
    expect([await ann.inbox(), await bob.inbox()]).toEqual([[], []]);
  }

  await phase(ann, bob, { kind: 'question', subject: 'Lunch', body: 'Soup?' }, 'Re: Soup?');
  await phase(bob, ann, { kind: 'question', subject: 'Dinner', body: 'Stew?' }, 'Re: Stew?');
  await phase(ann, bob, { kind: 'todo', subject: 'Fire', body: 'Check the oven', priority: 'urgent' });
  await bob.harness.stop();
  await bob.attach();
  await phase(ann, bob, { kind: 'question', subject: 'Back', body: 'Still there?' }, 'Re: Still there?');
});

test("peer ecology: one game, one urgent task from a referee, a boss who gets no person's prompt, and then quiet", async () => {
  const move = gate();
  const boss = await actor(owner, async (turn) => {
    if (turn.kind === 'task') return void (await turn.complete(turn, 'The score is 1:0'));
    return turn.body.includes('rock') ? 'Paper. I win' : move.passed;
  });
  const bpat = await actor(owner, async (turn) => {
    if (turn.kind === 'mention') await turn.send(boss, 'question', 'One game of RPS?');
    else if (turn.body === 'Go on') await turn.send(boss, 'question', 'I play rock');
    else return `Good game, @${boss.name}: ${turn.body}`;
  });
  const referee = await actor(owner, async (turn) =>
    turn.kind === 'done' ? turn.body : void (await turn.send(boss, 'task', 'Report', urgent)),
  );

  const game = await prompt(bpat, 'Invite the boss to exactly one game, and stop');
  await boss.turn(1);
  const report = await prompt(referee, 'Send the boss one urgent task, and stop');
  await expect.poll(() => ledger(boss)).toHaveLength(2);
  move.open('Go on');

  expect((await owner.ending(game, bpat)).answer).toContain('Paper. I win');
  expect((await owner.ending(report, referee)).answer).toBe('The score is 1:0');
  await settles(owner, boss, bpat, referee);
  expect(await ledger(boss)).toEqual(['question normal ended', 'task urgent ended', 'question normal ended']);
  expect([boss, bpat, referee].map(({ turns }) => turns.length)).toEqual([3, 3, 2]);
});
