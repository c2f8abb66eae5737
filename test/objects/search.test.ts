import * as fc from 'fast-check';
import { beforeAll, describe, expect, test } from 'vitest';
import { LIMITS } from '../../protocol/limits.ts';
import { message, signed } from '../support/nostr-socket.ts';
import { owner } from '../support/workerd.ts';

const SEARCHES = Object.entries({
  REST: async (reader, q) => (await reader.call('search', { q, limit: 100 })).hits.map(({ event_id }) => event_id),
  'NIP-50': async (reader, search) => (await (await reader.nostr()).query({ search, kinds: [9] })).map(({ id }) => id),
});

/** Someone with a private channel, so that no other test finds what they say. */
async function author() {
  const person = await owner.mint({ person: true });
  const channel = await person.channel({ visibility: 'private' });
  const say = async (content, more) => (await person.post(channel, content, more)).event_id;
  return { person, channel, say };
}

// A text, the queries that find it, and some that must not.
const TEXTS = [
  ['明天部署新版本', ['部署', '新版本', '明', '明天 版本'], ['署部', '部版']],
  ['本番サーバーを再起動', ['サーバー', 'ｻｰﾊﾞｰ', '再起動', 'サーバー'.normalize('NFD')], ['サーパー']],
  ['배포를 시작합니다', ['배포', '시작', '배포'.normalize('NFD')], ['포배', '바']],
  ['reunião amanhã', ['reuniao', 'REUNIÃO', 'amanha', 'reunião'.normalize('NFD'), 'reuni*'], ['reuni']],
  ['cafe\u0301 creme', ['café', 'crème', 'CAFE'], []],
  ['ＦＵＬＬ　ｗｉｄｔｈ ２０４８', ['full', 'Width', '2048', '"full width"'], ['"width full"']],
  ['narrow 4096', ['ｎａｒｒｏｗ', '４０９６'], ['409']],
  ['ﾃﾞｰﾀﾍﾞｰｽ', ['データ', 'ベース'], ['テータ']],
  ['Die Straße ist GROSS', ['strasse', 'STRAẞE', 'groß'], []],
  ['İSTANBUL ılık', ['istanbul', 'İstanbul', 'ILIK'], []],
  ['Łódź Ærø', ['lodz', 'aero'], []],
  ['Ο ΔΡΟΜΟΣ είναι κλειστός', ['δρόμος', 'ΚΛΕΙΣΤΟΣ', 'δρομοσ*'], []],
  ['Ещё один СЕРВЕР', ['еще', 'сервер'], ['сервера']],
  ['مَرْحَبًا بالعـــالم', ['مرحبا', 'بالعالم'], []],
  ['שָׁלוֹם עולם', ['שלום'], []],
  ['कल काम शुरू होगा', ['काम', 'शुरू'], ['कम']],
  ['พรุ่งนี้ประชุมทีม', ['ประชุม', 'ทีม'], []],
  ['Triển khai được', ['trien', 'duoc'], []],
  ['用Kubernetes跑v2', ['kubernetes', '跑', 'v2', '用kubernetes'], []],
  ['shipped🚀 with ❤️', ['🚀', '❤', 'shipped'], ['🎉']],
  ['the ﬁnal work\u00adflow', ['final', 'workflow'], []],
  ['Widget™ order №77', ['widget', 'Widget™', '77'], []],
  [
    'see https://example.org/a_b?x=1, it’s in snake_case',
    ['example.org', "it's", 'snake_case', 'snake'],
    ['org.example'],
  ],
  ['NOT this OR that', ['NOT', 'this OR that', 'not -this'], ['this OR another', 'this AND that']],
];

describe('words are found in any script, whatever their case, accents or width', () => {
  let person;
  const ids = new Map();

  beforeAll(async () => {
    const writer = await author();
    ({ person } = writer);
    for (const [text] of TEXTS) ids.set(text, await writer.say(text));
  });

  describe.each(SEARCHES)('by %s', (_name, find) => {
    test.each(TEXTS)('%s', async (text, finding, missing) => {
      for (const query of finding) expect(await find(person, query), query).toEqual([ids.get(text)]);
      for (const query of missing) expect(await find(person, query), query).toEqual([]);
    });
  });

  test('and by a subscription as they arrive', async () => {
    const { person, say } = await author();
    const socket = await person.nostr();
    const asked = [];
    for (const [text, finding, missing] of TEXTS) {
      for (const search of [...finding, ...missing]) {
        asked.push({
          search,
          expected: finding.includes(search) ? [text] : [],
          ...(await socket.subscribe({ search })),
        });
      }
    }
    const all = await socket.subscribe({ kinds: [9] });
    for (const [text] of TEXTS) await say(text);
    await all.receives(await say('.'));
    for (const { search, expected, live } of asked)
      expect(
        live().map(({ content }) => content),
        search,
      ).toEqual(expected);
  });
});

