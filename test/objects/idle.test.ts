import { createScheduledController, evictAllDurableObjects } from 'cloudflare:test';
import { env } from 'cloudflare:workers';
import { expect, onTestFinished, test, vi } from 'vitest';
import { HARNESS_PATH } from '../../protocol/harness.ts';
import worker, { Agent } from '../../workers/index.ts';
import { answer } from '../support/agent-work.ts';
import { holdBackground } from '../support/background.ts';
import { billOf, intercept } from '../support/meter.ts';
import { owner } from '../support/workerd.ts';

const HARNESSES = 50;

/** The timers that are set from now on, for as long as they have not rung or been cleared. */
function watchTimers() {
  const pending = new Set();
  const setting =
    (rings) =>
    (set, [ring, ...rest]) => {
      const timer = set(
        (...args) => {
          if (rings === 'once') pending.delete(timer);
          ring(...args);
        },
        ...rest,
      );
      pending.add(timer);
      return timer;
    };
  const clearing = (clear, [timer]) => {
    pending.delete(timer);
    clear(timer);
  };
  const stops = Object.entries({
    setTimeout: setting('once'),
    setInterval: setting('again'),
    clearTimeout: clearing,
    clearInterval: clearing,
  }).map(([name, around]) => intercept(globalThis, name, around));
  onTestFinished(() => stops.forEach((stop) => void stop()));
  return pending;
}

/** The helpers' sockets take only JSON, which the answer to a ping is not. */
async function openSocket({ token, client }, path) {
  const headers = { Upgrade: 'websocket', Authorization: `Bearer ${token}` };
  const { webSocket: socket } = await fetch(client.relay.url + path, { headers });
  socket.accept();
  onTestFinished(() => socket.close());
  return socket;
}

function exchange(socket, text, wanted) {
  const reply = new Promise((resolve) =>
    socket.addEventListener('message', ({ data }) => data.includes(wanted) && resolve()),
  );
  socket.send(text);
  return reply;
}

/** An agent that has answered once, and whose harness has connected again since. */
async function hire(person, channel) {
  const agent = await person.mint();
  const harness = await agent.harness();
  await person.post(channel, 'What time is it?', { mentions: [agent.pubkey] });
  const offer = await harness.offer();
  await answer(agent, harness, offer);
  harness.socket.close();
  const socket = await openSocket(agent, HARNESS_PATH);
  await exchange(socket, JSON.stringify({ type: 'ready', instance: harness.instance, holding: [offer.lease] }), 'lost');
  return socket;
}

test('an idle workspace with 50 attached harnesses keeps no object awake', async () => {
  const [{ settle }, timers] = [holdBackground(), watchTimers()];
  const person = await owner.mint({ person: true });
  const channel = await person.channel();
  const sockets = [await openSocket(person, `/api/channels/${channel.id}/live`)];
  for (let n = 0; n < HARNESSES; n++) sockets.push(await hire(person, channel));

  await settle();
  expect(timers.size).toBe(0);
  await evictAllDurableObjects();
  const messages = vi.spyOn(Agent.prototype, 'webSocketMessage');
  onTestFinished(() => messages.mockRestore());
  const bill = await billOf(async () => {
    await Promise.all(sockets.map((socket) => exchange(socket, 'ping', 'pong')));
    await worker.scheduled(createScheduledController(), env);
  });

  expect(bill).toMatchObject({ rowsRead: 0, rowsWritten: 0, objectCalls: 0, d1RowsWritten: 0, queueMessages: 0 });
  expect(messages).not.toHaveBeenCalled();
  expect(await settle()).toBe(0);
  expect((await person.call('list_agents', { limit: 100 })).agents.filter(({ online }) => online)).toHaveLength(
    HARNESSES,
  );
});
