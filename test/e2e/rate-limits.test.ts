import { once } from 'node:events';
import { createServer } from 'node:http';
import { fetchRelayInformation } from 'nostr-tools/nip11';
import { beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { followChannel } from '../../client/follow-channel.ts';
import { script, startHarness } from '../support/harness.ts';
import { mcpAs } from '../support/mcp-client.ts';
import { message, NostrSocket, signed } from '../support/nostr-socket.ts';
import { startRelay, unique } from '../support/relay.ts';

// One message comes back every five seconds, which leaves time to see it refused.
const RATES = { messages: 12, signals: 30, calls: 60 };

let relay, owner;

beforeAll(async () => {
  relay = await startRelay({
    SPROUT_RATE_LIMITS: 'on',
    SPROUT_RATE_MESSAGES: `${RATES.messages}`,
    SPROUT_RATE_SIGNALS: `${RATES.signals}`,
    SPROUT_RATE_CALLS: `${RATES.calls}`,
  });
  ({ owner } = relay);
});

const times = (count, attempt) => Promise.all(Array.from({ length: count }, (_, index) => attempt(index)));
const post = (member, { id }) =>
  member.fetch(`/api/channels/${id}/messages`, { method: 'POST', body: '{"content":"Hello"}' });

/** Makes twice an allowance's worth of requests at once, and gives those that were refused. */
async function overspend(allowance, request) {
  const refused = (await times(2 * RATES[allowance], request)).filter(({ ok }) => !ok);
  expect(refused.length).toBeGreaterThan(0);
  expect(refused.length).toBeLessThanOrEqual(RATES[allowance]);
  return refused;
}

test('NIP-11 publishes the rates that were set', async () => {
  expect((await fetchRelayInformation(relay.url)).limitation.rates_per_minute).toEqual(RATES);
});

test('a rate that is no whole number is named', async () => {
  await expect(startRelay({ SPROUT_RATE_LIMITS: 'on', SPROUT_RATE_SIGNALS: '1.5' })).rejects.toThrow(
    /SPROUT_RATE_SIGNALS must be a whole number above 0/,
  );
});

test("past the allowance, REST says how long to wait, stores nothing, and spares reads and other people's writes", async () => {
  const [channel, person] = [await owner.channel(), await owner.mint({ person: true })];
  const refused = await overspend('messages', () => post(person, channel));

  const [seconds, body] = [Number(refused[0].headers.get('Retry-After')), await refused[0].json()];
  expect([refused[0].status, body]).toMatchObject([429, { code: 'rate_limited', retry_after: seconds }]);
  expect(seconds).toBeGreaterThan(0);
  expect(seconds).toBeLessThanOrEqual(60 / RATES.messages);
  const { messages } = await person.call('get_channel_history', { channel_id: channel.id });
  expect(messages).toHaveLength(2 * RATES.messages - refused.length);
  expect((await post(owner, channel)).status).toBe(200);
  expect(await person.post(channel, 'After the wait')).toMatchObject({ duplicate: false });
});

test('the socket, MCP, the bridge and Blossom each give the hint', async () => {
  const channel = await owner.channel();
  const people = await times(4, () => owner.mint({ person: true }));
  const [socket, mcp] = [await NostrSocket.connect(relay.url, people[0].key), await mcpAs(people[1])];
  const overHttp = async (member, path, init) => {
    const response = await member.fetch(path, init);
    return { ok: response.ok, reason: response.headers.get('X-Reason') };
  };
  for (const send of [
    () => socket.publish(message(people[0].key, channel.id, unique('Hello'))),
    async () => {
      const result = await mcp.callTool({ name: 'send_message', arguments: { channel_id: channel.id, content: 'Hi' } });
      return { ok: !result.isError, reason: result.content[0].text };
    },
    () => {
      const body = JSON.stringify(message(people[2].key, channel.id, unique('Hello')));
      return overHttp(people[2], '/events', { method: 'POST', body });
    },
    () => overHttp(people[3], '/upload', { method: 'PUT', body: unique('file') }),
  ]) {
    for (const { reason } of await overspend('messages', send)) expect(reason).toMatch(/quota exceeded; retry in \ds/);
  }
  expect(socket.frames.findLast(([, , ok]) => ok === false)[3]).toMatch(/^rate-limited: /);
});

test('reads and subscriptions have an allowance of their own', async () => {
  const [channel, person] = [await owner.channel(), await owner.mint({ person: true })];
  const socket = await NostrSocket.connect(relay.url, person.key);
  const refused = await overspend('calls', async () => {
    const { refusal } = await socket.subscribe({ '#h': [channel.id], limit: 0 });
    return { ok: !refusal, refusal };
  });
  expect(refused[0].refusal).toMatch(/^rate-limited: .*retry in 1s/);
  expect((await times(RATES.calls, () => person.fetch('/api/channels'))).map(({ status }) => status)).toContain(429);
  expect((await post(person, channel)).status).toBe(200);
});

describe('an agent that floods six channels with signals keeps its whole allowance of messages', () => {
  let channels;

  beforeAll(async () => {
    const host = await owner.mint({ person: true });
    channels = await times(6, () => host.channel());
  });

  const inTurn = (index) => channels[index % 6].id;

  test.each([
    ['typing', (agent, index) => agent.fetch(`/api/channels/${inTurn(index)}/typing`, { method: 'POST' })],
    ['presence', (agent) => agent.fetch('/api/presence', { method: 'PUT', body: '{"status":"online"}' })],
    ['read markers', (agent, index) => agent.fetch(`/api/channels/${inTurn(index)}/read`, { method: 'PUT' })],
    [
      'typing on a socket',
      (agent, index) => agent.socket.publish(signed(agent.key, 20002, [['h', inTurn(index)]], `${index}`)),
    ],
  ])('%s', async (_name, signal) => {
    const agent = await owner.mint();
    agent.socket = await NostrSocket.connect(relay.url, agent.key);
    await overspend('signals', (index) => signal(agent, index));
    const posted = await times(RATES.messages, () => post(agent, channels[0]));
    expect(posted.map(({ status }) => status)).toEqual(Array(RATES.messages).fill(200));
  });

  test('and its reply lands even when it has no messages left', async () => {
    const agent = await owner.mint();
    await startHarness(agent);
    await overspend('signals', (index) => agent.fetch(`/api/channels/${inTurn(index)}/typing`, { method: 'POST' }));
    await overspend('messages', () => post(agent, channels[1]));
    expect((await owner.ask(channels[0], agent, script({ say: 'Kept' }))).replies).toMatchObject([{ content: 'Kept' }]);
  });
});

describe('a relay that answers 429 is left alone for as long as it asks, by', () => {
  async function limitingRelay() {
    const arrivals = [];
    const server = createServer((_request, response) => {
      const isFirst = arrivals.push(performance.now()) === 1;
      response.writeHead(isFirst ? 429 : 403, { 'Retry-After': '1' });
      response.end(isFirst ? '' : JSON.stringify({ code: 'forbidden', error: 'the second try', hint: 'Stop' }));
    });
    await once(server.listen(0, '127.0.0.1'), 'listening');
    onTestFinished(() => server.close().closeAllConnections());
    return { url: `http://127.0.0.1:${server.address().port}`, arrivals };
  }

  const cli = (args) => async (url) => (await owner.cli(args, { SPROUT_RELAY_URL: url })).stderr;

  test.each([
    ['the CLI', cli(['send-message', 'general', 'Hello'])],
    ['an upload', cli(['upload', 'package.json'])],
    [
      'a link',
      async (url) => {
        const following = { channelId: 'general', signal: new AbortController().signal };
        return (await followChannel({ url, credential: { token: 'sprout_any' } }, following)).message;
      },
    ],
  ])('%s', async (_name, callAt) => {
    const { url, arrivals } = await limitingRelay();
    expect(await callAt(url)).toContain('the second try');
    expect(arrivals).toHaveLength(2);
    expect(arrivals[1] - arrivals[0]).toBeGreaterThanOrEqual(1000);
  });
});
