import { createScheduledController, runInDurableObject } from 'cloudflare:test';
import { env } from 'cloudflare:workers';
import * as fc from 'fast-check';
import { expect, onTestFinished, test, vi } from 'vitest';
import { LIMITS } from '../../protocol/limits.ts';
import worker, { Agent, Channel } from '../../workers/index.ts';
import { agentStub, owner, ringAlarm, rowsOf, skipDeadlines } from '../support/workerd.ts';

const AGENTS = 6;
const [SEED, HISTORIES] = [Number(env.MAIL_SEED || 5), Number(env.MAIL_HISTORIES || 6)];

const pick = (list, number) => list[number % list.length];
const tasksAmong = async (agents) =>
  (
    await env.DB.prepare('SELECT * FROM tasks WHERE requester IN (SELECT value FROM json_each(?))')
      .bind(JSON.stringify(agents.map(({ pubkey }) => pubkey)))
      .all()
  ).results;

/** Each takes the scene, and two arbitrary numbers. */
const MOVES = {
  task: ({ agents, open }, one, other) => {
    const parent = one % 3 > 0 ? pick(open, one) : undefined;
    const from = agents.find(({ pubkey }) => pubkey === parent?.assignee) ?? pick(agents, one);
    return [
      from,
      'send_agent_message',
      { to: pick(agents, other).name, kind: 'task', body: 'Work', task_id: parent?.id },
    ];
  },
  /** Pushes the deepest line of tasks further, to someone who is not in it. */
  deeper: ({ agents, open, named }) => {
    const parent = open.toSorted((one, other) => other.lineage.length - one.lineage.length)[0];
    const to = agents.find(({ pubkey }) => !parent?.chain.includes(pubkey));
    return (
      parent &&
      to && [
        named(parent.assignee),
        'send_agent_message',
        { to: to.name, kind: 'task', body: 'Work', task_id: parent.id },
      ]
    );
  },
  reply: ({ open, named }, one) => {
    const [from, to] = [open[0]?.requester, open[0]?.assignee][one % 2 ? 'slice' : 'toReversed']();
    return from && [named(from), 'send_agent_message', { to, kind: 'reply', body: 'Word', task_id: open[0].id }];
  },
  urgent: ({ agents }, one, other) => [
    pick(agents, one),
    'send_agent_message',
    { to: agents[0].name, kind: pick(['todo', 'question'], other), body: 'Now', priority: 'urgent' },
  ],
  complete: ({ all, named }, one) =>
    all.length > 0 && [named(pick(all, one).assignee), 'complete_task', { task_id: pick(all, one).id, result: 'Done' }],
  cancel: ({ all }, one) => all.length > 0 && [owner, 'cancel_task', { task_id: pick(all, one).id }],
  finish: ({ agents, inboxes }, one, other) => {
    const item = pick(inboxes, one).items.find(({ active, kind }) => active && kind !== 'task');
    return (
      item && [
        pick(agents, one),
        ...(other % 2 ? ['resolve_inbox_item', { id: item.id }] : ['reply_inbox_item', { id: item.id, body: 'Reply' }]),
      ]
    );
  },
  expire:
    ({ agents }, one) =>
    () =>
      skipDeadlines(pick(agents, one)),
  crash:
    ({ agents }, one) =>
    () =>
      runInDurableObject(agentStub(pick(agents, one)), (_instance, state) => state.abort('reset by the test')),
  /** The next hand-over or post fails, before or after it has had its effect. */
  fault:
    ({ faults }, one, other) =>
    () =>
      faults.push({ method: pick(['deliver', 'taskEnded', 'publish'], one), isLate: other % 2 === 0 }),
};

const WEIGHTS = {
  task: 6,
  deeper: 4,
  reply: 6,
  urgent: 7,
  complete: 2,
  cancel: 1,
  finish: 3,
  expire: 1,
  crash: 2,
  fault: 2,
};
const move = fc.tuple(
  fc.oneof(...Object.entries(WEIGHTS).map(([name, weight]) => ({ arbitrary: fc.constant(name), weight }))),
  fc.nat(999),
  fc.nat(999),
);
/** The moves of one wave are made at once. */
const history = fc.array(fc.array(move, { minLength: 2, maxLength: 6 }), { minLength: 14, maxLength: 18 });

