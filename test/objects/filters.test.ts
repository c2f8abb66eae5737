import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { nowSeconds } from '../../protocol/event.ts';
import { newKeyPair } from '../../protocol/keys.ts';
import { FilterModel, tagOf } from '../support/filter-model.ts';
import { signed } from '../support/nostr-socket.ts';
import { channelStub, owner, rowsOf, workspaceStub } from '../support/workerd.ts';

const TAG_VALUES = ['red', 'green', 'Blue', '', "it's"];
const WORDS = ['oak', 'Oak', 'oats', 'elm', 'fir'];
const KINDS = [5, 7, 9, 1059, 9000, 30078, 39000, 39002, 40002, 40003, 44100];

const ids = (events) => events.map(({ id }) => id);
const some = (values) => fc.subarray(values, { minLength: 1 });

function stepArbitrary(people, channels) {
  return fc.record({
    action: fc.constantFrom(...'post post post reply react react edit edit delete wrap keep'.split(' ')),
    author: fc.constantFrom(...people),
    other: fc.constantFrom(...people),
    channel: fc.constantFrom(...channels),
    kind: fc.constantFrom(9, 40002),
    age: fc.nat(6),
    pick: fc.nat(1000),
    text: fc.array(fc.constantFrom(...WORDS), { minLength: 1, maxLength: 3 }).map((words) => words.join(' ')),
    tags: fc.array(fc.tuple(fc.constantFrom('t', 'T', 'topic'), fc.constantFrom(...TAG_VALUES)), { maxLength: 3 }),
  });
}

/** Turns steps into writes that the relay must accept in this order. Only `ada` writes in the last channel. */
function writesFor(steps, ada, hidden, start) {
  let standing = [];
  return steps.flatMap((step, n) => {
    const { action, other, kind, age, pick, text } = step;
    const write = (author, channel, kind, tags, content, { key = author.key, date = start + age } = {}) => {
      const writer = channel === hidden ? ada : author;
      const all = [...tags, ...step.tags, ['serial', `${n}`]];
      return { writer, channel, event: signed(channel === hidden ? ada.key : key, kind, all, content, date) };
    };
    const stands = (made) => {
      standing.push(made);
      return made;
    };
    if (action === 'wrap')
      return write(step.author, undefined, 1059, [['p', other.pubkey]], text, { key: newKeyPair() });
    if (action === 'keep')
      return write(step.author, undefined, 30078, [['d', `${pick % 2}`]], text, { date: start - 300 + n });
    // A mention of an agent would have the relay write a line of its own at some later time.
    const mention = other.isAgent ? [] : [['p', other.pubkey]];
    if (action === 'post')
      return stands(write(step.author, step.channel.id, kind, [['h', step.channel.id], ...mention], text));
    const targets = standing.filter(({ event }) => action === 'delete' || event.kind !== 7).slice(-8);
    if (targets.length === 0) return [];
    const { writer, channel, event } = targets[pick % targets.length];
    const [h, e] = [
      ['h', channel],
      ['e', event.id],
    ];
    // So would a person's reply to an agent.
    if (action === 'reply')
      return stands(write(writer.isAgent ? writer : step.author, channel, kind, [h, [...e, '', 'reply']], text));
    if (action === 'edit') return write(writer, channel, 40003, [h, e], text);
    // These find their channel by their target, if they do not name it.
    const tags = pick % 3 === 0 ? [e] : [h, e];
    if (action === 'react') return stands(write(step.author, channel, 7, tags, `:${n}:`));
    standing = standing.filter(
      (each) => each.event !== event && !(each.event.kind === 7 && tagOf(each.event, 'e') === event.id),
    );
    return write(writer, channel, 5, tags, '');
  });
}

function requestArbitrary(events, pubkeys, channels, start) {
  const time = fc.constantFrom(0, ...[0, 2, 3, 5, 9].map((offset) => start + offset));
  const parts = [
    { ids: fc.subarray(ids(events)) },
    { authors: some(pubkeys) },
    { kinds: some(KINDS) },
    { kinds: fc.subarray(KINDS, { minLength: 1, maxLength: 2 }) },
    { '#h': some(ids(channels)) },
    { '#h': fc.subarray(ids(channels), { minLength: 1, maxLength: 1 }) },
    { '#d': some([...ids(channels), '0', '1']) },
    { '#e': some(events.flatMap((event) => tagOf(event, 'e') ?? [])) },
    { '#p': some(pubkeys) },
    { '#p': some(pubkeys), kinds: fc.constant([39002]) },
    { '#t': some(TAG_VALUES) },
    { '#T': some(TAG_VALUES) },
    { since: time },
    { until: time },
    { until: time, before_id: fc.constantFrom(...ids(events)) },
    { search: fc.constantFrom('oak', 'oa*', 'elm', 'fir oak', 'ash') },
    { limit: fc.nat(8) },
  ];
  const filter = fc
    .subarray(parts, { maxLength: 3 })
    .chain((chosen) => fc.record(Object.assign({}, ...chosen), { noNullPrototype: true }))
    // Which matches a limit keeps depends on their rank, which the tests of search cover.
    .map(({ limit, ...rest }) => (rest.search || limit === undefined ? rest : { ...rest, limit }));
  return fc.array(filter, { minLength: 1, maxLength: 3 });
}

