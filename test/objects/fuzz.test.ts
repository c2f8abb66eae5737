import { env } from 'cloudflare:workers';
import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { CATALOGUE, findOperation } from '../../operations/catalogue.ts';
import { httpAuthHeader } from '../../protocol/auth-events.ts';
import { RUN_HEADER } from '../../protocol/harness.ts';
import * as samples from '../support/fuzz-samples.ts';
import { FUZZ_TIMEOUT, fuzzSettings, mutatedJson, mutatedJsonText, mutatedText } from '../support/fuzzing.ts';
import { signed } from '../support/nostr-socket.ts';
import { ORIGIN, refusalOf, refusalOfCall } from '../support/raw-calls.ts';
import { spyOn } from '../support/runners.ts';
import { expectIndexed, storedIn } from '../support/stores.ts';
import { owner, ringAlarm } from '../support/workerd.ts';

const { CHANNEL, DM, FILE, MESSAGE, OTHER, RUN, WORKFLOW, filled, filledText } = samples;

async function setScene() {
  const [self, other] = await Promise.all([owner.mint({ person: true }), owner.mint({ person: true })]);
  const [channel, dm, file] = await Promise.all([
    self.channel({ channel_type: 'forum' }),
    self.call('open_dm', { pubkeys: [other.pubkey] }),
    self.call('upload_attachment', { name: 'a.txt', content: 'Hello' }),
  ]);
  const post = await self.post(channel, 'Hello, two words');
  const [reply, workflow] = await Promise.all([
    self.post(channel, 'Reply', { parent_event_id: post.event_id }),
    self.call('create_workflow', { channel_id: channel.id, yaml_definition: samples.MANUAL_WORKFLOW }),
    self.call('add_channel_member', { channel_id: channel.id, pubkey: other.pubkey }),
  ]);
  const ids = {
    CHANNEL: channel.id,
    DM: dm.channel_id,
    MESSAGE: post.event_id,
    REPLY: reply.event_id,
    SELF: self.pubkey,
    OTHER: other.pubkey,
    FILE: file.sha256,
    WORKFLOW: workflow.id,
  };
  return { self, channel, ids, channels: [channel, { id: dm.channel_id }], socket: await self.nostr() };
}

const workLeft = () =>
  env.DB.prepare(
    'SELECT (SELECT count(*) FROM effects) + (SELECT count(*) FROM runs WHERE workflow_id IS NOT NULL AND completed_at IS NULL) AS count',
  ).first('count');

/** Ends what its agents would go on doing by their alarms, while a later case is watched. */
async function strike({ agents = [] } = {}) {
  for (const { pubkey } of agents) await owner.call('delete_agent', { agent: pubkey });
  for (const agent of agents) await ringAlarm(agent);
  await expect.poll(workLeft).toBe(0);
}

/**
 * `send` gives what became of an input: it was `refused`, only `read`, `written`, or has `spoilt` the scene for the
 * next. The relay logs each fault of its own, that of a follower included.
 */
function fuzz(name, arbitrary, send, { runs, set = setScene }) {
  test(name, FUZZ_TIMEOUT, async () => {
    const faults = spyOn(console, 'error', () => {});
    const results = new Set();
    let scene, stored;
    const property = fc.asyncProperty(arbitrary, async (input) => {
      faults.mockClear();
      const current = scene ?? (await set());
      const before = stored ?? (await storedIn(current));
      [scene, stored] = [current];
      const result = await send(current, input);
      results.add(result);
      if (result === 'refused' || result === 'read') {
        const after = await storedIn(current);
        expect([...after.symmetricDifference(before)]).toEqual([]);
        stored = after;
      } else {
        await expectIndexed(current.channel);
        await expect.poll(workLeft).toBe(0);
      }
      expect(faults.mock.calls).toEqual([]);
      if (result === 'spoilt') scene = await strike(current);
    });
    await fc.assert(property, { ...fuzzSettings(runs), endOnFailure: true }).finally(() => strike(scene));
    // Otherwise the samples have gone out of date, or the changes to them do nothing.
    expect([results.delete('refused'), results.size > 0]).toEqual([true, true]);
  });
}

const unlessRefused = (refusal, result) => (refusal === undefined ? result : 'refused');

const oneOf = (entries) => fc.oneof(...entries.map(([key, arbitrary]) => fc.tuple(fc.constant(key), arbitrary)));