describe.each(SEARCHES)('%s', (_name, find) => {
  test('puts the best match first, and of equals the latest', async () => {
    const { person, say } = await author();
    const inARow = await say('the build failed today');
    const older = await say('failed is the build now');
    const buried = await say(`failed ${'and so on '.repeat(40)} build`);
    const newer = await say('failed is the build now');
    await say('the build passed');
    expect(await find(person, 'build failed')).toEqual([inARow, newer, older, buried]);
    const [often, once] = [await say('flaky flaky flaky'), await say('flaky tests again')];
    expect(await find(person, 'flaky')).toEqual([often, once]);
  });

  test('narrows by from: and in:', async () => {
    const { person: ada, channel: one } = await author();
    const bob = await owner.mint({ person: true });
    const two = await ada.channel({ name: `Two words ${bob.name}`, visibility: 'private' });
    for (const { id } of [one, two]) await ada.call('add_channel_member', { channel_id: id, pubkey: bob.pubkey });
    const said = {};
    for (const [name, [who, where]] of Object.entries({
      a1: [ada, one],
      a2: [ada, two],
      b1: [bob, one],
      b2: [bob, two],
    })) {
      said[(await who.post(where, 'rollout')).event_id] = name;
    }
    said[(await ada.post(one, 'mail from: nobody')).event_id] = 'plain';
    const cases = {
      [`rollout from:${bob.name}`]: 'b1 b2',
      [`FROM:@${bob.name.toUpperCase()} rollout`]: 'b1 b2',
      [`from:${bob.pubkey}`]: 'b1 b2',
      [`rollout from:${ada.name} from:${bob.name}`]: 'a1 a2 b1 b2',
      [`rollout in:${one.name}`]: 'a1 b1',
      [`rollout in:#${one.name}`]: 'a1 b1',
      [`in:"${two.name.toLowerCase()}"`]: 'a2 b2',
      [`rollout in:${two.id} from:${ada.name}`]: 'a2',
      [`rollout in:${one.id} in:${two.id}`]: 'a1 a2 b1 b2',
      'rollout from:nobody': '',
      'rollout in:nowhere': '',
      'from:nobody': 'plain',
      'rollout language:en include:spam': 'a1 a2 b1 b2',
    };
    for (const [query, expected] of Object.entries(cases)) {
      expect(
        (await find(ada, query))
          .map((id) => said[id])
          .sort()
          .join(' '),
        query,
      ).toBe(expected);
    }
  });

  test('follows edits and deletions', async () => {
    const { person, say } = await author();
    const [event_id, other] = [await say('first draft'), await say('other draft')];
    const findAll = () => Promise.all(['first', 'second', 'third', 'other'].map((word) => find(person, word)));
    await person.call('edit_message', { event_id, content: 'second draft' });
    expect(await findAll()).toEqual([[], [event_id], [], [other]]);
    await person.call('edit_message', { event_id, content: 'third draft' });
    await person.call('delete_message', { event_id: other });
    expect(await findAll()).toEqual([[], [], [event_id], []]);
    await person.call('delete_message', { event_id });
    await say('unrelated');
    expect(await findAll()).toEqual([[], [], [], []]);
    expect(await find(person, 'draft')).toEqual([]);
  });

  test('takes no query text for a syntax error', async () => {
    const { person, channel, say } = await author();
    const id = await say('a needle');
    const pieces = [
      ...'"\'*()^:+-{},\\%_ \n\0§¶¤“”',
      'AND',
      'OR',
      'NOT',
      'NEAR(',
      'words:',
      'from:',
      'in:',
      '\u0301',
      '部',
    ];
    const jumbles = fc.array(fc.constantFrom(...pieces), { maxLength: 8 }).map((parts) => parts.join(''));
    const longest = [
      'a ',
      'a* ',
      'a-',
      '部',
      'ﷺ',
      '㍿ ',
      'from:a ',
      'in:a ',
      `from:${person.name} `,
      `in:${channel.id} `,
      'x',
    ];
    const queries = [
      ...pieces,
      ...(await fc.sample(jumbles, { seed: 1, numRuns: 40 })),
      ...(await fc.sample(fc.string({ unit: 'binary' }), { seed: 2, numRuns: 20 })),
      ...longest.map((part) => part.repeat(Math.floor(LIMITS.searchLength / part.length))),
      '\ud83d',
    ];
    for (const query of queries)
      await expect(find(person, query), JSON.stringify(query)).resolves.toBeInstanceOf(Array);
    for (const query of ['"needle', '(needle', 'needle)', "needle'", '^needle', '*needle', 'needle\0', '{needle}:']) {
      expect(await find(person, query), query).toEqual([id]);
    }
    await expect(find(person, 'x'.repeat(LIMITS.searchLength + 1))).rejects.toThrow(String(LIMITS.searchLength));
  });
});