function injectFaults() {
  const faults = [];
  const spies = [vi.spyOn(console, 'error').mockImplementation(() => {})];
  for (const [{ prototype }, method] of [
    [Agent, 'deliver'],
    [Agent, 'taskEnded'],
    [Channel, 'publish'],
  ]) {
    const original = prototype[method];
    const faulty = async function (...given) {
      const position = faults.findIndex((fault) => fault.method === method);
      if (position === -1) return original.apply(this, given);
      if (faults.splice(position, 1)[0].isLate) await original.apply(this, given);
      throw new Error('broken by the test');
    };
    spies.push(vi.spyOn(prototype, method).mockImplementation(faulty));
  }
  onTestFinished(() => spies.forEach((spy) => void spy.mockRestore()));
  return faults;
}

function checkLimits(tasks, inboxes, reached) {
  const open = tasks.filter(({ status }) => status === 'open');
  const widest = (key, limit, sizes) => {
    reached[key] = Math.max(reached[key] ?? 0, ...sizes);
    expect(reached[key], key).toBeLessThanOrEqual(limit);
  };
  const parentOf = (task) => tasks.find(({ id }) => id === JSON.parse(task.lineage).at(-1));
  const lineOf = (task) => (task ? [...lineOf(parentOf(task)), task] : []);
  widest(
    'openTasks',
    LIMITS.openTasks,
    [...Map.groupBy(open, ({ slot }) => slot).values()].map(({ length }) => length),
  );
  widest(
    'taskHops',
    LIMITS.taskHops,
    tasks.map((task) => lineOf(task).length),
  );
  widest(
    'repliesPerTask',
    LIMITS.repliesPerTask,
    tasks.map(({ replies }) => JSON.parse(replies).length),
  );
  widest(
    'stackDepth',
    LIMITS.stackDepth,
    inboxes.flatMap(({ stacks }) => stacks.map(({ length }) => length)),
  );
  for (const task of tasks)
    expect(lineOf(parentOf(task)).flatMap(({ requester, assignee }) => [requester, assignee])).not.toContain(
      task.assignee,
    );
  for (const task of open) expect(parentOf(task)?.status ?? 'open').toMatch(/open|done/);
}

/** An item leaves its stack only by ending or by waiting for others. */
async function checkFrames(agent, before, after) {
  expect(after.items.filter(({ active }) => active).length).toBe(after.stacks.length);
  const [was = [], is = []] = [before.stacks[0], after.stacks[0]];
  const isFrame = (id) => before.items.find((item) => item.id === id).state !== 'waiting';
  for (const id of was.filter((each) => isFrame(each) && !is.includes(each))) {
    const { state } = await agent.call('read_inbox_item', { id });
    expect(state, `the frame ${id} was lost`).toMatch(/ended|waiting/);
  }
}

async function play(waves, faults, reached) {
  const agents = await Promise.all(Array.from({ length: AGENTS }, () => owner.mint()));
  const named = (pubkey) => agents.find((agent) => agent.pubkey === pubkey);
  const readInboxes = () => Promise.all(agents.map((agent) => agent.call('check_inbox')));
  const [accepted, endings, firstEnds] = [[], [], new Map()];
  let inboxes = await readInboxes();
  for (const wave of waves) {
    const all = await tasksAmong(agents);
    const scene = { agents, named, inboxes, faults, all, open: all.filter(({ status }) => status === 'open') };
    const make = async ([name, ...numbers]) => {
      const made = MOVES[name](scene, ...numbers);
      if (!Array.isArray(made)) return made && Promise.try(made).catch(() => {});
      const [caller, operation, input] = made;
      const outcome = await caller.client.call(operation, input, { patienceMs: 0 });
      if (outcome.refused) return;
      if (operation === 'send_agent_message')
        accepted.push({
          ...outcome,
          kind: input.kind,
          to: named(input.to) ?? agents.find(({ name }) => name === input.to),
        });
      if (operation.endsWith('_task')) endings.push(input.task_id);
    };
    await Promise.all(wave.map(make));
    const [tasks, before] = [await tasksAmong(agents), inboxes];
    inboxes = await readInboxes();
    checkLimits(tasks, inboxes, reached);
    for (const [n, agent] of agents.entries()) await checkFrames(agent, before[n], inboxes[n]);
    for (const { id, status, ended_at, result_message_id } of tasks) {
      const end = JSON.stringify([status, ended_at, result_message_id]);
      if (status !== 'open' && !firstEnds.has(id)) firstEnds.set(id, end);
      expect(firstEnds.get(id) ?? end).toBe(end);
    }
  }
  faults.length = 0;
  expect(endings).toEqual([...new Set(endings)]);
  return { agents, named, accepted };
}