fuzz(
  'frames on a socket',
  mutatedJsonText(samples.CLIENT_FRAMES, [...samples.FILTER_WORDS, ...samples.SEARCH_WORDS, 'EVENT', 'AUTH']),
  async ({ socket, ids }, text) => {
    const from = socket.frames.length;
    socket.send(filledText(text, ids));
    // Frames are taken in order, so a `CLOSE`, which has no answer, is over once this one is refused.
    socket.send(['COUNT', 'last']);
    await socket.take(([, id]) => id === 'last');
    const [type] = await Promise.try(JSON.parse, text).then(
      (frame) => [frame?.[0]],
      () => [],
    );
    const isAnswer = (frame) => frame[1] !== 'last' && frame[0] !== 'EVENT' && socket.frames.indexOf(frame) >= from;
    if (type === 'CLOSE') return 'read';
    const answer = await socket.take(isAnswer);
    if (answer[0] === 'EOSE') socket.send(['CLOSE', answer[1]]);
    return ['EOSE', 'COUNT'].includes(answer[0]) ? 'read' : 'refused';
  },
  { runs: 60 },
);

fuzz(
  "filters at Buzz's bridge",
  fc.tuple(
    fc.constantFrom('/query', '/count'),
    mutatedJsonText(
      [
        ...samples.FILTERS,
        { '#e': [MESSAGE], depth_limit: 1, feed_types: ['mentions'] },
        { kinds: [40902], authors: [OTHER] },
      ].map((filter) => [filter]),
      samples.FILTER_WORDS,
    ),
  ),
  async ({ self, ids }, [path, body]) =>
    unlessRefused(await refusalOf(self, 'POST', path, { body: filledText(body, ids) }), 'read'),
  { runs: 40 },
);

const PAGED = CATALOGUE.filter(({ input }) => 'cursor' in input.shape);
const REQUIRED = {
  channel_id: CHANNEL,
  event_id: MESSAGE,
  workflow_id: WORKFLOW,
  trigger_id: WORKFLOW,
  run_id: WORKFLOW,
  q: 'hello',
};
const cursors = mutatedText(
  ['3', '999999999999999', '1800000000:4294967299', '9999999999999999:0', `${CHANNEL}:name`],
  samples.IDS,
);

fuzz(
  'cursors and searches',
  fc.oneof(
    { arbitrary: oneOf(PAGED.map(({ name }) => [name, fc.record({ cursor: cursors })])), weight: 3 },
    oneOf([['search', fc.record({ q: mutatedText(samples.SEARCHES, samples.SEARCH_WORDS) })]]),
  ),
  async ({ self, ids }, [name, fields]) => {
    const { input, scope } = findOperation(name);
    const required = Object.entries(REQUIRED).filter(([field]) => input.shape[field]?.safeParse(undefined).error);
    const caller = scope?.startsWith('admin:') ? await admin() : self;
    return unlessRefused(
      await refusalOfCall(caller, name, filled({ ...Object.fromEntries(required), ...fields }, ids)),
      'read',
    );
  },
  { runs: 60, set: () => admin().then(setScene) },
);

let minting;
function admin() {
  minting ??= owner.mint({ person: true, scopes: ['admin:users', 'admin:channels'] });
  return minting;
}

fuzz(
  'headers that authenticate',
  oneOf([
    ['Authorization', mutatedText(['Bearer ~TOKEN~', 'Nostr ~PROOF~'], ['Bearer ', 'Nostr ', 'sprout_', '='])],
    [
      'Authorization',
      mutatedJson([signed(owner.key, 27235, [['u', ORIGIN]], '', 1)]).map(
        (event) => `Nostr ${new TextEncoder().encode(JSON.stringify(event)).toBase64()}`,
      ),
    ],
    ['Sec-WebSocket-Protocol', mutatedText(['sprout, ~PROOF~'])],
    [RUN_HEADER, mutatedText([`${WORKFLOW} 1 0 answer`])],
  ]),
  async ({ self, ids }, [name, value]) => {
    const PROOF = httpAuthHeader(self.key, `${ORIGIN}/api/users/me`, 'GET').slice('Nostr '.length);
    const headers = { [name]: filledText(value, { ...ids, PROOF, TOKEN: self.token }).replace(/[^ -~]/g, '?') };
    return unlessRefused(await refusalOf(self, 'GET', '/api/users/me', { headers }), 'written');
  },
  { runs: 40 },
);

