import { beforeAll, expect, test } from 'vitest';
import { mcpAs } from '../support/mcp-client.ts';
import { startRelay } from '../support/relay.ts';

// The chat tools of Sprout's testing guide, with their arguments. `?` marks one that may be left out.
const CHAT_TOOLS = {
  list_channels: 'visibility?',
  create_channel: 'name channel_type visibility description?',
  get_channel: 'channel_id',
  update_channel: 'channel_id name? description?',
  archive_channel: 'channel_id',
  unarchive_channel: 'channel_id',
  join_channel: 'channel_id',
  leave_channel: 'channel_id',
  set_channel_topic: 'channel_id topic',
  set_channel_purpose: 'channel_id purpose',
  list_channel_members: 'channel_id',
  add_channel_member: 'channel_id pubkey role?',
  remove_channel_member: 'channel_id pubkey',
  get_canvas: 'channel_id',
  set_canvas: 'channel_id content',
  send_message: 'channel_id content kind? parent_event_id?',
  get_channel_history: 'channel_id limit? with_threads?',
  send_reply: 'channel_id parent_event_id content broadcast_to_channel?',
  get_thread: 'channel_id event_id depth_limit? limit?',
  add_reaction: 'event_id emoji',
  remove_reaction: 'event_id emoji',
  get_reactions: 'event_id',
  open_dm: 'pubkeys',
  add_dm_member: 'channel_id pubkey',
  list_dms: '',
  get_feed: 'since? limit? types?',
  get_feed_mentions: 'since? limit?',
  get_feed_actions: 'since? limit?',
  search: 'q limit?',
  set_profile: 'display_name? avatar_url? about? nip05_handle?',
  get_user_profile: 'pubkey?',
  get_users_batch: 'pubkeys',
  get_presence: 'pubkeys',
};

let owner;

beforeAll(async () => {
  ({ owner } = await startRelay());
});

const toolsOf = async (member) => (await (await mcpAs(member)).listTools()).tools;
const namesOf = async (member) => (await toolsOf(member)).map(({ name }) => name);

test("an agent with the default scopes has the guide's 33 chat tools, with their arguments", async () => {
  const tools = await toolsOf(await owner.mint());
  expect(Object.keys(CHAT_TOOLS)).toHaveLength(33);
  for (const [name, signature] of Object.entries(CHAT_TOOLS)) {
    const fields = signature.match(/\S+/g) ?? [];
    const { properties, required = [] } = tools.find((tool) => tool.name === name).inputSchema;
    expect(Object.keys(properties), name).toEqual(
      expect.arrayContaining(fields.map((field) => field.replace('?', ''))),
    );
    expect(fields, name).toEqual(expect.arrayContaining(required));
  }
});

test('the longest list of tools is under 40 KB', async () => {
  const read = (await toolsOf(owner)).map(({ name, description, inputSchema }) => ({ name, description, inputSchema }));
  expect(Buffer.byteLength(JSON.stringify(read))).toBeLessThan(40_000);
});

test('a caller is listed only what its scopes allow, and is refused the rest', async () => {
  const reader = await owner.mint({ scopes: ['channels:read'] });
  const listed = ['get_canvas', 'get_channel', 'list_channel_members', 'list_channels', 'whoami'];
  expect((await namesOf(reader)).sort()).toEqual(listed);
  const client = await mcpAs(reader);
  for (const name of await namesOf(owner)) {
    if (listed.includes(name)) continue;
    const { structuredContent } = await client.callTool({ name, arguments: {} });
    expect(structuredContent.code, name).toMatch(/^(missing_scope|forbidden)$/);
  }
});

test("an admin's tools are listed for admins, and a person's for people", async () => {
  const special = async (member) =>
    (await namesOf(member)).filter((name) => ['mint_token', 'create_invite', 'recover_channel'].includes(name)).sort();
  expect(await special(owner)).toEqual(['create_invite', 'mint_token', 'recover_channel']);
  expect(await special(await owner.mint({ person: true }))).toEqual(['mint_token']);
  expect(await special(await owner.mint())).toEqual([]);
});
