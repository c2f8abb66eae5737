import { once } from 'node:events';
import { schnorr } from '@noble/curves/secp256k1.js';
import { bytesToNumberBE } from '@noble/curves/utils.js';
import { getEventHash } from 'nostr-tools/pure';
import { WebSocket } from 'ws';
import { type Draft, type NostrEvent, nowSeconds } from '../../protocol/event.ts';
import { type KeyPair, newKeyPair } from '../../protocol/keys.ts';
import { Kind } from '../../protocol/kinds.ts';

const { Point, utils } = schnorr;

/** BIP-340 takes the one of a secret and its negation whose point has an even y. */
function scalarOf({ secret }: KeyPair): bigint {
  const scalar = bytesToNumberBE(secret);
  return Point.BASE.multiply(scalar).toAffine().y % 2n === 0n ? scalar : Point.Fn.neg(scalar);
}

/**
 * Makes valid signatures with no curve arithmetic, by using one nonce for them all.
 * Any two of them give the key away, so this is only for keys that a benchmark has made for itself.
 */
function throwawaySigner(key: KeyPair): (draft: Draft) => NostrEvent {
  const nonce = newKeyPair();
  const [secret, nonceSecret] = [scalarOf(key), scalarOf(nonce)];
  return (draft) => {
    const event = { created_at: nowSeconds(), ...draft, pubkey: key.pubkey };
    const id = getEventHash(event);
    const challenge = utils.taggedHash('BIP0340/challenge', Uint8Array.fromHex(nonce.pubkey + key.pubkey + id));
    const proof = Point.Fn.create(nonceSecret + bytesToNumberBE(challenge) * secret);
    return { ...event, id, sig: nonce.pubkey + proof.toString(16).padStart(64, '0') };
  };
}

const LIVE = 'live';

export interface Writer {
  /** Gives the event's id once it is acknowledged, and throws if it is refused. */
  publish(draft: Draft): Promise<string>;
  /** Until the end of the stored events. */
  read(filter: object): Promise<string>;
  /** One subscription for each socket. It settles at the end of the stored events. */
  subscribe(filter: object, onEvent: (event: NostrEvent) => void): Promise<string>;
  close(): void;
}

/** A Nostr socket on which a throwaway key publishes. */
export async function openWriter(url: string, key: KeyPair): Promise<Writer> {
  const sign = throwawaySigner(key);
  const socket = new WebSocket(url, { perMessageDeflate: false });
  const waiting = new Map<string, PromiseWithResolvers<string>>();
  let onLive: ((event: NostrEvent) => void) | undefined;
  const ask = (id: string, frame: unknown[]): Promise<string> => {
    if (socket.readyState !== WebSocket.OPEN) return Promise.reject(new Error('the socket has closed'));
    const answer = Promise.withResolvers<string>();
    waiting.set(id, answer);
    socket.send(JSON.stringify(frame));
    return answer.promise;
  };
  const send = (type: string, draft: Draft): Promise<string> => {
    const event = sign(draft);
    return ask(event.id, [type, event]);
  };
  const [, challenge] = JSON.parse(String(await once(socket, 'message').then(([data]) => data)));
  socket.on('message', (data) => {
    const [type, id, payload, reason] = JSON.parse(String(data));
    if (type === 'EVENT') return id === LIVE && onLive?.(payload);
    if (type === 'EOSE' && id !== LIVE) socket.send(JSON.stringify(['CLOSE', id]));
    if (type === 'EOSE' || (type === 'OK' && payload)) waiting.get(id)?.resolve(id);
    else waiting.get(id)?.reject(new Error(reason ?? payload));
    waiting.delete(id);
  });
  socket.on('close', (code) => {
    for (const { reject } of waiting.values()) reject(new Error(`the socket closed with ${code}`));
  });
  const tags = Object.entries({ relay: url, challenge });
  await send('AUTH', { kind: Kind.socketAuth, tags, content: '' });
  return {
    publish: (draft) => send('EVENT', draft),
    read: (filter) => ask('read', ['REQ', 'read', filter]),
    subscribe(filter, onEvent) {
      onLive = onEvent;
      return ask(LIVE, ['REQ', LIVE, filter]);
    },
    close: () => socket.terminate(),
  };
}
