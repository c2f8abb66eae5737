import { DEFAULT_SCOPES, type Identity, SCOPES } from '../protocol/identity.ts';
import type { KeyPair } from '../protocol/keys.ts';
import { type Outcome, type Refusal, refuse } from '../protocol/refusal.ts';
import { admitPerson, findIdentities, type StoredIdentity } from './d1/identities.ts';
import { findToken } from './d1/tokens.ts';
import type { Env } from './env.ts';
import { settingsOf } from './settings.ts';
import { tokenHash, unsealKey } from './token-seal.ts';

export interface Caller {
  /** With its scopes narrowed to those of the token, if it came with one. */
  identity: Identity;
  token?: { id: string; key(): KeyPair };
}

function revoked(what: string): Refusal {
  return refuse('unauthenticated', `this ${what} has been revoked`, 'Ask for a new one');
}

const toCaller = ({ disabled: _disabled, settings: _settings, ...identity }: StoredIdentity): Identity => identity;

async function findOrAdmit(env: Env, pubkey: string, admitsAnyone: boolean): Promise<StoredIdentity | undefined> {
  const find = async (): Promise<StoredIdentity | undefined> => (await findIdentities(env, [pubkey])).get(pubkey);
  const known = await find();
  const { owner, openMembership } = settingsOf(env);
  if (known || !(pubkey === owner || (openMembership && admitsAnyone))) return known;
  const names = [pubkey === owner ? 'owner' : `user-${pubkey.slice(0, 8)}`, `user-${pubkey.slice(0, 32)}`];
  await admitPerson(env, { pubkey, scopes: DEFAULT_SCOPES }, names);
  return find();
}

/** The owner's standing comes from the deployment's settings, so it moves when they change. */
function withStanding(env: Env, identity: StoredIdentity): Identity {
  const isOwner = identity.pubkey === settingsOf(env).owner;
  return isOwner ? { ...toCaller(identity), scopes: [...SCOPES] } : toCaller(identity);
}

/** For a key whose holder has proved possession. One that brings an invite is to be admitted on its terms. */
export async function authenticateKey(env: Env, pubkey: string, mayAdmit = true): Promise<Outcome<Caller>> {
  const identity = await findOrAdmit(env, pubkey, mayAdmit);
  if (!identity) {
    return refuse('not_invited', 'this key is not a member of the workspace', 'Ask an admin for an invite');
  }
  return identity.disabled ? revoked('key') : { identity: withStanding(env, identity) };
}

export async function authenticateToken(env: Env, token: string): Promise<Outcome<Caller>> {
  const stored = await findToken(env, 'hash', tokenHash(token));
  if (!stored)
    return refuse('unauthenticated', 'invalid token: this relay did not issue it', 'Check the token and the relay');
  const { sealedKey } = stored;
  if (sealedKey === null || stored.identity.disabled) return revoked('token');
  const identity = withStanding(env, stored.identity);
  return {
    identity: { ...identity, scopes: identity.scopes.filter((scope) => stored.scopes?.includes(scope) ?? true) },
    token: { id: stored.id, key: () => ({ pubkey: identity.pubkey, secret: unsealKey(sealedKey, token) }) },
  };
}

/** A socket that was being opened while its credential was revoked would have missed the closing. */
export async function checkStillValid(env: Env, { identity, token }: Caller): Promise<Refusal | undefined> {
  if (token) return (await findToken(env, 'id', token.id))?.sealedKey ? undefined : revoked('token');
  const stored = (await findIdentities(env, [identity.pubkey])).get(identity.pubkey);
  return stored?.disabled ? revoked('key') : undefined;
}
