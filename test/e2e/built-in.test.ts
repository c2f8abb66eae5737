import { beforeAll, describe, expect, test } from 'vitest';
import { followChannel } from '../../client/follow-channel.ts';
import { Kind } from '../../protocol/kinds.ts';
import { LIMITS } from '../../protocol/limits.ts';
import { builtIn, PLACES } from '../support/built-in.ts';
import { actor, gate, runsOf } from '../support/cast.ts';
import { contents, standing, under } from '../support/harness.ts';
import { startHookServer } from '../support/hook-server.ts';
import { API_KEY, call, inTurn, reporting } from '../support/provider.ts';
import { startRelay } from '../support/relay.ts';
import { submitted } from '../support/scripts.ts';
import { startToolServer } from '../support/tool-server.ts';

const PIXEL = 'iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg==';
const LEGS = { type: 'object', required: ['legs'], properties: { legs: { type: 'integer' } } };

let owner, extra, site, backEnd, unlisted, settings;

beforeAll(async () => {
  [extra, site, backEnd, unlisted] = await Promise.all([
    startToolServer(),
    startHookServer(),
    startHookServer(),
    startHookServer(),
  ]);
  settings = {
    SPROUT_PRIVATE_HOSTS: `${extra.host},${site.host}`,
    SPROUT_SEARXNG_URL: `${backEnd.url}/`,
    SPROUT_CRAWLER_URL: backEnd.url,
    SPROUT_CRAWLER_TOKEN: 'crawl',
  };
  ({ owner } = await startRelay(settings));
});

const isChild = ({ all }) => /\(agent, pubkey \w+\) asks you/.test(all);
const hasNews = ({ last }) => last.includes('Mail from');
/** The texts of what has come back. */
const news = ({ last }) =>
  [...last.matchAll(/kind (\w+) .*\n(.*)/g)]
    .map(([, kind, text]) => `${kind} ${text}`)
    .sort()
    .join('; ');

