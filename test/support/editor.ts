import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { join } from 'node:path';
import { Readable, Writable } from 'node:stream';
import * as acp from '@agentclientprotocol/sdk';
import { onTestFinished } from 'vitest';
import { DIST } from '../../scripts/local/paths.ts';
import { scratchFolder } from './processes.ts';

const blocksOf = (prompt) => (typeof prompt === 'string' ? [{ type: 'text', text: prompt }] : prompt);

/** `sprout-agent` on its standard streams, with the ACP SDK's client in an editor's place. `permit` chooses an option's kind. */
export async function startEditor(model, { env, permit = () => 'allow_once', home = scratchFolder() } = {}) {
  const child = spawn(process.execPath, [join(DIST, 'sprout-agent.js')], {
    env: { PATH: process.env.PATH, HOME: home, ...model.env, ...env },
    stdio: ['pipe', 'pipe', 'inherit'],
  });
  const exited = once(child, 'exit');
  const stop = (signal) => child.kill(signal) && exited;
  onTestFinished(() => stop());
  const [updates, asked] = [[], []];
  const { agent } = acp
    .client({ name: 'editor' })
    .onNotification('session/update', ({ params }) => void updates.push(params.update))
    .onRequest('session/request_permission', async ({ params: { toolCall, options } }) => {
      asked.push(toolCall);
      const wanted = await permit(toolCall);
      return { outcome: { outcome: 'selected', optionId: options.find(({ kind }) => kind === wanted).optionId } };
    })
    .connect(acp.ndJsonStream(Writable.toWeb(child.stdin), Readable.toWeb(child.stdout)));
  await agent.request('initialize', { protocolVersion: acp.PROTOCOL_VERSION, clientCapabilities: {} });
  const ofKind = (kind) => updates.filter(({ sessionUpdate }) => sessionUpdate === kind);
  return {
    home,
    updates,
    asked,
    stop,
    ofKind,
    texts: () => ofKind('agent_message_chunk').map(({ content }) => content.text),
    /** The last status of each tool call. */
    statuses: () => [
      ...new Map(updates.flatMap(({ toolCallId, status }) => (toolCallId ? [[toolCallId, status]] : []))).values(),
    ],
    async open(given, method = 'session/new') {
      const request = { cwd: scratchFolder(), mcpServers: [], ...given };
      const opened = await agent.request(method, request);
      const { sessionId = request.sessionId } = opened;
      const prompt = (text) => agent.request('session/prompt', { sessionId, prompt: blocksOf(text) });
      return {
        ...opened,
        sessionId,
        cwd: request.cwd,
        prompt,
        answer: async (text = 'Go') => (await prompt(text))._meta.sprout.answer,
        steer: async (text) =>
          (await agent.request('_session/steering', { sessionId, prompt: blocksOf(text) })).outcome,
        cancel: () => agent.notify('session/cancel', { sessionId }),
        choose: (value) => agent.request('session/set_config_option', { sessionId, configId: 'model', value }),
      };
    },
  };
}
