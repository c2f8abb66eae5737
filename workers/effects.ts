import pLimit from 'p-limit';
import { type Effect, forgetEffects, type PendingEffect } from '../platform/d1/effects.ts';
import type { Env } from '../platform/env.ts';
import { logFault } from '../platform/log.ts';
import type { Objects } from '../platform/objects.ts';
import { gatewayNumbers } from '../platform/settings.ts';
import type { Revocation } from '../protocol/relay-events.ts';

// A Worker may wait on six connections at once.
const PARALLEL_EFFECTS = 6;

async function closeEverythingOf(env: Env, objects: Objects, revocation: Revocation): Promise<void> {
  const { pubkey, disabled } = revocation;
  const { seq, linkedChannels } = await objects.workspace((workspace) => workspace.logRevocation(revocation));
  await Promise.all([
    ...gatewayNumbers(env).map((number) => objects.gateway(number, (gateway) => gateway.awaitWorkspace(seq))),
    ...linkedChannels.map((channelId) => objects.channel(channelId, (channel) => channel.closeLinksOf(pubkey))),
    revocation.type === 'agent' && objects.agent(pubkey, (agent) => agent.revoke(disabled)),
  ]);
}

function apply(env: Env, objects: Objects, effect: Effect): Promise<unknown> {
  if (effect.type === 'revocation') return closeEverythingOf(env, objects, effect.revocation);
  return objects.channel(effect.channelId, (channel) => channel.endAsks(effect.ended));
}

/** Tells whether all were done. The others stay pending for the sweep. */
export async function carryOut(env: Env, objects: Objects, pending: PendingEffect[]): Promise<boolean> {
  const done: string[] = [];
  await pLimit(PARALLEL_EFFECTS).map(pending, async ({ id, effect }) => {
    try {
      await apply(env, objects, effect);
      done.push(id);
    } catch (error) {
      logFault('carrying out an effect', error, { effect: id, type: effect.type });
    }
  });
  await forgetEffects(env, done);
  return done.length === pending.length;
}
