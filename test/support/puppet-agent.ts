// An ACP agent that does what the message tells it: the last line of the prompt is a JSON list of steps.
import { existsSync, writeFileSync } from 'node:fs';
import { Readable, Writable } from 'node:stream';
import * as acp from '@agentclientprotocol/sdk';
import { connectMcp } from './mcp-client.ts';

const sessions = new Map();

async function callTool(session, name, args) {
  const [{ url, headers }] = session.mcpServers;
  const client = await connectMcp(url, headers[0].value);
  return client.callTool({ name, arguments: args }).finally(() => client.close());
}

const STEPS = {
  say: ({ update }, text) => update({ sessionUpdate: 'agent_message_chunk', content: { type: 'text', text } }),
  ramble: (turn, length) => STEPS.say(turn, 'x'.repeat(length)),
  update: ({ update }, value) => update(value),
  async tool(turn, [name, args]) {
    await turn.update({ sessionUpdate: 'tool_call', toolCallId: crypto.randomUUID(), title: `mcp__sprout__${name}` });
    turn.last = await callTool(turn.session, name, args);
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
    const facts = { last: turn.last, prompt: turn.prompt, env: process.env, session: turn.session };
    // As code, so that no @name in it mentions anyone.
    return STEPS.say(turn, `\`\`\`${JSON.stringify(facts[what])}`);
  },
  stop: (turn, reason) => {
    turn.stopReason = reason;
  },
  fail: (_turn, message) => {
    throw new acp.RequestError(-32603, message);
  },
  crash: () => process.exit(1),
  hang: (turn) => new Promise((resolve) => (turn.session.cancel = resolve)).then(() => STEPS.stop(turn, 'cancelled')),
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

acp
  .agent({ name: 'puppet' })
  .onRequest('initialize', () => ({
    protocolVersion: 1,
    agentCapabilities: { mcpCapabilities: { http: true }, sessionCapabilities: { systemPrompt: {} } },
  }))
  .onRequest('session/new', ({ params }) => {
    const sessionId = crypto.randomUUID();
    sessions.set(sessionId, { ...params, sessionId });
    return { sessionId };
  })
  .onNotification('session/cancel', ({ params }) => sessions.get(params.sessionId).cancel?.())
  .onRequest('session/prompt', async ({ params: { sessionId, prompt: blocks }, client }) => {
    const prompt = blocks.map(({ text }) => text ?? '').join('\n');
    const update = (value) => client.notify('session/update', { sessionId, update: value });
    const turn = { client, sessionId, session: sessions.get(sessionId), prompt, update, stopReason: 'end_turn' };
    await perform(turn, JSON.parse(process.env.PUPPET_ALWAYS ?? prompt.split('\n').at(-1)));
    return { stopReason: turn.stopReason };
  })
  .connect(acp.ndJsonStream(Writable.toWeb(process.stdout), Readable.toWeb(process.stdin)));
