import { expect, test } from 'vitest';
import { Subscription } from '../../durable-objects/gateway/subscriptions.ts';
import { storedEventsOf } from '../../platform/index/merging.ts';

test.each([
  ["the workspace's log, whose parts answer at different moments, loses no earlier entry", 'workspace', [12, 11, 13]],
  ["a channel's log, which one part holds whole, repeats none", 'channel', [12, 13]],
])('a subscription to %s', (_name, log, expected) => {
  const frames = [];
  const subscription = new Subscription(
    (frame) => frames.push(JSON.parse(frame)),
    'id',
    [],
    'reader',
    () => {},
  );
  for (const seq of [11, 12, 13]) subscription.deliver({ log, seq, json: `${seq}` });
  const rows = [{ id: 'twelfth', created_at: 0, json: '12', log, seq: 12 }];
  subscription.goLive(storedEventsOf([{}], [{ rows, cut: false }]));
  expect(frames.flatMap(([type, , seq]) => (type === 'EVENT' ? seq : []))).toEqual(expected);
});