/** Lets the alarms and the sweep finish what the faults left, and looks at what each agent has been given. */
async function checkOutcome({ agents, named, accepted }, reached) {
  const channels = [...new Set(accepted.map(({ channel_id }) => channel_id))].map((id) => env.CHANNEL.getByName(id));
  const unfinished = async () => {
    await Promise.all([...agents.map(ringAlarm), worker.scheduled(createScheduledController(), env)]);
    const wakes = await Promise.all(channels.map((stub) => rowsOf(stub, 'SELECT seq FROM wakes')));
    return [...wakes.flat(), ...(await env.DB.prepare('SELECT id FROM effects').all()).results];
  };
  await expect.poll(unfinished, { interval: 200 }).toEqual([]);
  const ledgers = new Map();
  for (const agent of agents)
    ledgers.set(
      agent,
      (await rowsOf(agentStub(agent), 'SELECT ask FROM arrivals WHERE ask IS NOT NULL')).map(({ ask }) =>
        JSON.parse(ask),
      ),
    );
  const tasks = await tasksAmong(agents);
  for (const { id, status, requester, assignee, ended_by } of tasks) {
    reached[status] = true;
    for (const end of [requester, assignee]) {
      const news = ledgers.get(named(end)).filter(({ mail, returned }) => returned && mail.id === id);
      expect(news.map(({ mail }) => mail.kind)).toEqual(status === 'open' || ended_by === end ? [] : [status]);
    }
    expect(accepted.filter(({ kind, task_id }) => kind !== 'task' && task_id === id).length).toBeLessThanOrEqual(
      LIMITS.repliesPerTask,
    );
  }
  for (const { kind, to, message_id } of accepted.filter(({ kind }) => kind === 'todo' || kind === 'question'))
    expect((await to.call('read_inbox_item', { id: message_id })).kind).toBe(kind);
  // Whatever is open comes to the top in the end.
  for (const { id, status } of tasks) if (status === 'open') await owner.client.call('cancel_task', { task_id: id });
  const workOff = async () => {
    const left = [];
    for (const agent of agents) {
      const items = (await agent.call('check_inbox')).items.filter(({ state }) => state !== 'unread');
      if (items.length > 0)
        await agent.client.call('resolve_inbox_item', { id: items.find(({ active }) => active).id });
      left.push(...items);
    }
    return left;
  };
  await expect.poll(workOff, { interval: 1 }).toEqual([]);
}

test('random sends, completions, cancels, expiries and crashes pass no limit, end no task twice and lose no frame', {
  timeout: HISTORIES * 60_000,
}, async () => {
  const [faults, reached] = [injectFaults(), {}];
  const property = fc.asyncProperty(history, async (waves) =>
    checkOutcome(await play(waves, faults, reached), reached),
  );
  await fc.assert(property, { seed: SEED, numRuns: HISTORIES, endOnFailure: true });
  // Otherwise the histories would prove nothing.
  const { openTasks, taskHops, repliesPerTask, stackDepth } = LIMITS;
  expect(reached).toEqual({
    openTasks,
    taskHops,
    repliesPerTask,
    stackDepth,
    open: true,
    done: true,
    cancelled: true,
    expired: true,
  });
});