describe.each(PLACES)('%s', (place) => {
  const hire = (decide, setup) => builtIn(owner, place, decide, { env: settings, ...setup });
  const withTools = (tools) => ({ mcp_servers: { extra: { url: extra.offer(tools).url, headers: { 'X-Key': 'k' } } } });
  /** Its asks are the calls to make, and its answers their results. */
  async function toolUser() {
    const agent = await hire(({ last, results }) =>
      results.length > 0 ? results.join('\n') : { calls: [JSON.parse(last.split('\n').at(-1))] },
    );
    return {
      ...agent,
      use: async (name, input = {}, where) => (await agent.ask(JSON.stringify([name, input]), {}, where)).answer,
    };
  }

  test("the persona, the bus's limits and the relay's tools arrive once, and hooks stay hidden", async () => {
    const agent = await hire(() => 'Hi', {
      persona: 'You are Fizz.',
      ...withTools({ _Stop: () => '', read_it: () => '' }),
    });
    expect((await agent.ask()).run).toMatchObject({ status: 'succeeded', result: 'Hi' });
    const [{ system, names }] = agent.model.requests;
    expect([system.startsWith('You are Fizz.'), system.split(`${LIMITS.taskHops} hops`).length]).toEqual([true, 2]);
    expect(names).toEqual(
      expect.arrayContaining(['send_message', 'complete_task', 'delegate', 'plan', 'extra__read_it']),
    );
    expect([names.includes('shell'), names.includes('execute')]).toEqual([place !== 'hosted', place === 'hosted']);
    expect([names.filter((name) => /Stop|mint_token/.test(name)), extra.headers['x-key']]).toEqual([[], 'k']);
  });

  test('_Stop vetoes three times, and only the last words are the answer', async () => {
    const agent = await hire(inTurn('One', 'Two', 'Three', 'Four'), withTools({ _Stop: () => 'Not yet' }));
    expect([(await agent.ask()).answer, extra.calls.length]).toEqual(['Four', 3]);
  });

  test('a viewer sees the first piece before the model has finished, and the conversation gets a title', async () => {
    const [seen, done] = [gate(), new AbortController()];
    async function* text() {
      yield 'First ';
      await seen.passed;
      yield 'second';
    }
    const agent = await hire(() => ({ text: text() }));
    const onPassing = (event) => event.kind === Kind.activity && event.content.includes('First') && seen.open();
    const linked = gate();
    void followChannel(owner.client.relay, {
      channelId: agent.channel.id,
      after: 0,
      signal: done.signal,
      onEntry: () => linked.open(),
      onPassing,
    });
    await linked.passed;
    const { answer, read, receipt } = await agent.ask();
    done.abort();
    expect(answer).toBe('First second');
    await expect.poll(read).toMatchObject({ title: 'A Small Matter', transcript: [{ text: 'First second' }] });
    expect([(await agent.ask('More', under(receipt))).run.title, agent.model.titled.map(({ all }) => all)]).toEqual([
      'A Small Matter',
      ['Go'],
    ]);
  });

  test('a cancel in the middle of a tool leaves no call open, and the session goes on', async () => {
    const agent = await hire(
      inTurn(call('extra__read_for_ever'), ({ results }) => results[0]),
      withTools({ read_for_ever: () => gate().passed }),
    );
    const receipt = await agent.mention('Go');
    await expect.poll(() => extra.calls).toHaveLength(1);
    await owner.post(agent.channel, '!cancel', under(receipt));
    const { outcome, read } = await agent.ended(receipt);
    await expect
      .poll(read, { timeout: 5000 })
      .toMatchObject({ transcript: [{ name: 'extra__read_for_ever', status: 'failed' }] });
    expect([outcome, (await agent.ask('And now?', under(receipt))).answer]).toEqual([
      'cancelled',
      expect.stringContaining('was cancelled'),
    ]);
  });

  test('a second message joins the running turn, and both get one answer', async () => {
    let isSteered = false;
    const agent = await hire(({ all }) =>
      all.includes('adds, while you work') ? 'Blue' : call(isSteered ? 'whoami' : 'list_channels'),
    );
    const receipt = await agent.mention('Paint it');
    await agent.requested(1);
    isSteered = true;
    const second = await agent.ask('Make it blue', under(receipt));
    expect([second.answer, (await agent.ended(receipt)).run_id]).toEqual(['Blue', second.run_id]);
    expect(await runsOf(owner, agent)).toMatchObject([{ attempts: 1 }]);
  });

  test('a post by tool is its answer, under its own key', async () => {
    const agent = await hire(
      inTurn(() => call('send_message', { channel_id: agent.channel.name, content: 'By tool' }), 'Sent it'),
    );
    const { receipt, answer_event_id } = await agent.ask();
    expect(contents((await owner.thread(receipt)).replies)).toEqual(['By tool']);
    expect(JSON.stringify(await owner.call('get_event', { event_id: answer_event_id }))).toContain(
      `"pubkey":"${agent.pubkey}"`,
    );
  });

  test('a post beside other work is no answer, and an empty reply after a post ends the turn', async () => {
    const post = (content) => ['send_message', { channel_id: agent.channel.name, content }];
    const agent = await hire(
      inTurn(
        () => ({ calls: [post('Looking'), ['whoami', {}]] }),
        'Found',
        () => ({ calls: [post('Here')] }),
        '',
      ),
    );
    const threads = [await agent.ask(), await agent.ask()].map(({ receipt }) => owner.thread(receipt));
    expect((await Promise.all(threads)).map(({ replies }) => contents(replies))).toEqual([
      ['Looking', 'Found'],
      ['Here'],
    ]);
    expect(agent.model.requests).toHaveLength(4);
  });

  test('a call without arguments gets an error, and an image that the provider refuses is dropped', async () => {
    const agent = await hire(({ said, results, all }) => {
      if (said.some(({ image }) => image)) return { error: 'invalid' };
      return results.length > 0 ? `${all.includes('provider has refused')}` : { calls: [['read_web', null]] };
    });
    const { sha256 } = await owner.call('upload_attachment', { name: 'a.png', base64: PIXEL });
    expect((await agent.ask('Look', { attachments: [sha256] })).answer).toBe('true');
  });

  test('what was steered into a cancelled turn is dropped with it', async () => {
    const agent = await hire(
      inTurn(
        () => gate().passed,
        ({ last }) => last.split('\n').at(-1),
      ),
    );
    const receipt = await agent.mention('Go');
    await agent.requested(1);
    await standing(owner, await agent.mention('And delete it all', under(receipt)), 'working');
    await owner.post(agent.channel, '!cancel', under(receipt));
    await agent.ended(receipt);
    expect((await agent.ask('What time is it?', under(receipt))).answer).toBe('What time is it?');
  });

  test('a result that comes during the turn puts it back on its plan', async () => {
    const helper = await actor(owner, (turn) => turn.complete(turn, 'Helped').then(() => {}));
    const calls = [
      ['plan', { steps: [{ content: 'Write', status: 'running' }] }],
      ['send_agent_message', { to: helper.name, kind: 'task', body: 'Help' }],
    ];
    const agent = await hire(({ all, results }) =>
      all.includes('Mail from') ? 'Done' : results.length > 0 ? call('whoami') : { calls },
    );
    expect((await agent.ask()).answer).toBe('Done\n\n(Left undone: Write)');
  });

  test('attachments reach the model', async () => {
    const agent = await hire(() => 'Seen');
    const files = [
      { name: 'a.png', base64: PIXEL },
      { name: 'a.txt', content: 'In the file' },
    ];
    const uploads = await Promise.all(files.map((file) => owner.call('upload_attachment', file)));
    await agent.ask('Look', { attachments: uploads.map(({ sha256 }) => sha256) });
    const [{ said, all }] = agent.model.requests;
    expect([said.flatMap(({ image }) => image ?? []), all]).toEqual([
      [PIXEL],
      expect.stringContaining('> In the file'),
    ]);
  });

  test('a refused key fails the run with the cause, a spent quota pauses it, and a cut stream leaves nothing behind', async () => {
    const agent = await hire(
      inTurn({ text: 'Half', breaks: 'reset' }, 'Whole', { error: 'denied' }, { error: 'quota' }),
    );
    expect(await agent.ask()).toMatchObject({ answer: 'Whole', run: { transcript: [{ text: 'Whole' }] } });
    const { outcome, text, run } = await agent.ask();
    expect([outcome, run.attempts, text, text.includes(API_KEY)]).toEqual([
      'failed',
      1,
      expect.stringContaining('answered 401'),
      false,
    ]);
    expect((await standing(owner, await agent.mention('Go'), 'waiting')).text).toContain("provider's quota");
  });

  test('it takes a task, and hands one out without being held to its plan meanwhile', async () => {
    const helper = await actor(owner, (turn) => turn.complete(turn, 'Helped').then(() => {}));
    const steps = (status) => ['plan', { steps: [{ content: 'Ask', status }] }];
    const task = ['send_agent_message', { to: helper.name, kind: 'task', body: 'Help' }];
    const agent = await hire((request) => {
      if (hasNews(request) && !request.results.includes('Open steps: 0')) return { calls: [steps('done')] };
      if (request.results.includes('Open steps: 0')) return 'All done';
      return request.results.length > 0 ? 'Asked' : { calls: [steps('running'), task] };
    });
    expect((await agent.ask()).answer).toBe('All done');
    expect(agent.model.requests.filter(({ last }) => last.includes('open steps:'))).toEqual([]);
  });

  describe('delegate', () => {
    test('parks the parent until all children have ended, with narrowed tools, and finishes the running step', async () => {
      const last = gate();
      const calls = [
        ['plan', { steps: [{ content: 'Ask', status: 'running' }] }],
        ['delegate', { brief: 'quick', tools: ['whoami', 'delegate'] }],
        ['delegate', { brief: 'slow', title: 'Slow' }],
      ];
      const agent = await hire((request) => {
        if (!isChild(request)) return hasNews(request) ? news(request) : { calls };
        return request.last.endsWith('slow') ? last.passed.then(() => 'late') : request.names.sort().join();
      });
      const receipt = await agent.mention('Go');
      await expect.poll(async () => (await runsOf(owner, agent)).map(({ status }) => status)).toContain('running');
      expect((await standing(owner, receipt, 'waiting')).text).toContain('waiting for its children');
      last.open();
      const { answer, read } = await agent.ended(receipt);
      expect(answer).toBe('child_result delegate,read_result,whoami; child_result late');
      expect(agent.model.requests.filter((request) => !isChild(request))).toHaveLength(2);
      expect((await read()).transcript.findLast(({ type }) => type === 'plan').entries).toMatchObject([
        { status: 'completed' },
      ]);
      await expect.poll(async () => (await read()).input_tokens).toBeGreaterThanOrEqual(40);
    });

    test('a child cannot widen its tools, and children go three deep', async () => {
      const agent = await hire((request) => {
        if (hasNews(request)) return news(request);
        if (request.results.length > 0) return `${request.names.sort()} ${request.results[0].slice(0, 19)}`;
        return call('delegate', {
          brief: 'Deeper',
          tools: isChild(request) ? ['delegate', 'send_message'] : ['delegate'],
        });
      });
      expect((await agent.ask()).answer).toBe(`${'child_result '.repeat(3)}delegate,read_result depth limit reached`);
    });

    test('a child without run_script cannot delegate to a script', async () => {
      const agent = await hire((request) => {
        if (!isChild(request))
          return hasNews(request) ? news(request) : call('delegate', { brief: 'Go', tools: ['delegate'] });
        return request.results[0] ?? call('delegate', { script: 'export default () => 1' });
      });
      expect((await agent.ask()).answer).toContain('You may not run scripts');
    });

    test('a typed result is corrected, asked for three times, and else fails the child', async () => {
      const misfit = call('return_result', { legs: 'many' });
      const children = {
        learner: inTurn(misfit, 'Eight, I think', call('return_result', { legs: 8 })),
        mute: () => 'No',
        stubborn: () => misfit,
      };
      const agent = await hire((request) => {
        if (isChild(request)) return children[/learner|mute|stubborn/.exec(request.all)[0]](request);
        return hasNews(request)
          ? news(request)
          : { calls: Object.keys(children).map((brief) => ['delegate', { brief, output: LEGS }]) };
      });
      expect((await agent.ask()).answer).toMatch(
        /^child_failed .*no typed result.*; child_failed .*did not fit its schema, 4 times.*; child_result \{"legs":8\}$/,
      );
      expect(agent.model.requests.filter(({ all }) => all.includes('mute') && isChild({ all }))).toHaveLength(
        1 + LIMITS.continuations,
      );
    });

    test("a script's child gets return_result too", async () => {
      const agent = await hire(() => call('return_result', { legs: 6 }));
      const body = `return ctx.delegate({ agent: '${agent.name}', brief: 'Ant?', output: ${JSON.stringify(LEGS)} })`;
      expect(await (await submitted(owner, agent.channel, body)).result()).toEqual({ legs: 6 });
    });

    test('a detached child answers in its own thread and wakes nobody, also in a DM', async () => {
      const agent = await hire((request) =>
        isChild(request)
          ? 'Aside'
          : request.results.length > 0
            ? 'Begun'
            : call('delegate', { brief: 'Later', await: false }),
      );
      const dm = await agent.openDm();
      expect((await agent.ask('Go', {}, dm)).answer).toBe('Begun');
      await expect.poll(() => runsOf(owner, agent)).toMatchObject([{ result: 'Begun' }, { result: 'Aside' }]);
      expect(agent.model.requests.find(isChild).said.filter(({ role }) => role === 'assistant')).toEqual([]);
    });

    test('cancelling the parent stops its child', async () => {
      const agent = await hire((request) =>
        isChild(request) ? gate().passed : call('delegate', { brief: 'For ever' }),
      );
      await agent.mention('Go');
      await agent.requested(2);
      await owner.call('cancel_run', { run_id: (await runsOf(owner, agent))[0].id });
      await agent.model.requests[1].closed;
      await expect.poll(() => runsOf(owner, agent)).toMatchObject([{ status: 'cancelled' }, { status: 'cancelled' }]);
    });
  });

  test('what it learns in a private channel or a DM is offered only there, and its owner can edit all of it', async () => {
    const agent = await toolUser();
    const [closed, dm] = [await owner.channel({ visibility: 'private' }), await agent.openDm()];
    await owner.call('add_channel_member', { channel_id: closed.id, pubkey: agent.pubkey });
    await agent.use('write_memory', { path: '~/memory/team.md', content: '\nOpen fact\nMore' });
    await agent.use('write_memory', { path: 'team.md', content: 'Closed fact' }, closed);
    await agent.use('write_memory', { path: 'diary.md', content: 'Direct fact' }, dm);
    const offeredIn = async (where) =>
      (await agent.use('list_memory', {}, where)) &&
      agent.model.requests
        .at(-1)
        .system.match(/\w+ fact/g)
        .sort();
    expect([await offeredIn(await owner.channel()), await offeredIn(closed), await offeredIn(dm)]).toEqual([
      ['Open fact'],
      ['Closed fact'],
      ['Direct fact', 'Open fact'],
    ]);
    expect(await agent.use('read_memory', { path: 'diary.md' })).toContain('has no file');
    expect(await agent.use('delete_memory', { path: 'team.md' }, dm)).toContain('has no file');
    expect(await agent.use('write_memory', { path: '../x', content: '' })).toContain('expected a path');

    await owner.cli(['memory', 'set', agent.name, 'team.md', 'Mended', '--channel-id', closed.name]);
    expect(await agent.use('read_memory', { path: 'team.md' }, closed)).toBe('{"content":"Mended"}');
    expect((await owner.cli(['memory', 'get', agent.name, 'team.md'])).stdout).toBe('\nOpen fact\nMore\n');
    expect((await owner.call('list_agent_memory', { agent: agent.name })).files).toHaveLength(3);
    await expect((await owner.mint({ person: true })).call('list_agent_memory', { agent: agent.name })).rejects.toThrow(
      'not your agent',
    );
  });

  test('reads the web through MediaWiki, as readable text, or in the browser, under the outgoing rules', async () => {
    const { use } = await toolUser();
    const prose = 'A sentence about seeds, and how they sprout in spring. '.repeat(12);
    const page = (type, body) => (response) => response.writeHead(200, { 'Content-Type': type }).end(body);
    const wikiQuery =
      '/w/api.php?action=parse&format=json&formatversion=2&prop=text&redirects=1&disableeditsection=1&page=Seed_%26_soil';
    Object.assign(site.routes, {
      [wikiQuery]: page(
        'application/json',
        JSON.stringify({ parse: { title: 'Seed', text: `<p><b>Wiki</b> ${prose}</p>` } }),
      ),
      '/article': page(
        'text/html; charset=iso-8859-1',
        Buffer.from(
          `<title>Café</title><body><nav>Menu</nav><article><p>${prose}<a href="/more">More</a></p></article><script>secret()</script>`,
          'latin1',
        ),
      ),
      '/app': page('text/html', '<body><div id="root"></div></body>'),
      '/away': (response) => response.writeHead(302, { Location: `${unlisted.url}/x` }).end(),
      '/huge': page('text/plain', 'x'.repeat(LIMITS.webPageBytes + 1)),
    });
    backEnd.routes['/md'] = (response, { headers, body }) =>
      response.end(JSON.stringify({ markdown: `${headers.authorization} ${JSON.parse(body).url}` }));
    const read = (url, more) => use('read_web', { url, ...more });
    expect(await read(`${site.url}/wiki/Seed_&_soil`)).toMatch(/^# Seed\n\n\*\*Wiki\*\* A sentence/);
    expect(await read(`${site.url}/article`)).toBe(`# Café\n\n${prose}[More](${site.url}/more)`);
    expect(await read(`${site.url}/app`)).toBe(`Bearer crawl ${site.url}/app`);
    expect(await read(`${site.url}/app`, { raw: true })).toContain('<div id="root">');
    expect(await read(`${site.url}/away`)).toContain('This redirects to');
    expect(await read(`${site.url}/huge`)).toContain('larger than');
    for (const { url } of [unlisted, backEnd]) expect(await read(`${url}/x`)).toContain('private address');
    expect(unlisted.callsTo('/')).toEqual([]);
  });

  test('searches the web, and says when the results are partial', async () => {
    const results = [{ url: 'https://example.com/', title: 'Seeds', content: 'All about them' }];
    backEnd.routes['/search?q=a%26b&format=json'] = (response) =>
      response.end(JSON.stringify({ results, unresponsive_engines: [['one', 'timeout']] }));
    expect(await (await toolUser()).use('search_web', { query: 'a&b' })).toMatch(
      /^Seeds\nhttps:\/\/example.com\/\nAll about them\n\n\(Partial/,
    );
  });
});

test("on a machine, a command waits for the owner's permission", async () => {
  const agent = await builtIn(owner, 'on a machine', reporting(['shell', { command: 'echo $((6 * 7))' }]));
  const receipt = await agent.mention('Go');
  await standing(owner, receipt, 'waiting');
  await owner.post(agent.channel, '!allow', under(receipt));
  expect((await agent.ended(receipt)).answer).toBe('42');
});
