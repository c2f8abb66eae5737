import { announceChainDecision } from '../platform/chains.ts';
import { eraseBelongings } from '../platform/d1/agents.ts';
import type { Effect, PendingEffect } from '../platform/d1/effects.ts';
import { openRunnersOf } from '../platform/d1/run-tree.ts';
import { commitWorkflow, workflowsOfAgent } from '../platform/d1/workflows.ts';
import { callRunner, directRunners } from '../platform/direct-runners.ts';
import { drain } from '../platform/effects.ts';
import type { Env } from '../platform/env.ts';
import { hostOf } from '../platform/hosting.ts';
import type { RunnerCall } from '../platform/object-apis.ts';
import type { Objects } from '../platform/objects.ts';
import { gatewayNumbers } from '../platform/settings.ts';
import { announceTaskEnd, closeTasks } from '../platform/task-endings.ts';
import { announceWorkflow } from '../platform/workflows/changes.ts';
import { followCompletion } from '../platform/workflows/completions.ts';
import type { Revocation } from '../protocol/relay-events.ts';
import { rebuildSome } from './rebuild.ts';

async function revokeAgent(env: Env, objects: Objects, { pubkey, disabled }: Revocation): Promise<void> {
  const ending = { status: 'cancelled', reason: 'one of its two agents was removed', by: pubkey } as const;
  if (disabled) await closeTasks(env, objects, { agent: pubkey }, ending);
  await objects.agent(pubkey, (agent) => agent.revoke(disabled));
  if (!disabled) return;
  for (const workflow of await workflowsOfAgent(env, pubkey))
    await directRunners(env, objects).announce(await commitWorkflow(env, workflow, undefined));
  await eraseBelongings(env, pubkey);
  await objects.runner(hostOf(pubkey), (host) => host.erase());
}

async function closeEverythingOf(env: Env, objects: Objects, revocation: Revocation): Promise<void> {
  const { pubkey } = revocation;
  const { seq, linkedChannels } = await objects.workspace((workspace) => workspace.logRevocation(revocation));
  await Promise.all([
    ...gatewayNumbers(env).map((number) => objects.gateway(number, (gateway) => gateway.awaitWorkspace(seq))),
    ...linkedChannels.map((channelId) => objects.channel(channelId, (channel) => channel.closeLinksOf(pubkey))),
    revocation.type === 'agent' && revokeAgent(env, objects, revocation),
  ]);
  for (const name of revocation.disabled ? await openRunnersOf(env, pubkey) : [])
    await objects.runner(name, (runner) => runner.cancel('its author has been removed'));
}

async function relayCall(objects: Objects, call: RunnerCall): Promise<void> {
  const [reply, { replyTo }] = [await callRunner(objects, call), call];
  if (replyTo) await objects.runner(replyTo.runner, (runner) => runner.answered(replyTo.stepId, { reply }));
}

function apply(env: Env, objects: Objects, effect: Effect): Promise<unknown> {
  switch (effect.type) {
    case 'revocation':
      return closeEverythingOf(env, objects, effect.revocation);
    case 'endings':
      return objects.channel(effect.channelId, (channel) => channel.endAsks(effect.ended));
    case 'task':
      return announceTaskEnd(env, objects, effect);
    case 'chain':
      return announceChainDecision(env, objects, effect);
    case 'workflow':
      return announceWorkflow(env, objects, effect);
    case 'completion':
      return followCompletion(env, objects, effect.runId);
    case 'rebuild':
      return rebuildSome(env, objects, effect);
    case 'runner':
      return relayCall(objects, effect.call);
    case 'notices':
      return Promise.all(effect.asks.map((ask) => objects.agent(ask.agent.pubkey, (agent) => agent.keepNotice(ask))));
  }
}

/** Tells whether all were done. The others stay pending for the sweep. */
export const carryOut = (env: Env, objects: Objects, pending: PendingEffect[]): Promise<boolean> =>
  drain(env, pending, (effect) => apply(env, objects, effect));
