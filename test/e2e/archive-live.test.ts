import { expect, onTestFinished, test } from 'vitest';
import { exported, imported, opened } from '../support/archives.ts';
import { answersAt } from '../support/every-read.ts';
import { answeringModel, callerAt, hostedOn } from '../support/furnished.ts';
import { startRelay } from '../support/relay.ts';

const ECHO = `name: echo
trigger: {on: message_posted}
steps:
  - {id: one, action: send_message, text: "one {{trigger.text}}"}
  - {id: two, action: send_message, text: "two {{trigger.text}}"}`;

const upTo = (count) => Array.from({ length: count }, (_, n) => n);

test('an archive that is taken under writes holds one instant, whose work goes on', { timeout: 180_000 }, async () => {
  const source = await startRelay();
  const { owner } = source;
  const model = await answeringModel();
  onTestFinished(model.close);
  const agent = await owner.call('create_hosted_agent', { name: 'fizz', ...hostedOn(model) });
  const [asks, echoes, notes, ...counted] = await Promise.all(upTo(6).map(() => owner.channel()));
  await owner.call('add_channel_member', { channel_id: asks.id, pubkey: agent.pubkey });
  await owner.call('create_workflow', { channel_id: echoes.id, yaml_definition: ECHO });
  const edited = await owner.post(notes, 'none');

  // One writer goes round the stores, each write after the last, so an instant has the start of them and no other.
  const turns = [
    ...counted.map((channel) => (n) => owner.post(channel, `${n}`)),
    (n) => owner.call('write_agent_memory', { agent: 'fizz', path: 'count', content: `${n}` }),
    (n) => owner.call('set_canvas', { channel_id: notes.id, content: `${n}` }),
    (n) => owner.call('edit_message', { event_id: edited.event_id, content: `${n}` }),
    (n) => owner.call('set_profile', { about: `${n}` }),
  ];
  const acknowledged = { counted: 0, asks: 0, echoes: 0 };
  let isWriting = true;
  const keep = async (what, write) => {
    while (isWriting) {
      await write(acknowledged[what]);
      acknowledged[what]++;
    }
  };
  const writers = Promise.all([
    keep('counted', (n) => turns[n % turns.length](n)),
    keep('asks', (n) => owner.ask(asks, agent, `Question ${n}`)),
    keep('echoes', (n) => owner.post(echoes, `${n}`)),
  ]);
  await expect
    .poll(() => Math.min(acknowledged.counted / turns.length, acknowledged.asks, acknowledged.echoes))
    .toBeGreaterThan(1);
  const before = { ...acknowledged };
  const archive = await exported(source);
  const after = { ...acknowledged };
  isWriting = false;
  await writers;
  await source.process.stop();

  const { url } = await opened(await imported(archive.path));
  const call = callerAt(url, owner);
  const history = async ({ id }) => {
    const [pages] = Object.values(
      await answersAt(url, [[owner, 'get_channel_history', { channel_id: id, limit: 500 }]]),
    );
    return pages.flatMap(({ messages }) => messages);
  };
  const texts = async (channel, pattern) =>
    (await history(channel)).flatMap(({ content }) => pattern.exec(content)?.[1] ?? []);
  const numbers = async (channel, pattern = /^(\d+)$/) =>
    (await texts(channel, pattern)).map(Number).sort((a, b) => a - b);

  const found = [
    ...(await Promise.all(counted.map((channel) => numbers(channel)))),
    [Number((await call('read_agent_memory', { agent: 'fizz', path: 'count' })).content)],
    [Number((await call('get_canvas', { channel_id: notes.id })).content)],
    await numbers(notes),
    [Number((await call('get_user_profile', { pubkey: owner.pubkey })).about)],
  ];
  const kept = Math.max(...found.flat()) + 1;
  const expected = turns.map((_, turn) => upTo(kept).filter((n) => n % turns.length === turn));
  expect(found).toEqual(expected.map((all, turn) => (turn < counted.length ? all : all.slice(-1))));
  expect(kept).toBeGreaterThanOrEqual(before.counted);
  expect(kept).toBeLessThan(after.counted);

  for (const status of ['queued', 'running', 'waiting', 'failed'])
    await expect.poll(async () => (await call('list_runs', { status })).runs).toEqual([]);
  const fired = await numbers(echoes);
  expect(fired.length).toBeGreaterThanOrEqual(before.echoes);
  for (const step of [/^one (\d+)$/, /^two (\d+)$/]) await expect.poll(() => numbers(echoes, step)).toEqual(fired);
  const questions = (await history(asks)).filter(({ content }) => content.startsWith('Question'));
  expect(questions.length).toBeGreaterThanOrEqual(before.asks);
  await expect
    .poll(async () =>
      (await history(asks))
        .filter(({ pubkey }) => pubkey === agent.pubkey)
        .map(({ parent_event_id }) => parent_event_id),
    )
    .toEqual(questions.map(({ event_id }) => event_id));
});
