import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { Client } from '@modelcontextprotocol/sdk/client/index.js';
import { StreamableHTTPClientTransport } from '@modelcontextprotocol/sdk/client/streamableHttp.js';
import Table from 'cli-table3';
import { awaitEnding } from '../client/await-ending.ts';
import { SproutClient } from '../client/client.ts';
import type { InputOf, OperationName, OutputOf } from '../operations/catalogue.ts';
import { LIMITS } from '../protocol/limits.ts';
import type { InboxItem } from '../protocol/mail.ts';
import { orThrow, startLocalRelay } from '../scripts/local/relay.ts';
import { type Benchmark, machineTime, quantile } from './support/benchmark.ts';
import { Staff } from './support/staff.ts';

const WARM_UP_ROUNDS = 100;
const ROUNDS = 200;
const POLLING_MS = 1000;
const TARGET_MS = POLLING_MS / 20;

interface Caller {
  pubkey: string;
  call<Name extends OperationName>(name: Name, input: InputOf<Name>): Promise<OutputOf<Name>>;
}

/** An agent with only a token, on `/mcp`. */
async function tokenAgent(owner: SproutClient, name: string): Promise<Caller> {
  const { pubkey, token } = orThrow(await owner.call('mint_token', { name }));
  const client = new Client({ name, version: '1' });
  const requestInit = { headers: { Authorization: `Bearer ${token}` } };
  await client.connect(new StreamableHTTPClientTransport(new URL(`${owner.relay.url}/mcp`), { requestInit }));
  return {
    pubkey,
    async call(tool, input) {
      const { isError, structuredContent } = await client.callTool({
        name: tool,
        arguments: input as Record<string, unknown>,
      });
      if (isError) throw new Error(JSON.stringify(structuredContent));
      return structuredContent as OutputOf<typeof tool>;
    },
  };
}

async function nextItem(agent: Caller): Promise<InboxItem> {
  const [item] = (await agent.call('check_inbox', { wait_seconds: LIMITS.inboxWaitSeconds })).items;
  if (!item) throw new Error('no mail came');
  return item;
}

/** Each gives the milliseconds from its call to the moment at which the recipient had it. */
async function casesOn(owner: SproutClient, staff: Staff): Promise<Record<string, () => Promise<number>>> {
  const [to, sender, peer] = [await staff.hire(), await tokenAgent(owner, 'sender'), await tokenAgent(owner, 'peer')];
  const { id: channel_id } = orThrow(await owner.call('create_channel', { name: 'asks' }));
  const toPrompt = (kind: string, body: string) => async (): Promise<number> => {
    const sentAt = machineTime();
    await sender.call('send_agent_message', { to, kind, body });
    const { id, body: time } = await nextItem(sender);
    await sender.call('resolve_inbox_item', { id });
    // A result comes before its turn is over, and the next case must find the agent idle.
    while ((await sender.call('list_runs', { agent: to, limit: 1 })).runs[0]?.completed_at === null);
    return Number(time) - sentAt;
  };
  return {
    async 'mention, to the prompt'() {
      const sentAt = machineTime();
      const { event_id, seq } = await sender.call('send_message', { channel_id, content: 'Time?', mentions: [to] });
      const receipt = { channel_id, event_id, seq } as OutputOf<'send_message'>;
      return Number(orThrow(await awaitEnding(owner.relay, receipt, to)).answer) - sentAt;
    },
    'question, to the prompt': toPrompt('question', 'Time?'),
    'task, to the prompt': toPrompt('task', 'Time?'),
    'task of 64 KiB, to the prompt': toPrompt('task', 'Time is? '.repeat(LIMITS.mailBytes / 9)),
    async 'result, to a waiting check_inbox'() {
      const { task_id = '' } = await sender.call('send_agent_message', { to: peer.pubkey, kind: 'task', body: 'Add' });
      const arrival = nextItem(sender).then(({ id }) => ({ id, at: machineTime() }));
      await peer.call('check_inbox', {});
      const sentAt = machineTime();
      await peer.call('complete_task', { task_id, result: '4' });
      const { id, at } = await arrival;
      await sender.call('resolve_inbox_item', { id });
      return at - sentAt;
    },
  };
}

/** The time from one agent's tool call to another's prompt. The cases take turns, so that their ratios hold. */
export const run: Benchmark = async (folder) => {
  rmSync(folder, { recursive: true, force: true });
  const relay = await startLocalRelay(0, join(folder, 'relay'));
  const owner = new SproutClient({ url: relay.url, credential: { token: relay.owner.token } });
  const staff = new Staff(owner, folder);
  try {
    const cases = Object.entries(await casesOn(owner, staff)).map(([name, time]) => ({
      name,
      time,
      times: [] as number[],
    }));
    for (let round = 0; round < WARM_UP_ROUNDS + ROUNDS; round++)
      for (const { time, times } of cases) times.push(await time());
    const rows = cases.map(({ name, times }) => ({
      name,
      median: quantile(times.slice(-ROUNDS), 0.5),
      p95: quantile(times.slice(-ROUNDS), 0.95),
    }));
    const table = new Table({
      head: ['', 'median', 'p95', '/ mention'],
      style: { head: [], border: [], compact: true },
    });
    for (const { name, median, p95 } of rows)
      table.push([
        name,
        `${median.toFixed(1)} ms`,
        `${p95.toFixed(1)} ms`,
        (median / (rows[0]?.median ?? 0)).toFixed(2),
      ]);
    console.log(`${table}`);
    return rows.every(({ median }) => median < TARGET_MS);
  } finally {
    await staff.dismiss();
    await relay.stop();
  }
};
