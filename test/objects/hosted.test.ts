import { runInDurableObject } from 'cloudflare:test';
import { env } from 'cloudflare:workers';
import { expect, test, vi } from 'vitest';
import { Session } from '../../agent/session.ts';
import { Runner } from '../../durable-objects/runner/runner.ts';
import { LIMITS } from '../../protocol/limits.ts';
import { ring, runnerStub, spyOn, stateOf } from '../support/runners.ts';
import { WIRE_FORMATS } from '../support/wire-formats.ts';
import { owner } from '../support/workerd.ts';

const chat = WIRE_FORMATS['openai-compatible'];

async function hire(decide) {
  const toWorker = globalThis.fetch;
  spyOn(globalThis, 'fetch', async (url, init) => {
    if (!String(url).startsWith('https://')) return toWorker(url, init);
    const { said, tools } = chat.read(JSON.parse(init.body));
    const { text, calls = [] } = tools.length > 0 ? decide(said) : { text: 'Title' };
    return new Response((await Array.fromAsync(chat.events({ texts: text ? [text] : [], calls, tokens: 1 }))).join(''));
  });
  const setup = { provider: 'openai-compatible', model: 'm', base_url: 'https://example.com' };
  const agent = await owner.call('create_hosted_agent', { name: crypto.randomUUID(), ...setup });
  const channel = await owner.channel();
  return {
    ...agent,
    channel,
    host: `host:${agent.pubkey}`,
    mention: (content, more) => owner.post(channel, content, { mentions: [agent.pubkey], ...more }),
    statuses: async () => (await owner.call('list_runs', { agent: agent.pubkey })).runs.map(({ status }) => status),
  };
}

const keysOf = (name) =>
  runInDurableObject(runnerStub(name), (_instance, { storage }) => [...storage.kv.list()].map(([key]) => key));

/** Resets the host just before its write number `fatal` to a session. Gives the number of writes. */
async function runResetAt(fatal) {
  const agent = await hire((said) => {
    const all = said.map(({ text }) => text).join('\n');
    if (all.includes('(agent, pubkey')) return { text: `Did ${all.at(-1)}` };
    if (all.includes('Mail from'))
      return {
        text: all
          .match(/Did \w/g)
          .sort()
          .join(' and '),
      };
    if (said.length > 1) return { calls: ['A', 'B'].map((brief) => ['delegate', { brief }]) };
    return { calls: [['send_message', { channel_id: agent.channel.id, content: 'On it' }]] };
  });
  spyOn(console, 'error', () => {});
  const [{ resume }, { note }] = [Runner.prototype, Session.prototype];
  let [writes, state] = [0];
  spyOn(Runner.prototype, 'resume', function () {
    if (this.ctx.id.name === agent.host) state = this.ctx;
    return resume.call(this);
  });
  spyOn(Session.prototype, 'note', function (changes) {
    if (++writes === fatal) state.abort('reset by the test');
    return note.call(this, changes);
  });
  await agent.mention('Go');
  // The alarm would come by itself, after some seconds.
  const statuses = () =>
    ring(agent.host)
      .catch(() => {})
      .then(agent.statuses);
  await expect.poll(statuses).toEqual(Array(3).fill('succeeded'));
  const { messages } = await owner.call('get_channel_history', { channel_id: agent.channel.id });
  const posted = messages.flatMap(({ kind, content }) => (kind === 9 ? content : []));
  expect(posted.sort(), `write ${fatal}`).toEqual(['A', 'B', 'Did A', 'Did A and Did B', 'Did B', 'Go', 'On it']);
  await expect.poll(async () => (await stateOf(agent.host)).alarm).toBeNull();
  vi.restoreAllMocks();
  return writes;
}

test('a hosted agent with two children answers once, if its host is reset at each write in turn', {
  timeout: 600_000,
}, async () => {
  const writes = await runResetAt(undefined);
  expect(writes).toBeGreaterThan(20);
  for (let fatal = 1; fatal <= writes; fatal++) await runResetAt(fatal);
});

test('between turns it holds no socket and no place in the pool, old sessions are erased, and deleting it leaves nothing', async () => {
  const agent = await hire(() => ({ text: 'Hi' }));
  const rowsIn = async (table) =>
    (await env.DB.prepare(`SELECT * FROM ${table} WHERE agent = ?`).bind(agent.pubkey).all()).results.length;
  const sessions = async () => (await keysOf(agent.host)).filter((key) => /^session:.*facts/.test(key));
  async function ask(count) {
    const { event_id } = await agent.mention('Go');
    await expect.poll(agent.statuses).toEqual(Array(count).fill('succeeded'));
    await expect.poll(async () => (await stateOf(agent.host)).alarm).toBeNull();
    return event_id;
  }

  await ask(1);
  await expect
    .poll(() =>
      runInDurableObject(env.AGENT.getByName(agent.pubkey), (_instance, state) => state.getWebSockets().length),
    )
    .toBe(0);
  await expect.poll(() => rowsIn('hosted_turns')).toBe(0);

  await runInDurableObject(runnerStub(agent.host), (_instance, { storage: { kv } }) => {
    for (const [key, day] of [...kv.list()].filter(([name]) => /^(used:|swept)/.test(name)))
      kv.put(key, day - LIMITS.hostedSessionDays - 1);
  });
  const latest = await ask(2);
  expect(await sessions()).toEqual([expect.stringContaining(latest)]);

  await owner.call('write_agent_memory', { agent: agent.name, path: 'a', content: 'b' });
  await owner.call('delete_agent', { agent: agent.name });
  expect([await keysOf(agent.host), await rowsIn('memories'), await rowsIn('hostings')]).toEqual([[], 0, 0]);
});