/** Tells the model of what it cannot foresee: the events that the relay has signed, read from the logs' own tables. */
async function learn(model, known, channels) {
  for (const [stub, channel] of [...channels.map((each) => [channelStub(each), each.id]), [workspaceStub()]]) {
    for (const { id, json } of await rowsOf(stub, 'SELECT id, json FROM events ORDER BY pos')) {
      if (!known.has(id)) model.add(JSON.parse(json), channel);
      known.add(id);
    }
  }
}

test('stored, counted and live results of any filters agree with a simple model', async () => {
  const [ada, reader, latecomer] = await Promise.all([1, 2, 3].map(() => owner.mint({ person: true })));
  const bot = { ...(await owner.mint()), isAgent: true };
  const people = [ada, bot, reader];
  const settings = [{}, {}, { visibility: 'private' }, { visibility: 'private' }];
  const channels = await Promise.all(settings.map((options) => ada.channel(options)));
  const hidden = channels[3].id;
  const add = ({ id }, members) =>
    ada.call('add_channel_member', { channel_id: id, pubkeys: members.map(({ pubkey }) => pubkey) });
  for (const channel of channels) await add(channel, channel.id === hidden ? [bot] : [bot, reader]);

  const start = nowSeconds() - 100;
  const steps = await fc.sample(stepArbitrary(people, channels), { seed: 1, numRuns: 200 });
  const writes = writesFor(steps, ada, hidden, start);
  const events = writes.map(({ event }) => event);
  const pubkeys = [...people, latecomer].map(({ pubkey }) => pubkey);
  const requests = await fc.sample(requestArbitrary(events, pubkeys, channels, start), { seed: 2, numRuns: 300 });
  const [model, known] = [new FilterModel(reader.pubkey, hidden), new Set(ids(events))];
  const sockets = new Map(await Promise.all(people.map(async (person) => [person, await person.nostr()])));
  const publish = async (some) => {
    for (const { writer, channel, event } of some) {
      expect(await sockets.get(writer).publish(event), JSON.stringify(event)).toEqual({ ok: true, reason: '' });
      model.add(event, channel);
    }
    await learn(model, known, channels);
  };
  const expectStored = (found, filters) => {
    const order = (events) => (filters.some(({ search }) => search) ? ids(events).sort() : ids(events));
    expect(order(found), JSON.stringify(filters)).toEqual(order(model.stored(filters)));
  };

  await publish(writes.slice(0, 80));
  model.subscribe();
  const listener = await reader.nostr();
  const subscriptions = await Promise.all(requests.map((filters) => listener.subscribe(filters)));
  for (const [at, filters] of requests.entries()) {
    expect(Boolean(subscriptions[at].refusal), JSON.stringify(filters)).toBe(model.refuses(filters));
    expectStored(subscriptions[at].stored, filters);
  }
  const everything = await listener.subscribe({ limit: 0 });
  for (const channel of channels.slice(1)) await add(channel, [latecomer]);
  await ada.call('update_channel', { channel_id: channels[0].id, name: 'renamed' });
  await publish(writes.slice(80));
  await expect.poll(() => everything.live().length).toBe(model.live([{}]).length);
  // A round trip, so that the other subscriptions' copies of the last event are here too.
  await listener.count({ ids: [] });

  const [socket, telling] = [await reader.nostr(), new Set()];
  for (const [at, filters] of requests.entries()) {
    if (model.refuses(filters)) continue;
    const live = model.live(filters);
    expectStored(await socket.query(filters), filters);
    expect(await socket.count(filters), JSON.stringify(filters)).toBe(model.count(filters));
    expect(ids(subscriptions[at].live()).sort(), JSON.stringify(filters)).toEqual(ids(live).sort());
    if (filters.length === 1 && live.length > 0)
      for (const part of [...Object.keys(filters[0]), ...live.map(({ kind }) => kind)]) telling.add(part);
  }
  // The seeds must go on reaching every field and every kind.
  const fields = [
    'ids',
    'authors',
    'kinds',
    '#h',
    '#d',
    '#e',
    '#p',
    '#t',
    '#T',
    'since',
    'until',
    'before_id',
    'search',
    'limit',
  ];
  expect([...fields, ...KINDS.filter((kind) => kind !== 44100)].filter((part) => !telling.has(part))).toEqual([]);
});
