import { buildPushPayload } from '@block65/webcrypto-web-push';
import { p256 } from '@noble/curves/nist.js';
import { hkdf } from '@noble/hashes/hkdf.js';
import { sha256 } from '@noble/hashes/sha2.js';
import { base64urlnopad } from '@scure/base';
import type { PushPayload, PushTarget } from '../protocol/notifications.ts';
import { checkAddress, fetchWithin } from '../protocol/outgoing.ts';
import { isRefusal } from '../protocol/refusal.ts';
import type { Env } from './env.ts';
import { publicFetch } from './hosting.ts';
import { settingsOf } from './settings.ts';

const KEPT_SECONDS = 86_400;
const BOUNDS = { seconds: 10, bytes: 65_536 };
const SEED_BYTES = 48;

type Keys = { publicKey: string; privateKey: string };

const derived = new WeakMap<object, Keys>();

/** VAPID's. They come from the relay's key, so that there is nothing more to set or to back up. */
export function pushKeysOf(env: Env): Keys {
  const { relayKey } = settingsOf(env);
  const known = derived.get(relayKey);
  if (known) return known;
  const { secretKey } = p256.keygen(
    hkdf(sha256, relayKey.secret, undefined, new TextEncoder().encode('web push'), SEED_BYTES),
  );
  const keys = {
    publicKey: base64urlnopad.encode(p256.getPublicKey(secretKey, false)),
    privateKey: base64urlnopad.encode(secretKey),
  };
  derived.set(relayKey, keys);
  return keys;
}

/** `gone` means that this subscription will never work. */
export async function sendPush(
  env: Env,
  { contact, ...target }: PushTarget,
  payload: PushPayload,
): Promise<'sent' | 'gone' | 'later'> {
  if (checkAddress(new URL(target.endpoint), settingsOf(env).privateHosts)) return 'gone';
  const message = { data: { ...payload }, options: { ttl: KEPT_SECONDS, urgency: 'high' } } as const;
  // It fails only for keys that are no keys.
  const request = await buildPushPayload(
    message,
    { ...target, expirationTime: null },
    { ...pushKeysOf(env), subject: contact },
  ).catch(() => undefined);
  if (!request) return 'gone';
  const response = await fetchWithin(publicFetch, new Request(target.endpoint, request), BOUNDS);
  if (isRefusal(response) || response.status === 429 || response.status >= 500) return 'later';
  return response.status === 404 || response.status === 410 ? 'gone' : 'sent';
}
