import { describe, expect, test } from 'vitest';
import { admitToChannel } from '../../core/rulebook.ts';
import { replyTarget } from '../../core/rules/message.ts';
import { LIMITS } from '../../protocol/limits.ts';

const [OWNER, ADMIN, MEMBER, OUTSIDER, NEWCOMER, ROOT, REPLY, DEEPEST] = [...'12345abc'].map((digit) =>
  digit.repeat(64),
);

function admit(actor, kind, tags, state = {}) {
  const roles = { [OWNER]: 'owner', [ADMIN]: 'admin', [MEMBER]: 'member' };
  const places = {
    [ROOT]: { parent: null, root: null, depth: 0 },
    [REPLY]: { parent: ROOT, root: ROOT, depth: 1 },
    [DEEPEST]: { parent: REPLY, root: ROOT, depth: LIMITS.threadDepth },
  };
  const channel = {
    id: 'channel',
    state: state && { visibility: 'open', archived_at: null, member_count: 3, ...state },
    roleOf: (pubkey) => roles[pubkey],
    members: (role) => Object.entries(roles).filter(([, held]) => !role || held === role),
    holdings: { placeOf: (id) => places[id] },
  };
  return admitToChannel({ event: { kind, tags, content: '' }, actor, now: 1 }, channel);
}

describe('adding a member', () => {
  const refused = { refused: 'forbidden' };
  test.each([
    [
      'anyone adds to an open channel',
      OUTSIDER,
      NEWCOMER,
      undefined,
      { roles: [[NEWCOMER, 'member']], state: { member_count: 4 } },
    ],
    ['a member cannot grant admin', MEMBER, NEWCOMER, 'admin', refused],
    ['a member cannot promote themselves', MEMBER, MEMBER, 'owner', refused],
    ['a member cannot demote the owner', MEMBER, OWNER, 'member', refused],
    ['an admin cannot demote the owner', ADMIN, OWNER, 'member', refused],
    ['an admin changes a role', ADMIN, MEMBER, 'guest', { roles: [[MEMBER, 'guest']], state: { member_count: 3 } }],
    ['leaving the role out keeps it', OWNER, OWNER, undefined, { redundant: true }],
    ['the last owner stays one', OWNER, OWNER, 'member', { refused: 'last_owner' }],
    ['a role must exist', OWNER, NEWCOMER, 'king', { refused: 'invalid_input' }],
  ])('%s', (_name, actor, target, role, expected) => {
    expect(admit(actor, 9000, [['p', target], ...(role ? [['role', role]] : [])])).toMatchObject(expected);
    expect(admit(actor, 9000, [['p', target, ...(role ? [role] : [])]])).toMatchObject(expected);
  });

  test('ownership can be handed over in one event', () => {
    const tags = [
      ['p', OWNER, 'member'],
      ['p', ADMIN, 'owner'],
    ];
    expect(admit(OWNER, 9000, tags).roles).toHaveLength(2);
  });

  test('a full channel takes nobody', () => {
    expect(admit(OUTSIDER, 9021, [], { member_count: LIMITS.membersPerChannel }).refused).toBe('too_large');
  });
});

test.each([9, 9000, 9021])('to an outsider, kind %i finds a private channel as it finds a missing one', (kind) => {
  const tags = [['p', OUTSIDER]];
  expect(admit(OUTSIDER, kind, tags, { visibility: 'private' })).toEqual(admit(OUTSIDER, kind, tags, null));
  expect(admit(OUTSIDER, kind, tags, null).refused).toBe('unknown_channel');
});

test("NIP-29's bare private tag makes a private channel", () => {
  expect(admit(OWNER, 9007, [['name', 'ops'], ['private']], null).state.visibility).toBe('private');
});

describe('a reply', () => {
  const e = (id, marker) => ['e', id, '', marker];
  test.each([
    ['marked reply', [e(ROOT, 'reply')], { message: { parent: ROOT, root: ROOT, depth: 1, topLevel: false } }],
    ['marked root alone', [e(ROOT, 'root')], { message: { parent: ROOT, root: ROOT, depth: 1 } }],
    ['to a reply', [e(ROOT, 'root'), e(REPLY, 'reply')], { message: { parent: REPLY, root: ROOT, depth: 2 } }],
    ['that is broadcast', [e(ROOT, 'reply'), ['broadcast', '1']], { message: { depth: 1, topLevel: true } }],
    ['is not made by an unmarked reference', [['e', ROOT]], { message: { parent: null, depth: 0 } }],
    ['with the wrong root', [e(REPLY, 'root'), e(REPLY, 'reply')], { refused: 'invalid_input' }],
    ['past the depth limit', [e(DEEPEST, 'reply')], { refused: 'too_large' }],
  ])('%s', (_name, tags, expected) => {
    expect(admit(MEMBER, 9, tags)).toMatchObject(expected);
  });

  test('that we build goes to the root once its thread is at the depth limit, so an answer always fits', () => {
    expect(replyTarget(DEEPEST, { root: ROOT, depth: LIMITS.threadDepth })).toEqual({ parent: ROOT, root: ROOT });
  });
});
