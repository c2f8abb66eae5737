import { Kind, MESSAGE_KINDS } from '../../protocol/kinds.ts';
import { mutatedDraft } from './fuzzing.ts';

// Valid inputs for the fuzzers to change. None of them names an address that the relay would call.

/** Each stands for an id of the scene, which exists only once a case runs. */
export const [CHANNEL, DM, MESSAGE, REPLY, SELF, OTHER, FILE, WORKFLOW, RUN] = [
  ...['CHANNEL', 'DM', 'MESSAGE', 'REPLY', 'SELF', 'OTHER', 'FILE', 'WORKFLOW', 'RUN'],
].map((name) => `~${name}~`);

export const filledText = (text, ids) => text.replace(/~([A-Z]+)~/g, (written, name) => ids[name] ?? written);
export const filled = (value, ids) => JSON.parse(filledText(JSON.stringify(value), ids));

export const IDS = [CHANNEL, DM, MESSAGE, REPLY, SELF, OTHER, FILE, 'f'.repeat(64)];

export const MANUAL_WORKFLOW = `name: sample
trigger: {on: manual}
steps:
  - id: never
    if: trigger_text == "never"
    action: send_message
    text: "{{trigger.text | truncate: 80}}"
`;

const [h, e, p] = [
  ['h', CHANNEL],
  ['e', MESSAGE],
  ['p', OTHER],
];
const message = {
  tags: [
    h,
    ['e', MESSAGE, '', 'root'],
    ['e', REPLY, '', 'reply'],
    p,
    ['imeta', `x ${FILE}`, 'size 5', 'filename a.txt'],
    ['repo', 'r'],
    ['commit', 'c'],
  ],
  content: 'Hello @ada, `code` and 日本語',
};

/** One for each kind that has a rule. */
export const DRAFTS = new Map([
  ...MESSAGE_KINDS.map((kind) => [kind, message]),
  [Kind.edit, { tags: [h, e, p, ['mentions', 'all']], content: 'Edited' }],
  [Kind.deletion, { tags: [['e', REPLY]] }],
  [Kind.moderatorDeletion, { tags: [h, e] }],
  [Kind.reaction, { tags: [e], content: '❤️' }],
  [Kind.pin, { tags: [h, e] }],
  [Kind.vote, { tags: [h, e], content: '+' }],
  [Kind.canvas, { tags: [h], content: '# Plan' }],
  [Kind.typing, { tags: [h, e] }],
  [
    Kind.createChannel,
    {
      tags: [
        ['name', 'new'],
        ['visibility', 'open'],
        ['channel_type', 'forum'],
        ['about', 'All'],
      ],
    },
  ],
  [
    Kind.changeChannel,
    { tags: [h, ['name', 'other'], ['topic', 'Topic'], ['purpose', 'Why'], ['retention_days', '30']] },
  ],
  [Kind.deleteChannel, { tags: [h] }],
  [Kind.addMember, { tags: [h, ['p', OTHER, 'admin'], ['role', 'guest']] }],
  [Kind.removeMember, { tags: [h, p] }],
  [Kind.joinChannel, { tags: [h] }],
  [Kind.leaveChannel, { tags: [h] }],
  [Kind.recovery, { tags: [h, p, ['gone', SELF]] }],
  [Kind.openDm, { tags: [p] }],
  [
    Kind.extendDm,
    {
      tags: [
        ['h', DM],
        ['p', 'e'.repeat(64)],
      ],
    },
  ],
  [Kind.workflow, { tags: [h, ['d', 'named']], content: MANUAL_WORKFLOW }],
  [Kind.runWorkflow, { tags: [['d', WORKFLOW]], content: '{"text":"Hello"}' }],
  [Kind.grantApproval, { tags: [['d', 'f'.repeat(64)]], content: 'Yes' }],
  [Kind.denyApproval, { tags: [['d', 'f'.repeat(64)]], content: 'No' }],
  [Kind.profile, { tags: [], content: '{"name":"Ada","display_name":"A","about":"Me","nip05":"ada@relay.test"}' }],
  [Kind.presence, { tags: [], content: 'online' }],
  [Kind.readMarker, { tags: [['d', CHANNEL]], content: '3' }],
  [Kind.mute, { tags: [['d', `${CHANNEL}:${MESSAGE}`]], content: 'muted' }],
  [Kind.pushSubscription, { tags: [['d', 'f'.repeat(64)]] }],
  [Kind.giftWrap, { tags: [p], content: 'sealed' }],
  [Kind.appData, { tags: [['d', 'settings']], content: '{"theme":"dark"}' }],
  [Kind.userStatus, { tags: [['d', 'general']], content: 'Away' }],
  [
    Kind.emojiSet,
    {
      tags: [
        ['d', 'set'],
        ['emoji', 'leaf', 'leaf.png'],
      ],
    },
  ],
  [Kind.relayList, { tags: [['r', 'relay']] }],
  [Kind.giftWrapRelays, { tags: [['relay', 'relay']] }],
]);

