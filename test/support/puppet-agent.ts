// An ACP agent that does what the message tells it: the last line of the prompt is a JSON list of steps.
// `PUPPET_CAN` lists what it advertises, of http, prompt (ACP's systemPrompt), steer, resume, load, close and image.
// With `forget` it fails to resume.
import { spawn } from 'node:child_process';
import { appendFileSync, existsSync, rmSync, writeFileSync } from 'node:fs';
import { Readable, Writable } from 'node:stream';
import { setTimeout } from 'node:timers/promises';
import * as acp from '@agentclientprotocol/sdk';
import { connectMcp, connectMcpProgram } from './mcp-client.ts';

const abilities = (process.env.PUPPET_CAN ?? 'http,prompt').split(',');
const can = (ability) => abilities.includes(ability);
const sessions = new Map();

if (existsSync(process.env.PUPPET_FAIL_ONCE ?? '')) {
  rmSync(process.env.PUPPET_FAIL_ONCE);
  process.exit(1);
}

async function withTools({ mcpServers: [server] }, use) {
  const env = Object.fromEntries(server.env?.map(({ name, value }) => [name, value]) ?? []);
  const client = await (server.url
    ? connectMcp(server.url, server.headers[0].value)
    : connectMcpProgram({ ...server, env }));
  return Promise.resolve(use(client)).finally(() => client.close());
}

const textOf = (blocks) => blocks.map(({ text }) => text ?? '').join('\n');

const STEPS = {
  say: ({ update }, text) => update({ sessionUpdate: 'agent_message_chunk', content: { type: 'text', text } }),
  ramble: (turn, length) => STEPS.say(turn, 'x'.repeat(length)),
  update: ({ update }, value) => update(value),
  async tool(turn, [name, args]) {
    await turn.update({ sessionUpdate: 'tool_call', toolCallId: crypto.randomUUID(), title: `mcp__sprout__${name}` });
    turn.last = await withTools(turn.session, (client) => client.callTool({ name, arguments: args }));
  },
  async instructions(turn) {
    turn.last = await withTools(turn.session, (client) => client.getInstructions());
  },
  async permission(turn, toolCall) {
    const options = ['allow_always', 'allow_once', 'reject_once'].map((kind) => ({
      kind,
      name: kind,
      optionId: `id-${kind}`,
    }));
    turn.last = await turn.client.request('session/request_permission', {
      sessionId: turn.sessionId,
      toolCall,
      options,
    });
  },
  tell: (turn, what) => {
    const facts = { ...turn, env: process.env, pid: process.pid };
    // As code, so that no @name in it mentions anyone.
    return STEPS.say(turn, `\`\`\`${JSON.stringify(facts[what])}`);
  },
  stop: (turn, reason) => {
    turn.stopReason = reason;
  },
  usage: (turn, usage) => {
    turn.usage = usage;
  },
  fail: (_turn, error) => {
    const { code = -32603, message = error, data } = error;
    throw new acp.RequestError(code, message, data);
  },
  crash: () => process.exit(1),
  async hang(turn) {
    while (turn.stopReason !== 'cancelled' && turns.get(turn.sessionId) === turn) await setTimeout(5);
  },
  /** Says that it has come this far, and waits until the test lets it go on. */
  async latch(turn, path) {
    appendFileSync(`${path}.reached`, `${process.pid}\n`);
    while (!existsSync(path) && turn.stopReason !== 'cancelled') await setTimeout(5);
  },
  /** Lets a test play the model. */
  async consult(turn, url) {
    const body = JSON.stringify({ prompt: turn.prompt, session: turn.session, pid: process.pid });
    const steps = fetch(url, { method: 'POST', body }).then((response) => response.json());
    await perform(turn, await Promise.race([steps.catch(() => []), STEPS.hang(turn).then(() => [])]));
  },
  /** Completes the task of the prompt, with the given steps as the result. */
  async complete(turn, steps) {
    const [, task_id] = [...turn.prompt.matchAll(/task_id ([\w-]+)/g)].at(-1);
    await STEPS.tool(turn, ['complete_task', { task_id, result: JSON.stringify(steps) }]);
  },
  async steered(turn, count) {
    while (turn.steers.length < count) await setTimeout(5);
  },
  think: (_turn, milliseconds) => setTimeout(milliseconds),
  /** Starts a process that leaves this one's group and ignores SIGTERM. */
  spawn(_turn, pidFile) {
    const code =
      "process.on('SIGTERM', () => {}); setInterval(() => {}, 1000); fs.writeFileSync(process.argv[1], String(process.pid))";
    spawn(process.execPath, ['-e', code, pidFile], { detached: true, stdio: 'ignore' });
  },
  ignoreCancel: () => new Promise(() => {}),
  /** Runs a step only the first time that any process comes to it. */
  async once(turn, [marker, step]) {
    if (existsSync(marker)) return;
    writeFileSync(marker, '');
    await perform(turn, [step]);
  },
};

