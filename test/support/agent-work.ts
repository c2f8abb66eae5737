import { expect } from 'vitest';

export const WORKFLOW =
  'name: greet\ntrigger:\n  on: manual\nsteps:\n  - id: say\n    action: send_message\n    text: Hello\n';

export const streamed = (text, offset = 0) => [{ number: 0, type: 'text', text, offset }];

export function postAnswer(agent, { lease, channel, requests }) {
  const [{ message, asker }] = requests;
  const reply = {
    channel_id: channel.id,
    parent_event_id: message.event_id,
    content: 'It is noon',
    mentions: [asker.pubkey],
  };
  return agent.call(
    'send_reply',
    { ...reply, idempotency_key: `answer:${lease.run_id}` },
    { binding: { lease, answers: true } },
  );
}

export const recordTurn = (agent, { lease }) =>
  agent.call(
    'record_turn',
    { steps: streamed('It is noon'), usage: { input_tokens: 9, output_tokens: 3 } },
    { binding: { lease } },
  );

/** What a harness does with a turn that says one thing. */
export async function answer(agent, harness, offer) {
  harness.send({ type: 'activity', lease: offer.lease, steps: streamed('It is noon') });
  await recordTurn(agent, offer);
  await postAnswer(agent, offer);
}

export async function expectSuccess(reader, run_id) {
  expect(await reader.call('get_run', { run_id })).toMatchObject({ status: 'succeeded' });
}
