import type { Ask } from '../../core/asks.ts';
import { agentsCause, personsCause, throughTrigger } from '../../core/causes.ts';
import type { Launch } from '../../core/scripts/launch.ts';
import { channelsOf, type Firing } from '../../core/workflows/firings.ts';
import { BLANK_EVENT } from '../../core/workflows/scope.ts';
import { findIdentities, type StoredIdentity } from '../../platform/d1/identities.ts';
import { findLiveWorkflow } from '../../platform/d1/workflows.ts';
import type { Env } from '../../platform/env.ts';
import { nowSeconds } from '../../protocol/event.ts';
import { checkScope } from '../../protocol/identity.ts';
import { sha256Hex } from '../../protocol/keys.ts';
import { isRefusal, type Outcome, refuse } from '../../protocol/refusal.ts';
import type { Cause } from '../../protocol/views.ts';
import type { Run } from './parts.ts';

const NOT_LIVE = refuse(
  'conflict',
  'this is disabled or paused, or its author can no longer read its channel',
  'Its author can turn it on again',
);

const identityOf = async (env: Env, pubkey: string): Promise<StoredIdentity> =>
  (await findIdentities(env, [pubkey])).get(pubkey) as StoredIdentity;

function askOf(id: string, { pubkey, name, type, owner }: StoredIdentity, channelId: string, cause: Cause): Ask {
  const unplaced = { eventId: '', threadId: '', seq: 0, size: 0, askedAt: Date.now() };
  return {
    ...unplaced,
    id,
    channelId,
    agent: { pubkey, name, owner: owner ?? pubkey },
    asker: { pubkey, name, type },
    cause,
  };
}

export async function newWorkflowRun(env: Env, firing: Firing): Promise<Outcome<Run>> {
  const workflow = await findLiveWorkflow(env, firing.workflowId);
  if (!workflow?.is_enabled) return NOT_LIVE;
  const { id, form, name: title, channel_id: channelId, definition } = workflow;
  const author = await identityOf(env, workflow.author);
  const root = sha256Hex(firing.id);
  const given =
    firing.cause ?? (author.owner ? agentsCause(root, author.pubkey, undefined) : personsCause(root, author.pubkey));
  const mayRecur = form === 'trigger' || definition.trigger.on === 'run_completed';
  const cause = checkScope(author, 'messages:read') ?? (mayRecur ? throughTrigger(given, id) : given);
  if (isRefusal(cause)) return cause;
  const { message, heardIn = channelId } = firing;
  const fields = { ...BLANK_EVENT, channel_id: channelId, timestamp: String(nowSeconds()), ...firing.fields };
  return {
    ask: { ...askOf(firing.id, author, channelId, cause), ...message },
    title,
    channelId,
    channels: [...new Set([...channelsOf(workflow), heardIn])],
    message,
    workflow: { id, form, definition, fields },
  };
}

export async function newScriptRun(env: Env, launch: Launch): Promise<Run> {
  const { id, title, channelId, cause, awaitedBy, grant, pausesAt, parentId, returnsTo } = launch;
  const ask = { ...askOf(id, await identityOf(env, launch.author), channelId, cause), awaitedBy };
  return { ask, title, channelId, channels: [channelId], script: { grant, pausesAt, parentId, returnsTo } };
}

/** It keeps its predecessor's root, budget and waiters. */
export function successorOf({ ask, title, channelId, channels, script, cancelled }: Run, id: string): Run {
  return {
    ask: { ...ask, id },
    title,
    channelId,
    channels,
    cancelled,
    script: script && { ...script, parentId: ask.id },
  };
}
