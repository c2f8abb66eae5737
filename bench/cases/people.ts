import {
  discoverAuthorizationServerMetadata,
  registerClient,
  startAuthorization,
} from '@modelcontextprotocol/sdk/client/auth.js';
import { SproutClient } from '../../client/client.ts';
import { newKeyPair } from '../../protocol/keys.ts';
import { until } from '../support/benchmark.ts';
import { freshName } from '../support/member.ts';
import { type Cases, isFull, PAGE } from './case.ts';
import type { Scene } from './scene.ts';

export const dismissal =
  ({ owner }: Scene) =>
  ({ pubkey }: { pubkey: string }): Promise<unknown> =>
    owner.call('revoke_identity', { pubkey });

const invite = ({ owner }: Scene): Promise<Record<'invite_id' | 'code', string>> => owner.call('create_invite', {});

const regulars = ({ reader, guest, worker }: Scene): string[] => [reader.pubkey, guest.pubkey, worker.pubkey];

/** An app that asks to be let in. Nothing follows its redirect. */
async function appAsking({ owner, modelUrl: redirectUrl }: Scene): Promise<{ query: string }> {
  const { url } = owner.client.relay;
  const metadata = await discoverAuthorizationServerMetadata(url);
  const clientMetadata = { redirect_uris: [redirectUrl], token_endpoint_auth_method: 'none' };
  const clientInformation = await registerClient(url, { metadata, clientMetadata });
  const { authorizationUrl } = await startAuthorization(url, { metadata, clientInformation, redirectUrl });
  return { query: authorizationUrl.search };
}

export const PEOPLE_CASES: Cases = {
  whoami: () => ({ input: {} }),
  set_profile: ({ reader, chatter }) => ({
    as: reader,
    input: { about: chatter.sentence() },
    did: ({ updated }) => updated,
  }),
  get_user_profile: ({ reader }) => ({ input: { pubkey: reader.pubkey } }),
  get_users_batch: (scene) => ({ input: { pubkeys: regulars(scene) }, did: ({ missing }) => missing.length === 0 }),
  get_presence: (scene) => ({
    input: { pubkeys: regulars(scene).join() },
    did: (statuses) => statuses[scene.worker.pubkey] === 'online',
  }),
  set_presence: ({ reader, chatter }) => ({
    as: reader,
    input: { status: chatter.anyOf(['online', 'away'] as const) },
  }),

  mint_token: (scene) => ({ input: { name: freshName() }, after: dismissal(scene) }),
  create_token: ({ reader }) => ({
    as: reader,
    input: {},
    after: ({ token_id }) => reader.call('revoke_token', { token_id }),
  }),
  list_tokens: () => ({ input: PAGE, did: ({ tokens }) => isFull(tokens) }),
  revoke_token: async ({ reader }) => ({
    as: reader,
    input: { token_id: (await reader.call('create_token', {})).token_id },
    did: ({ revoked }) => revoked,
  }),
  list_members: () => ({ input: PAGE, did: ({ members }) => isFull(members) }),
  add_member: (scene) => ({ input: { pubkey: newKeyPair().pubkey }, after: dismissal(scene) }),
  set_member_role: ({ owner, reader: { pubkey } }) => ({
    input: { pubkey, role: 'admin' },
    did: ({ role }) => role === 'admin',
    after: () => owner.call('set_member_role', { pubkey, role: 'member' }),
  }),
  revoke_identity: async ({ owner }) => ({
    input: { pubkey: (await owner.mint('person')).pubkey },
    did: ({ disabled }) => disabled.length,
  }),
  create_invite: () => ({ input: {} }),
  async list_invites(scene) {
    await scene.prop(invite);
    return { input: PAGE, did: ({ invites }) => invites.length };
  },
  revoke_invite: async (scene) => ({ input: { invite_id: (await invite(scene)).invite_id } }),
  accept_invite: async (scene) => ({
    as: { client: new SproutClient({ url: scene.owner.client.relay.url, credential: { key: newKeyPair() } }) },
    input: { code: (await invite(scene)).code, name: freshName() },
    after: dismissal(scene),
  }),
  list_audit: () => ({ input: PAGE, did: ({ entries }) => isFull(entries) }),
  get_status: () => ({ input: {} }),
  rebuild_index: ({ owner }) => ({
    input: {},
    after: () => until(async () => (await owner.call('get_status', {})).pending_effects === 0),
  }),
  describe_authorization: async (scene) => ({ input: await scene.prop(appAsking) }),
  async grant_authorization(scene) {
    const name = freshName();
    return {
      input: { ...(await scene.prop(appAsking)), name, scopes: ['messages:read'] },
      did: ({ redirect_to }) => new URL(redirect_to).searchParams.has('code'),
      after: () => dismissal(scene)({ pubkey: name }),
    };
  },
};
