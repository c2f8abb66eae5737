// An ACP agent that answers with the time at which its prompt came, and completes a task with it.
import { Readable, Writable } from 'node:stream';
import * as acp from '@agentclientprotocol/sdk';
import { machineTime } from './benchmark.ts';

const toolServers = new Map<string, acp.McpServer | undefined>();

async function completeTask(sessionId: string, task_id: string, result: string): Promise<void> {
  const { url, headers } = toolServers.get(sessionId) as acp.McpServerHttp;
  await fetch(url, {
    method: 'POST',
    headers: {
      Authorization: headers[0]?.value ?? '',
      'Content-Type': 'application/json',
      Accept: 'application/json, text/event-stream',
    },
    body: JSON.stringify({
      jsonrpc: '2.0',
      id: 1,
      method: 'tools/call',
      params: { name: 'complete_task', arguments: { task_id, result } },
    }),
  }).then((response) => response.text());
}

acp
  .agent({ name: 'clock' })
  .onRequest('initialize', () => ({
    protocolVersion: acp.PROTOCOL_VERSION,
    agentCapabilities: { mcpCapabilities: { http: true } },
  }))
  .onRequest('session/new', ({ params }) => {
    const sessionId = crypto.randomUUID();
    toolServers.set(sessionId, params.mcpServers[0]);
    return { sessionId };
  })
  .onRequest('session/prompt', async ({ params: { sessionId, prompt }, client }) => {
    const content = { type: 'text', text: String(machineTime()) } as const;
    const taskId = /kind task \(.*?task_id ([\w-]+)/.exec(JSON.stringify(prompt))?.[1];
    if (taskId) await completeTask(sessionId, taskId, content.text);
    await client.notify('session/update', { sessionId, update: { sessionUpdate: 'agent_message_chunk', content } });
    return { stopReason: 'end_turn' };
  })
  .connect(
    acp.ndJsonStream(Writable.toWeb(process.stdout), Readable.toWeb(process.stdin) as ReadableStream<Uint8Array>),
  );
