import { nowSeconds } from '../../protocol/event.ts';
import { formatRunBinding, RUN_HEADER } from '../../protocol/harness.ts';
import { sha256Hex } from '../../protocol/keys.ts';
import { Kind } from '../../protocol/kinds.ts';
import { nonceTag } from '../../protocol/nonce.ts';
import { signed } from './nostr-socket.ts';
import { refusalOf, refusalOfCall } from './raw-calls.ts';
import { submitted } from './scripts.ts';

// Each trial takes a new scene and a size, and gives the relay's refusal, if there is one.

const text = (length) => 'x'.repeat(length);
const list = (length, item) => Array.from({ length }, (_, n) => item(n));
const keys = (count) => list(count, (n) => sha256Hex(String(n)));

/** What `make` gives for the padding that brings it to `size` characters. */
const padded = (size, make) => make(text(size - make('').length));

const calling =
  (name, inputOf, caller = 'self') =>
  async (scene, size) =>
    refusalOfCall(scene[caller], name, await inputOf(size, scene));
const inChannel = (name, inputOf) =>
  calling(name, async (size, scene) => ({ channel_id: scene.channel.id, ...(await inputOf(size, scene)) }));

const reasonOf = ({ ok, reason }) => (ok ? undefined : reason);
const eventIn = ({ self, channel }, { kind = Kind.message, tags = [], content = 'Hello', age = 0 }) =>
  signed(self.key, kind, [['h', channel.id], ...tags], content, nowSeconds() - age);
const publishing = (draftOf) => async (scene, size) =>
  reasonOf(await scene.socket.publish(eventIn(scene, await draftOf(size, scene))));

const subscribing =
  (requestOf) =>
  async ({ socket }, size) =>
    (await socket.subscribe(...requestOf(size))).refusal;

const workflowOf = (steps, more) => JSON.stringify({ name: 'w', trigger: { on: 'manual' }, steps, ...more });
const delay = (id, more) => ({ id, action: 'delay', duration: '1', ...more });
const defining = (yamlOf) => inChannel('create_workflow', (size) => ({ yaml_definition: yamlOf(size) }));

const mailing = (inputOf) =>
  calling(
    'send_agent_message',
    (size, { peer }) => ({ to: peer.pubkey, kind: 'task', body: 'Work', ...inputOf(size) }),
    'agent',
  );

async function leaseIn({ self, agent, channel }) {
  const harness = await agent.harness();
  await self.post(channel, 'Work', { mentions: [agent.pubkey] });
  return { harness, lease: (await harness.offer()).lease };
}

const framing = (frameOf) => async (scene, size) => {
  const { harness, lease } = await leaseIn(scene);
  harness.send({ lease, ...frameOf(size, harness) });
  await harness.synced();
  return harness.frames.find(({ type }) => type === 'refused')?.error;
};
const stepping = (stepOf) => framing((size) => ({ type: 'activity', steps: [{ number: 0, ...stepOf(size) }] }));

const uploads = (self, count) =>
  Promise.all(
    list(count, async (n) => (await self.call('upload_attachment', { name: 'a.txt', content: `${n}` })).sha256),
  );

/** Does `add` as many times as the size says, some at once, and gives the first refusal. */
const filling =
  (add, together = 50) =>
  async (scene, size) => {
    const refusals = [];
    for (let from = 0; from < size; from += together)
      refusals.push(...(await Promise.all(list(Math.min(together, size - from), () => add(scene)))));
    return refusals.find(Boolean);
  };

const reacting = async (scene) =>
  reasonOf(
    await scene.socket.publish(
      eventIn(scene, { kind: Kind.reaction, tags: [['e', scene.post.event_id]], content: crypto.randomUUID() }),
    ),
  );

