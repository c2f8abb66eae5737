import { execFile } from 'node:child_process';
import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import Table from 'cli-table3';
import { request } from 'undici';
import { SproutClient } from '../client/client.ts';
import { type KeyPair, parseSecretKey } from '../protocol/keys.ts';
import { Kind } from '../protocol/kinds.ts';
import { draftMessage } from '../protocol/message-events.ts';
import { DIST } from '../scripts/local/paths.ts';
import { type LocalRelay, orThrow, startLocalRelay } from '../scripts/local/relay.ts';
import { type Benchmark, timeInTurns } from './support/benchmark.ts';
import { Chatter } from './support/chatter.ts';
import { openWriter } from './support/writer.ts';

const ROUNDS = 500;
const COMMAND_ROUNDS = 31;
const PAGE = 50;
const TIMES_THE_FLOOR = 3;

type Row = [work: string, took: number, allowed: number];

async function timeCalls({ url, owner }: LocalRelay, channel_id: string): Promise<Row[]> {
  const [key, chatter] = [parseSecretKey(owner.nsec) as KeyPair, new Chatter()];
  const writer = await openWriter(url, key);
  const headers = {
    authorization: `Bearer ${owner.token}`,
    accept: 'application/json, text/event-stream',
    'content-type': 'application/json',
  };
  const http = (path: string, wanted: string, bodyOf?: () => object) => async (): Promise<void> => {
    const { body } = await request(url + path, {
      headers,
      ...(bodyOf && { method: 'POST', body: JSON.stringify(bodyOf()) }),
    });
    const text = await body.text();
    if (!text.includes(wanted)) throw new Error(`${path} gave ${text}`);
  };
  const tool = (name: string, inputOf: () => object) =>
    http('/mcp', 'event_id', () => ({
      jsonrpc: '2.0',
      id: 1,
      method: 'tools/call',
      params: { name, arguments: { channel_id, ...inputOf() } },
    }));
  const [messages, saying] = [`/api/channels/${channel_id}/messages`, () => ({ content: chatter.sentence() })];
  const works = {
    send_message: [
      () => writer.publish(draftMessage({ channelId: channel_id, ...saying() })),
      http(messages, 'event_id', saying),
      tool('send_message', saying),
    ],
    'a history page': [
      () => writer.read({ kinds: [Kind.message], '#h': [channel_id], limit: PAGE }),
      http(`${messages}?limit=${PAGE}`, 'event_id'),
      tool('get_channel_history', () => ({ limit: PAGE })),
    ],
  };
  const rows: Row[] = [];
  for (const [work, tasks] of Object.entries(works)) {
    const [health = 0, socket = 0, rest = 0, mcp = 0] = await timeInTurns([http('/health', 'ok'), ...tasks], ROUNDS);
    const allowed = TIMES_THE_FLOOR * health + socket;
    console.log(`${work}: /health ${health.toFixed(2)} ms, over the socket ${socket.toFixed(2)} ms`);
    rows.push([`${work}, REST`, rest, allowed], [`${work}, MCP`, mcp, allowed]);
  }
  writer.close();
  return rows;
}

async function timeCommand({ url, owner }: LocalRelay, channel: string): Promise<Row> {
  const node = (args: string[], credential: object) => () =>
    promisify(execFile)(process.execPath, args, { env: { SPROUT_RELAY_URL: url, ...credential } });
  const send = [join(DIST, 'sprout.js'), 'send-message', channel, 'Hello'];
  const [bare = 0, command = 0, signing = 0] = await timeInTurns(
    [node(['-e', '0'], {}), node(send, { SPROUT_TOKEN: owner.token }), node(send, { SPROUT_PRIVATE_KEY: owner.nsec })],
    COMMAND_ROUNDS,
  );
  console.log(
    `node -e 0: ${bare.toFixed(1)} ms; sprout send-message with a key, not a token: ${signing.toFixed(1)} ms`,
  );
  return ['sprout send-message', command, TIMES_THE_FLOOR * bare];
}

/** What REST, MCP and the CLI add to the same work over the socket, and to Node's own start. */
export const run: Benchmark = async (folder) => {
  rmSync(folder, { recursive: true, force: true });
  const relay = await startLocalRelay(0, folder);
  try {
    const client = new SproutClient({ url: relay.url, credential: { token: relay.owner.token } });
    const { id } = orThrow(await client.call('create_channel', { name: 'calls' }));
    const rows = [...(await timeCalls(relay, id)), await timeCommand(relay, id)];
    const table = new Table({
      head: ['median, ms', 'took', 'allowed', 'ratio'],
      style: { head: [], border: [], compact: true },
    });
    for (const [work, took, allowed] of rows)
      table.push([work, ...[took, allowed, took / allowed].map((figure) => figure.toFixed(2))]);
    console.log(`${table}`);
    return rows.every(([, took, allowed]) => took <= allowed);
  } finally {
    await relay.stop();
  }
};
