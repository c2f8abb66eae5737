import type { Ask } from '../../core/asks.ts';
import { presenceNotice } from '../../core/mail.ts';
import { addEffect } from '../../platform/d1/effects.ts';
import { findPeers } from '../../platform/d1/tasks.ts';
import { queueEffects } from '../../platform/effects.ts';
import { LIMITS } from '../../protocol/limits.ts';
import { close } from '../shared/sockets.ts';
import { hostedStateOf } from './hosting.ts';
import type { Parts } from './parts.ts';

const POLLED_KEY = 'present-until';
const ATTACHED_KEY = 'attached';
const PRESENCE_MS = LIMITS.presenceSeconds * 1000;
// Spares a write for each call, at the price of a presence that lasts this much less.
const SLACK_MS = PRESENCE_MS / 3;

interface Attached {
  instance: string;
  agent: Ask['agent'];
}

/** When an agent without a harness will have been silent for too long. Undefined if it has been already. */
export function presentUntil({ kv }: Parts): number | undefined {
  const until = kv.get<number>(POLLED_KEY) ?? 0;
  return until > Date.now() ? until : undefined;
}

export const isOnline = (parts: Parts): boolean =>
  hostedStateOf(parts)
    ? hostedStateOf(parts) === 'active'
    : parts.harnesses.ready().length > 0 || presentUntil(parts) !== undefined;

/** Checking its inbox is how an agent without a harness is present. Tells whether it was absent. */
export function notePolling(parts: Parts, waitsUntil: number): boolean {
  const before = presentUntil(parts);
  if ((before ?? 0) < waitsUntil + PRESENCE_MS - SLACK_MS) parts.kv.put(POLLED_KEY, waitsUntil + PRESENCE_MS);
  return before === undefined;
}

async function tellPeers({ env }: Parts, { instance, agent }: Attached, kind: 'attached' | 'detached'): Promise<void> {
  const asks = (await findPeers(env, agent.pubkey)).map((peer) => presenceNotice(agent, peer, kind, instance));
  if (asks.length === 0) return;
  const pending = { id: `${kind}:${agent.pubkey}:${instance}`, effect: { type: 'notices', asks } } as const;
  await addEffect(env, pending);
  await queueEffects(env, [pending]);
}

/** Once for each harness that takes up the work, however often it connects. */
export async function announceAttachment(parts: Parts): Promise<void> {
  const { pubkey, kv, harnesses } = parts;
  const { worker } = harnesses;
  if (!worker || kv.get<Attached>(ATTACHED_KEY)?.instance === worker.instance) return;
  const attached = { instance: worker.instance, agent: { pubkey, ...worker.agent } };
  await tellPeers(parts, attached, 'attached');
  kv.put(ATTACHED_KEY, attached);
  kv.delete(POLLED_KEY);
}

/** Only a harness that says so has detached. One that dies just stops being present. */
export async function detach(parts: Parts, instance: string): Promise<void> {
  const { kv, harnesses } = parts;
  const attached = kv.get<Attached>(ATTACHED_KEY);
  const leaving = harnesses.find(instance);
  if (leaving) close(leaving.socket, 1000, 'detached');
  if (attached?.instance !== instance || harnesses.ready().length > 0) return;
  await tellPeers(parts, attached, 'detached');
  kv.delete(ATTACHED_KEY);
}