/** Those that refuse with the limit's number. A pair also says how far above it to go, where 100 times is too far. */
export const INPUT_TRIALS = {
  contentBytes: [publishing((size) => ({ content: text(size) })), 3],
  eventBytes: [
    async (scene, size) => {
      const tags = list(Math.floor(size / 4000) - 1, () => ['t', text(3990)]);
      const json = padded(size, (content) => JSON.stringify(eventIn(scene, { tags, content })));
      return reasonOf(await scene.socket.publish(JSON.parse(json)));
    },
    1.9,
  ],
  requestBytes: [({ self }, size) => refusalOf(self, 'POST', '/count', { body: '[{"kinds":[]}]'.padEnd(size) }), 30],
  tagsPerEvent: publishing((size) => ({ tags: list(size - 1, (n) => ['t', `${n}`]) })),
  tagValueLength: publishing((size) => ({ tags: [['t', text(size)]] })),
  subscriptionIdLength: subscribing((size) => [{ kinds: [] }, text(size)]),
  filtersPerRequest: subscribing((size) => [list(size, (n) => ({ kinds: [n] }))]),
  valuesPerFilterField: [subscribing((size) => [{ '#t': list(size, String) }]), 50],
  pageItems: inChannel('get_channel_history', (limit) => ({ limit })),
  handleLength: calling('mint_token', (size) => ({ name: text(size) })),
  channelNameLength: calling('create_channel', (size) => ({ name: text(size) })),
  descriptionLength: inChannel('set_channel_topic', (size) => ({ topic: text(size) })),
  displayNameLength: calling('set_profile', (size) => ({ display_name: text(size) })),
  profileTextLength: calling('set_profile', (size) => ({ about: text(size) })),
  idempotencyKeyLength: inChannel('send_message', (size) => ({ content: 'Hello', idempotency_key: text(size) })),
  retentionDays: inChannel('set_channel_retention', (days) => ({ days })),
  membersPerAddition: [inChannel('add_channel_member', (size) => ({ pubkeys: keys(size) })), 50],
  dmParticipants: [calling('open_dm', (size) => ({ pubkeys: keys(size - 1) })), 20],
  identitiesPerLookup: [calling('get_users_batch', (size) => ({ pubkeys: keys(size) })), 50],
  emojiLength: publishing((size, { post }) => ({
    kind: Kind.reaction,
    tags: [['e', post.event_id]],
    content: '🌱'.repeat(size),
  })),
  searchLength: calling('search', (size) => ({ q: 'a '.repeat(size).slice(0, size) })),
  fileNameLength: calling('upload_attachment', (size) => ({ name: text(size), content: 'Hello' })),
  filePartBytes: calling('read_attachment', async (length, { self }) => ({
    sha256: (await uploads(self, 1))[0],
    length,
  })),
  filesPerMessage: [
    inChannel('send_message', async (size, { self }) => ({ content: '', attachments: await uploads(self, size) })),
    5,
  ],
  inviteUses: calling('create_invite', (max_uses) => ({ max_uses })),
  mentionsPerMessage: [publishing((size) => ({ tags: keys(size).map((key) => ['p', key]) })), 9],
  parallelTurns: framing((slots, { instance }) => ({ type: 'ready', instance, holding: [], slots })),
  permissionSeconds: framing((seconds) => ({ type: 'permission', number: 1, tool: { name: 'shell' }, seconds })),
  async pauseSeconds(scene, seconds) {
    const headers = { [RUN_HEADER]: formatRunBinding(await leaseIn(scene)) };
    return refusalOfCall(scene.agent, 'report_turn', { result: 'paused', seconds }, headers);
  },
  stepsPerAttempt: stepping((number) => ({ number, type: 'text', text: 'Hello' })),
  stepTextLength: [stepping((size) => ({ type: 'text', text: text(size) })), 30],
  toolNameLength: stepping((size) => ({ type: 'tool', name: text(size), status: 'pending' })),
  toolDetailLength: stepping((size) => ({ type: 'tool', name: 'shell', status: 'completed', output: text(size) })),
  planEntries: stepping((size) => ({
    type: 'plan',
    entries: list(size, () => ({ content: 'Work', status: 'pending' })),
  })),
  personaLength: [calling('update_agent', (size, { agent }) => ({ agent: agent.pubkey, persona: text(size) })), 30],
  allowlistEntries: [calling('update_agent', (size, { agent }) => ({ agent: agent.pubkey, allow: keys(size) })), 30],
  mailBytes: [mailing((size) => ({ body: text(size) })), 15],
  subjectLength: mailing((size) => ({ subject: text(size) })),
  schemaBytes: [
    mailing((size) => ({ output_schema: JSON.parse(padded(size, (title) => JSON.stringify({ title }))) })),
    60,
  ],
  deadlineHours: mailing((deadline_hours) => ({ deadline_hours })),
  inboxWaitSeconds: calling(
    'check_inbox',
    (wait_seconds, { self, channel, agent }) =>
      self.post(channel, 'Work', { mentions: [agent.pubkey] }).then(() => ({ wait_seconds })),
    'agent',
  ),
  workflowBytes: [defining((size) => padded(size, (name) => workflowOf([delay('a', { name })]))), 15],
  workflowSteps: [defining((size) => workflowOf(list(size, (n) => delay(`s${n}`)))), 10],
  conditionLength: [
    defining((size) => workflowOf([delay('a', { if: padded(size, (word) => `trigger_text == '${word}'`) })])),
    15,
  ],
  waitSeconds: defining((timeout_secs) => workflowOf([delay('a', { timeout_secs })])),
  scriptBytes: [
    inChannel('run_script', (size) => ({ source: padded(size, (more) => `export default () => 1 //${more}`) })),
    3,
  ],
  scriptValueBytes: [
    inChannel('run_script', (size) => ({
      source: 'export default () => 1',
      input: JSON.parse(padded(size, (a) => JSON.stringify({ a }))),
    })),
    3,
  ],
  memoryFileBytes: [
    calling('write_agent_memory', (size, { agent }) => ({ agent: agent.pubkey, path: 'a.md', content: text(size) })),
    3,
  ],
  statusDays: calling('get_status', (days) => ({ days })),
  secretLength: calling('set_secret', (size) => ({ name: 'KEY', value: text(size), hosts: ['example.com'] })),
};

