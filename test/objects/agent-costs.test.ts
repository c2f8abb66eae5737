import { expect, test } from 'vitest';
import { sign } from '../../protocol/event.ts';
import { Kind } from '../../protocol/kinds.ts';
import { draftMessage } from '../../protocol/message-events.ts';
import { answer, expectSuccess, postAnswer, recordTurn, streamed, WORKFLOW } from '../support/agent-work.ts';
import { holdBackground } from '../support/background.ts';
import { billOf } from '../support/meter.ts';
import { owner } from '../support/workerd.ts';

// docs/performance.md repeats these counts.

/** An agent that has answered once, so that nothing here is done for the first time. */
async function staffedChannel() {
  const background = holdBackground();
  const person = await owner.mint({ person: true });
  const [channel, socket, agent] = [await person.channel(), await person.nostr(), await person.mint()];
  const harness = await agent.harness();
  const ask = () =>
    socket.publish(
      sign(draftMessage({ channelId: channel.id, content: 'What time is it?', mentions: [agent.pubkey] }), person.key),
    );
  await ask();
  await answer(agent, harness, await harness.offer());
  await background.settle();
  /** With what the Queue and the alarms go on to do. */
  async function wholeBillOf(work) {
    let alarms;
    const bill = await billOf(async () => {
      await work();
      alarms = await background.settle();
    });
    const { rowsRead: _rowsRead, d1RowsRead: _d1RowsRead, ...billed } = bill;
    return { ...billed, alarms };
  }
  return { ...background, person, channel, agent, harness, ask, wholeBillOf };
}

test('a mention, from its message to its answer', async () => {
  const { person, agent, harness, ask, drain, wholeBillOf } = await staffedChannel();
  let offer;
  const bill = await wholeBillOf(async () => {
    await ask();
    offer = await harness.offer();
    await drain();
    await answer(agent, harness, offer);
  });
  await expectSuccess(person, offer.lease.run_id);
  expect(bill).toEqual({
    rowsWritten: 100,
    objectCalls: 14,
    alarms: 2,
    d1RowsWritten: 12,
    d1Queries: 9,
    queueMessages: 1,
  });
});

test('the trips from a mention to its prompt, and from an answer to its channel', async () => {
  const { agent, harness, ask, drain, trips } = await staffedChannel();
  const takeUntil = (last) => trips.splice(0, trips.indexOf(last) + 1);
  trips.length = 0;
  await ask();
  const offer = await harness.offer();
  // The second and the third go side by side. The first D1 finds the identities, and the other charges the run.
  expect(takeUntil('channel.openLease')).toEqual([
    'channel.publish',
    'index.apply',
    'queue',
    'D1',
    'agent.deliver',
    'D1',
    'channel.openLease',
  ]);
  await drain();
  trips.length = 0;
  await recordTurn(agent, offer);
  await postAnswer(agent, offer);
  // Each call's token, and between them the transcript.
  expect(takeUntil('channel.publish')).toEqual([
    'D1',
    'D1',
    'D1',
    'channel.replyTarget',
    'agent.publish',
    'channel.publish',
  ]);
  await drain();
});

test('a task, from its mail until its requester has taken the result', async () => {
  const { person, channel, agent, harness, drain, settle, wholeBillOf } = await staffedChannel();
  const requester = await person.mint();
  async function delegate() {
    const task = { to: agent.pubkey, kind: 'task', body: 'Find the time', channel_id: channel.id };
    const { task_id } = await requester.call('send_agent_message', task);
    const offer = await harness.offer();
    await drain();
    await agent.call('complete_task', { task_id, result: 'Noon' }, { binding: { lease: offer.lease } });
    await drain();
    await agent.client.call('report_turn', { result: 'finished' }, { binding: { lease: offer.lease } });
    const { items } = await requester.call('check_inbox');
    expect(items).toMatchObject([{ task_id, body: expect.stringContaining('Noon') }]);
    await requester.call('resolve_inbox_item', { id: items[0].id });
  }
  await delegate().then(settle);
  expect(await wholeBillOf(delegate)).toEqual({
    rowsWritten: 136,
    objectCalls: 24,
    alarms: 3,
    d1RowsWritten: 34,
    d1Queries: 25,
    queueMessages: 1,
  });
});

test('a run of a workflow that answers a message with another', async () => {
  const { person, channel, settle, wholeBillOf } = await staffedChannel();
  const yaml_definition = WORKFLOW.replace('manual', 'message_posted');
  const { id: workflow_id } = await person.call('create_workflow', { channel_id: channel.id, yaml_definition });
  await person.post(channel, 'Good morning').then(settle);
  const bill = await wholeBillOf(() => person.post(channel, 'Good evening'));
  expect((await person.call('get_workflow_runs', { workflow_id })).runs).toHaveLength(2);
  for (const { id } of (await person.call('list_runs', { channel_id: channel.id })).runs)
    await expectSuccess(person, id);
  expect(bill).toEqual({
    rowsWritten: 33,
    objectCalls: 7,
    alarms: 1,
    d1RowsWritten: 12,
    d1Queries: 10,
    queueMessages: 1,
  });
});

test('streamed text writes no row', async () => {
  const { person, channel, harness, ask, drain } = await staffedChannel();
  const viewer = await person.link(channel, 0);
  await ask();
  const { lease } = await harness.offer();
  await drain();
  const bill = await billOf(async () => {
    for (let offset = 0; offset < 20; offset++) {
      harness.send({ type: 'activity', lease, steps: streamed('.', offset) });
      await viewer.take(({ type, events }) => type === 'passing' && events[0].kind === Kind.activity);
    }
    await drain();
  });
  expect(bill).toMatchObject({ rowsWritten: 0, d1Queries: 0, queueMessages: 0, objectCalls: 20 });
  await person.call('cancel_run', { run_id: lease.run_id });
});