const saying = {
  channel_id: CHANNEL,
  content: 'Hello @ada',
  parent_event_id: MESSAGE,
  mentions: [OTHER],
  attachments: [FILE],
  kind: 45003,
};
const WRITES = {
  send_message: saying,
  edit_message: { event_id: MESSAGE, content: 'Edited @ada' },
  add_reaction: { event_id: MESSAGE, emoji: '🌱' },
  create_channel: { name: 'new', channel_type: 'forum', description: 'All' },
  set_channel_topic: { channel_id: CHANNEL, topic: 'Topic' },
  set_canvas: { channel_id: CHANNEL, content: '# Plan' },
  add_channel_member: { channel_id: CHANNEL, pubkeys: [OTHER], role: 'admin' },
  add_dm_member: { channel_id: DM, pubkeys: ['e'.repeat(64)] },
  open_dm: { pubkeys: [OTHER], content: 'Hello' },
  mark_read: { channel_id: CHANNEL, seq: 2 },
  set_profile: { display_name: 'Ada', about: 'Me', nip05_handle: 'ada@relay.test' },
  upload_attachment: { name: 'b.txt', base64: 'SGVsbG8h', type: 'text/plain' },
  create_workflow: { channel_id: CHANNEL, yaml_definition: samples.MANUAL_WORKFLOW },
  trigger_workflow: { workflow_id: WORKFLOW, inputs: { text: 'Hello', more: { list: [1] } } },
  resolve_names: {
    channel: CHANNEL,
    identities: [OTHER, 'me'],
    parent: MESSAGE,
    message: MESSAGE,
    emoji: '🌱',
    files: [FILE],
  },
};

fuzz(
  'writes over REST',
  oneOf(Object.entries(WRITES).map(([name, input]) => [name, mutatedJson([input], samples.IDS)])),
  async ({ self, ids }, [name, input]) => unlessRefused(await refusalOfCall(self, name, filled(input, ids)), 'written'),
  { runs: 60 },
);

async function setAgentScene() {
  const [agent, peer, channel] = await Promise.all([owner.mint(), owner.mint(), owner.channel()]);
  const harness = await agent.harness();
  await owner.post(channel, 'Work', { mentions: [agent.pubkey] });
  const { lease } = await harness.offer();
  const scene = {
    agent,
    harness,
    lease,
    channel,
    ids: { RUN: lease.run_id, OTHER: peer.pubkey, CHANNEL: channel.id },
    channels: [channel],
    agents: [agent, peer],
  };
  await settle(scene);
  return scene;
}

async function settle({ agent, harness, lease }) {
  harness.send({ type: 'renew', holding: [lease] });
  await harness.synced();
  await ringAlarm(agent);
}

fuzz(
  'harness frames',
  mutatedJsonText(samples.HARNESS_FRAMES, [RUN]),
  async (scene, text) => {
    const from = scene.harness.frames.length;
    scene.harness.send(filledText(text, scene.ids));
    await scene.harness.synced();
    if (scene.harness.frames.slice(from).some(({ type }) => type === 'refused')) return 'refused';
    await settle(scene);
    return /"(ready|permission)"/.test(text) ? 'spoilt' : 'written';
  },
  { runs: 40, set: setAgentScene },
);

fuzz(
  'tasks with output schemas',
  mutatedJson(samples.SCHEMAS, samples.SCHEMA_WORDS),
  async ({ agents: [, sender], agent, ids }, output_schema) => {
    const task = { to: agent.pubkey, kind: 'task', body: 'Work', channel_id: ids.CHANNEL, output_schema };
    return unlessRefused(await refusalOfCall(sender, 'send_agent_message', task), 'spoilt');
  },
  {
    runs: 12,
    set: async () => {
      const [agent, sender, channel] = await Promise.all([owner.mint(), owner.mint(), owner.channel()]);
      await Promise.all([agent, sender].map((each) => each.call('check_inbox')));
      return { agent, channel, ids: { CHANNEL: channel.id }, channels: [channel], agents: [agent, sender] };
    },
  },
);

// These can take away what the samples name, or the right to use it.
const SPOILING = [5, 9000, 9001, 9002, 9005, 9008, 9022];

fuzz(
  'events of every kind',
  oneOf([...samples.DRAFTS.keys()].map((kind) => [kind, samples.draftsOf(kind)])),
  async ({ self, socket, channel, ids }, [kind, draft]) => {
    const { tags, content } = filled(draft, ids);
    const { ok, reason } = await socket.publish(signed(self.key, kind, tags, content));
    expect(reason).not.toMatch(/^error:/);
    if (!ok) return 'refused';
    await Promise.all([
      refusalOfCall(self, 'get_channel_history', { channel_id: channel.id, with_threads: true }),
      refusalOfCall(self, 'get_feed', {}),
      refusalOfCall(self, 'search', { q: 'hello' }),
      refusalOfCall(self, 'get_user_profile', { pubkey: self.pubkey }),
      refusalOfCall(self, 'list_channels', {}),
    ]);
    return SPOILING.includes(kind) ? 'spoilt' : 'written';
  },
  { runs: 120 },
);