async function perform(turn, steps) {
  for (const step of steps) for (const [name, value] of Object.entries(step)) await STEPS[name](turn, value);
}

/** A reminder has no steps of its own, so those of the task are taken again. */
function scriptIn(prompt, session) {
  const lines = prompt.split('\n');
  if (!lines.at(-1).startsWith('Reminder')) session.script = lines.at(-1);
  return session.script ?? lines.findLast((line) => line.startsWith('['));
}

const MODELS = ['small', 'large'].map((value) => ({ value, name: `The ${value} one` }));
const configOptions = [
  { id: 'model', name: 'Model', category: 'model', type: 'select', currentValue: 'small', options: MODELS },
];

function open(how, params) {
  if (how !== 'new' && can('forget')) throw new acp.RequestError(-32002, 'no such session');
  const { sessionId = crypto.randomUUID() } = params;
  sessions.set(sessionId, { ...params, sessionId, how });
  return { sessionId, configOptions };
}

const turns = new Map();
const given = (ability) => (can(ability) ? {} : undefined);

acp
  .agent({ name: 'puppet' })
  .onRequest('initialize', () => ({
    protocolVersion: 1,
    agentInfo: { name: process.env.PUPPET_NAME ?? 'puppet', version: '1' },
    agentCapabilities: {
      loadSession: can('load'),
      mcpCapabilities: { http: can('http') },
      promptCapabilities: { image: can('image') },
      sessionCapabilities: { systemPrompt: given('prompt'), resume: given('resume'), close: given('close') },
    },
    _meta: { steering: { supported: can('steer') } },
  }))
  .onRequest('session/new', ({ params }) => open('new', params))
  .onRequest('session/resume', ({ params }) => open('resume', params))
  .onRequest('session/load', ({ params }) => open('load', params))
  .onRequest('session/close', ({ params }) => sessions.delete(params.sessionId) && {})
  .onRequest('session/set_config_option', ({ params }) => {
    sessions.get(params.sessionId).model = params.value;
    return { configOptions };
  })
  .onRequest(
    '_session/steering',
    (params) => params,
    ({ params }) => {
      const steers = turns.get(params.sessionId)?.steers;
      return { outcome: steers?.push(textOf(params.prompt)) ? 'injected' : 'promptRequired' };
    },
  )
  .onNotification('session/cancel', ({ params }) => STEPS.stop(turns.get(params.sessionId) ?? {}, 'cancelled'))
  .onRequest('session/prompt', async ({ params: { sessionId, prompt: blocks }, client }) => {
    const prompt = textOf(blocks);
    const update = (value) => client.notify('session/update', { sessionId, update: value });
    const session = sessions.get(sessionId);
    const turn = { client, sessionId, session, blocks, prompt, update, steers: [], stopReason: 'end_turn' };
    turns.set(sessionId, turn);
    await perform(turn, JSON.parse(process.env.PUPPET_ALWAYS ?? scriptIn(prompt, session))).finally(() =>
      turns.delete(sessionId),
    );
    return { stopReason: turn.stopReason, usage: turn.usage };
  })
  .connect(acp.ndJsonStream(Writable.toWeb(process.stdout), Readable.toWeb(process.stdin)));
