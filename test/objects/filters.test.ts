import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { nowSeconds } from '../../protocol/event.ts';
import { signed } from '../support/nostr-socket.ts';
import { owner } from '../support/workerd.ts';

/** NIP-01, written down as plainly as it can be. */
function fits(filter, event) {
  return Object.entries(filter).every(([field, wanted]) => {
    if (field[0] === '#') return event.tags.some(([name, value]) => name === field[1] && wanted.includes(value));
    if (field === 'since') return event.created_at >= wanted;
    if (field === 'until') return event.created_at <= wanted;
    return field === 'limit' || wanted.includes(event[{ ids: 'id', authors: 'pubkey', kinds: 'kind' }[field]]);
  });
}

const newestFirst = (one, other) => other.created_at - one.created_at || (one.id < other.id ? -1 : 1);
const ids = (events) => events.map(({ id }) => id);

test('stored and live results of any filters agree with a simple model', async () => {
  const [ada, bot, reader] = [
    await owner.mint({ person: true }),
    await owner.mint(),
    await owner.mint({ person: true }),
  ];
  const kinds = [{}, {}, { visibility: 'private' }, { visibility: 'private' }];
  const channels = await Promise.all(kinds.map((options) => ada.channel(options)));
  for (const [at, { id }] of channels.entries()) {
    await ada.call('add_channel_member', {
      channel_id: id,
      pubkeys: at === 3 ? [bot.pubkey] : [bot.pubkey, reader.pubkey],
    });
  }
  const socket = await reader.nostr();
  // A notice of membership has an `h` tag, but is not in that channel.
  const earlier = (await socket.query({})).map((event) => (event.kind === 44100 ? { ...event, tags: [] } : event));
  const start = nowSeconds() - 100;
  const words = ['red', 'green', 'Blue', '', "it's"];
  const eventArbitrary = fc.record({
    author: fc.constantFrom(ada, bot),
    channel: fc.constantFrom(...channels),
    kind: fc.constantFrom(9, 40002),
    age: fc.nat(6),
    tags: fc.array(fc.tuple(fc.constantFrom('t', 'T', 'topic'), fc.constantFrom(...words)), { maxLength: 3 }),
  });
  const drafts = await fc.sample(eventArbitrary, { seed: 1, numRuns: 80 });
  const events = drafts.map(({ author, channel, kind, age, tags }, n) =>
    signed(author.key, kind, [['h', channel.id], ...tags], `${n}`, start + age),
  );
  const some = (values) => fc.subarray(values, { minLength: 1 });
  const time = fc.constantFrom(0, ...[0, 2, 3, 5, 9].map((offset) => start + offset));
  const fields = {
    ids: fc.subarray(ids(events)),
    authors: some([ada.pubkey, bot.pubkey]),
    kinds: some([9, 40002, 9000]),
    '#h': some(ids(channels)),
    '#t': some(words),
    '#T': some(words),
    since: time,
    until: time,
    limit: fc.nat(8),
  };
  const filterArbitrary = fc
    .subarray(Object.keys(fields), { maxLength: 4 })
    .chain((chosen) =>
      fc.record(Object.fromEntries(chosen.map((field) => [field, fields[field]])), { noNullPrototype: true }),
    );
  const requests = await fc.sample(fc.array(filterArbitrary, { minLength: 1, maxLength: 3 }), {
    seed: 2,
    numRuns: 150,
  });
  const subscriptions = await Promise.all(requests.map((filters) => socket.subscribe(filters)));

  const writers = new Map([
    [ada.pubkey, await ada.nostr()],
    [bot.pubkey, await bot.nostr()],
  ]);
  const acknowledgements = await Promise.all(events.map((event) => writers.get(event.pubkey).publish(event)));
  expect(acknowledgements.filter(({ ok }) => !ok)).toEqual([]);

  const hidden = channels[3].id;
  const readable = events.filter(({ tags }) => tags[0][1] !== hidden);
  let matched = 0;
  for (const [at, filters] of requests.entries()) {
    const onlyHidden = filters.every((filter) => filter['#h']?.join() === hidden);
    expect(Boolean(subscriptions[at].refusal)).toBe(onlyHidden);
    if (onlyHidden) continue;
    const all = [...earlier, ...readable].sort(newestFirst);
    const stored = new Set(
      filters.flatMap((filter) => all.filter((event) => fits(filter, event)).slice(0, filter.limit)),
    );
    expect(ids(await socket.query(filters)), JSON.stringify(filters)).toEqual(ids([...stored].sort(newestFirst)));
    const live = readable.filter((event) => filters.some((filter) => fits(filter, event)));
    await expect.poll(() => ids(subscriptions[at].live()).sort()).toEqual(ids(live).sort());
    matched += Number(live.length > 0 && live.length < readable.length);
  }
  expect(matched).toBeGreaterThan(50);
});
