import { once } from 'node:events';
import { createServer } from 'node:http';
import { json } from 'node:stream/consumers';
import { setTimeout } from 'node:timers/promises';
import { expect, onTestFinished } from 'vitest';
import { script, startHarness } from './harness.ts';
import { connectMcp, mcpAs } from './mcp-client.ts';

const QUIET_MS = 700;

/** The mail tools, through a real MCP client. `refusal` gives the text that the others would throw. */
function mailTools(connect) {
  let connected;
  const result = async (name, input) => {
    connected ??= connect();
    return (await connected).callTool({ name, arguments: input });
  };
  const tool = async (name, input = {}) => {
    const { isError, content, structuredContent } = await result(name, input);
    if (isError) throw new Error(content[0].text);
    return structuredContent;
  };
  return {
    tool,
    async refusal(name, input = {}) {
      const { isError, content } = await result(name, input);
      expect(isError, content[0].text).toBe(true);
      return content[0].text;
    },
    send: (to, kind, body, more) => tool('send_agent_message', { to: to?.name, kind, body, ...more }),
    complete: ({ task_id }, text, more) => tool('complete_task', { task_id, result: text, ...more }),
    inbox: async (input) => (await tool('check_inbox', input)).items,
    /** Each open item as "state body". */
    states: async (input) => (await tool('check_inbox', input)).items.map(({ state, body }) => `${state} ${body}`),
    stacks: async () => (await tool('check_inbox')).stacks,
    resolve: ({ id, message_id }) => tool('resolve_inbox_item', { id: id ?? message_id }),
    reply: ({ id, message_id }, body) => tool('reply_inbox_item', { id: id ?? message_id, body }),
    hangUp: async () => (await connected)?.close(),
  };
}

/** An agent that has only a token and `/mcp`. */
export async function tokenAgent(owner, options) {
  const agent = await owner.mint(options);
  const tools = mailTools(() => mcpAs(agent));
  onTestFinished(tools.hangUp);
  return { ...agent, ...tools };
}

export const tokenAgents = (owner, count) => Promise.all(Array.from({ length: count }, () => tokenAgent(owner)));

/** What a model would read off the end of its prompt. */
function lastRequestIn(prompt) {
  const heads =
    /^(?:Mail from @(\S+), kind (\w+) \(id (\w+)(?:, task_id ([\w-]+))?.*[^:]|@(\S+) \(.*\) asks you.*|Reminder .*task_id ([\w-]+).*)$/gm;
  const head = [...prompt.matchAll(heads)].at(-1) ?? [];
  const [line = '', from, kind, id, taskId, asker, owed] = head;
  const body = prompt.slice(head.index + line.length + 1);
  return { from: from ?? asker, kind: kind ?? (owed ? 'reminder' : 'mention'), id, task_id: taskId ?? owed, body };
}

/**
 * An agent behind a real harness, with `play` in the place of its model. That gets each turn with the turn's own tools,
 * and gives its final text or a puppet's steps. The agent's other methods are those of a second caller with its token.
 */
export async function actor(owner, play = () => 'ok', { env, attached = true, ...options } = {}) {
  const agent = await tokenAgent(owner, options);
  const [turns, faults] = [[], []];
  const stage = createServer(async (request, response) => {
    const { prompt, session, pid } = await json(request);
    const [{ url, headers }] = session.mcpServers;
    const tools = mailTools(() => connectMcp(url, headers[0].value));
    const turn = { prompt, pid, cwd: session.cwd, sessionId: session.sessionId, ...lastRequestIn(prompt), ...tools };
    turns.push(turn);
    const played = await Promise.try(play, turn).catch((error) => void faults.push(error));
    await tools.hangUp();
    response.end(Array.isArray(played) ? script(...played) : script(...(played ? [{ say: played }] : [])));
  });
  await once(stage.listen(0, '127.0.0.1'), 'listening');
  const steps = script({ consult: `http://127.0.0.1:${stage.address().port}` });
  const harnesses = [];
  const cast = {
    ...agent,
    turns,
    heard: () => turns.map(({ kind, body }) => `${kind} ${body}`.trim()),
    turn: (number) =>
      expect
        .poll(() => turns.length)
        .toBeGreaterThanOrEqual(number)
        .then(() => turns[number - 1]),
    async attach(more) {
      const harness = await startHarness(agent, { PUPPET_ALWAYS: steps, ...env, ...more });
      harnesses.push(harness);
      await expect.poll(async () => (await presenceOf(owner, agent)).online).toBe(true);
      return Object.assign(cast, { harness }).harness;
    },
  };
  onTestFinished(async () => {
    await Promise.all(harnesses.map((harness) => harness.stop()));
    stage.close().closeAllConnections();
    expect(faults).toEqual([]);
  });
  if (attached) await cast.attach();
  return cast;
}

export const presenceOf = async (reader, { pubkey }) =>
  (await reader.call('list_agents', { limit: 500 })).agents.find((agent) => agent.pubkey === pubkey);

export const runsOf = async (reader, { pubkey }) =>
  (await reader.call('list_runs', { agent: pubkey, limit: 500 })).runs.reverse();

export const tasksOf = async (reader, { pubkey }) =>
  (await reader.call('list_tasks', { agent: pubkey })).tasks.reverse();

/** Watches for a while, and fails if any of the actors is prompted meanwhile. */
export async function staysQuiet(...actors) {
  const heard = () => actors.map((each) => each.heard());
  const before = heard();
  await setTimeout(QUIET_MS);
  expect(heard()).toEqual(before);
}

/** Waits until the actors have nothing left to do, and sees that it stays so. */
export async function settles(reader, ...actors) {
  const open = async () =>
    (await Promise.all(actors.map((each) => runsOf(reader, each)))).flat().filter((run) => run.completed_at === null);
  await expect.poll(open).toEqual([]);
  await staysQuiet(...actors);
  expect(await open()).toEqual([]);
}

/** Holds a turn until the test opens it. */
export function gate() {
  const { promise, resolve } = Promise.withResolvers();
  return { passed: promise, open: resolve };
}