test('a hit has its channel, its author, its present text and a snippet around the match', async () => {
  const { person, channel, say } = await author();
  const padding = '😀 padding '.repeat(100);
  const event_id = await say('To be edited');
  await person.call('edit_message', { event_id, content: `${padding}la Reunião 部署 ${padding}` });
  await say('Short and whole');

  for (const [q, match] of [
    ['reuniao', 'Reunião'],
    ['reun*', 'Reunião'],
    ['部署', '部署'],
  ]) {
    const { hits, found } = await person.call('search', { q });
    expect([found, hits]).toMatchObject([
      1,
      [{ event_id, channel_id: channel.id, channel_name: channel.name, name: person.name }],
    ]);
    const [{ snippet, score }] = hits;
    expect(snippet).toMatch(new RegExp(`^….+${match}.+…$`));
    expect([snippet.length < 250, snippet.isWellFormed(), score > 0]).toEqual([true, true, true]);
  }
  expect((await person.call('search', { q: 'whole' })).hits).toMatchObject([{ snippet: 'Short and whole' }]);
});

test('channels are found by their present name, description, topic and purpose', async () => {
  const { person } = await author();
  const { id: channel_id } = await person.channel({
    name: 'équipe-infra',
    description: '服务器',
    visibility: 'private',
  });
  await person.call('set_channel_topic', { channel_id, topic: 'Pager rota' });
  await person.call('set_channel_purpose', { channel_id, purpose: 'Uptime' });
  const socket = await person.nostr();
  const expectFound = async (q, expected) => {
    expect(
      (await person.call('search', { q })).channels.map((hit) => hit.channel_id),
      q,
    ).toEqual(expected);
    const records = await socket.query({ kinds: [39000], search: q });
    expect(
      records.map(({ tags }) => tags.find(([name]) => name === 'd')[1]),
      q,
    ).toEqual(expected);
  };
  for (const q of ['EQUIPE', 'infr*', '服务', 'pager', 'uptime infra']) await expectFound(q, [channel_id]);
  await person.call('update_channel', { channel_id, name: 'platform' });
  await expectFound('equipe', []);
  expect((await person.call('search', { q: 'platform' })).channels).toEqual([
    { channel_id, channel_name: 'platform', snippet: 'platform 服务器 Pager rota Uptime' },
  ]);
  await person.call('delete_channel', { channel_id });
  await expectFound('platform', []);
});

test('NIP-50 finds a profile, stored and live alike', async () => {
  const { person } = await author();
  const socket = await person.nostr();
  const filters = ['zoe', `zoe from:${person.name}`].map((search) => ({ kinds: [0], search }));
  const subscriptions = await Promise.all(filters.map((filter) => socket.subscribe(filter)));
  const profile = signed(person.key, 0, [], JSON.stringify({ name: 'Zoë' }));
  await socket.publish(profile);
  await Promise.all(subscriptions.map(({ receives }) => receives(profile.id)));
  for (const filter of filters) expect(await socket.query(filter), filter.search).toEqual([profile]);
});

test('pages give every match once, past the ranked window and while more arrive', async () => {
  const { person, channel, say } = await author();
  const socket = await person.nostr();
  const events = Array.from({ length: LIMITS.searchWindow + 30 }, (_, n) =>
    message(person.key, channel.id, `paged ${n}${' more'.repeat(n % 7)}`),
  );
  await Promise.all(events.map((event) => socket.publish(event)));
  expect(await socket.count({ search: 'paged' })).toBe(events.length);
  const given = [];
  let cursor;
  do {
    const page = await person.call('search', { q: 'paged', limit: 70, cursor });
    given.push(...page.hits.map(({ event_id }) => event_id));
    cursor = page.next_cursor;
    await say('paged');
  } while (cursor);
  expect(given.sort()).toEqual(events.map(({ id }) => id).sort());
});

test('a long phrase is matched to its end, also as a prefix', async () => {
  const channel = await owner.channel();
  const start = 'one fine day in the middle of the night two';
  for (const end of ['walruses', 'wombats']) await owner.post(channel, `${start} ${end}`);
  const found = async (q) => (await owner.call('search', { q })).hits.map(({ content }) => content.split(' ').at(-1));
  expect(await found(`"${start} wombats"`)).toEqual(['wombats']);
  expect(await found(`${start.replaceAll(' ', '-')}-wal*`)).toEqual(['walruses']);
  expect(await found(`"${start} wal"`)).toEqual([]);
});