// Those that mean something only under the relay's key are here too.
const TAG_POOL = [
  ...new Set([...DRAFTS.values()].flatMap(({ tags }) => tags)),
  ...[['actor', OTHER], ['mail', '{'], ['buzz:workflow', 'x'], ['script'], ['nonce', ''], ['q', MESSAGE], ['t', 'dm']],
  ...[
    ['a', `0:${SELF}:`],
    ['a', `30620:${SELF}:named`],
    ['a', `canvas:${CHANNEL}`],
    ['base', '0'],
    ['broadcast', '1'],
  ],
  ...[['private'], ['public'], ['archived', 'true'], ['ttl', '1'], ['expiration', '1'], ['p', SELF], ['imeta', 'x ']],
];

export const draftsOf = (kind) => mutatedDraft(DRAFTS.get(kind), TAG_POOL, IDS);

export const FILTERS = [
  { kinds: [9, 45001], '#h': [CHANNEL], limit: 10 },
  { ids: [MESSAGE], authors: [SELF], since: 1, until: 4_000_000_000, before_id: REPLY },
  { '#e': [MESSAGE], '#p': [OTHER], '#d': ['named'] },
  { search: 'hello "two words" from:me wor*', kinds: [0, 9] },
];
export const FILTER_WORDS = [
  ...IDS,
  'ids',
  'kinds',
  'limit',
  'search',
  'since',
  '#h',
  '#t',
  'depth_limit',
  'feed_types',
];

export const CLIENT_FRAMES = [
  ['REQ', 'a', ...FILTERS.slice(0, 2)],
  ...FILTERS.map((filter) => ['REQ', 'b', filter]),
  ...FILTERS.map((filter) => ['COUNT', 'c', filter]),
  ['CLOSE', 'a'],
];

export const SEARCHES = [
  'hello wor*',
  '"two words" from:me in:general',
  '日本語 Ünïcode include:spam',
  'a AND b NEAR(c)',
];
export const SEARCH_WORDS = [
  'from:',
  'in:',
  '"',
  '“',
  '*',
  ' ',
  'hello',
  'OR',
  'NOT',
  '^',
  'language:en',
  '§1',
  '¤',
  '™',
  'ß',
];

const lease = { run_id: RUN, number: 1 };
export const HARNESS_FRAMES = [
  {
    type: 'ready',
    instance: '6f1c0b0e-3b1a-4c55-9d0e-0c2f5a7e9b11',
    holding: [lease],
    slots: 2,
    steers: true,
    gate: 'members',
  },
  { type: 'renew', holding: [lease] },
  {
    type: 'activity',
    lease,
    steps: [
      { number: 0, type: 'text', text: 'Hello', offset: 0 },
      { number: 1, type: 'tool', name: 'shell', title: 'List', input: 'ls', status: 'completed', output: 'a' },
      { number: 2, type: 'plan', entries: [{ content: 'Work', status: 'pending' }] },
    ],
  },
  { type: 'permission', lease, number: 1, tool: { name: 'shell', title: 'List', input: 'ls' }, seconds: 600 },
];

export const SCHEMAS = [
  {
    type: 'object',
    properties: { id: { $ref: '#/$defs/id' } },
    required: ['id'],
    $defs: { id: { type: 'string', pattern: '^[A-Z]\\d+$' } },
  },
  {
    type: 'array',
    items: { anyOf: [{ enum: [1, 'a'] }, { type: 'string', format: 'email' }] },
    uniqueItems: true,
    minItems: 1,
  },
  { if: { type: 'number' }, else: { not: { const: null } }, multipleOf: 0.5, additionalProperties: { $ref: '#' } },
];
export const SCHEMA_WORDS =
  '$ref $id $anchor $dynamicRef $schema # allOf oneOf not pattern format contains prefixItems dependentRequired propertyNames unevaluatedItems'.split(
    ' ',
  );