/** The same for what cannot be hit exactly, since time passes or the relay adds to it. */
export const ROUGH_TRIALS = {
  eventClockSeconds: publishing((age) => ({ age })),
  giftWrapAgeSeconds: publishing((age, { self }) => ({ kind: Kind.giftWrap, tags: [['p', self.pubkey]], age })),
  authClockSeconds: async ({ socket, self }, age) =>
    reasonOf(await socket.authenticate(self.key, { createdAt: nowSeconds() - age })),
  async journalBytes({ self, channel }, size) {
    const body = `for (let n = 0; n < ${Math.floor(size / 2 ** 17)}; n++) await ctx.call('none', { n, a: 'x'.repeat(2 ** 17) }).catch(() => {})`;
    return (await (await submitted(self, channel, body)).ended()).error_message ?? undefined;
  },
};

/** Each adds this many things to one store. */
export const STORE_TRIALS = {
  subscriptionsPerSocket: filling(
    async ({ socket, channel }) => (await socket.subscribe({ '#h': [channel.id], limit: 0 })).refusal,
  ),
  reactionsPerMessage: filling(reacting, 500),
  pinsPerChannel: filling(async (scene) => {
    const post = eventIn(scene, { tags: [nonceTag()] });
    await scene.socket.publish(post);
    return reasonOf(await scene.socket.publish(eventIn(scene, { kind: Kind.pin, tags: [['e', post.id]] })));
  }),
  workflowsPerChannel: filling(defining(() => workflowOf([delay('a')]))),
  memoryFiles: filling(({ self, agent }) =>
    refusalOfCall(self, 'write_agent_memory', { agent: agent.pubkey, path: `${crypto.randomUUID()}.md`, content: 'A' }),
  ),
};
