import { askId } from '../../core/asks.ts';
import { agentsCause, checkChild, childsCause } from '../../core/causes.ts';
import { causeOf, firstAsk, lastAsk, type Run } from '../../core/runs.ts';
import { type Launch, type LaunchRequest, NEEDS_CHANNEL } from '../../core/scripts/launch.ts';
import type { ChildRequest } from '../../operations/ports.ts';
import { addEffect } from '../../platform/d1/effects.ts';
import type { Wake } from '../../platform/object-apis.ts';
import { pendingCall } from '../../platform/runners.ts';
import { settingsOf } from '../../platform/settings.ts';
import { sign } from '../../protocol/event.ts';
import { LEASE_LOST, type RunBinding } from '../../protocol/harness.ts';
import { derivedUuid, sha256Hex } from '../../protocol/keys.ts';
import { draftMessage } from '../../protocol/message-events.ts';
import { isRefusal, type Outcome, RELAY_FAULT, type Refusal } from '../../protocol/refusal.ts';
import { onBehalfOf } from '../../protocol/relay-events.ts';
import { beginAwaiting } from './awaits.ts';
import type { Parts } from './parts.ts';
import { originIn } from './sender.ts';
import { causeOfCall, workInHand } from './writes.ts';

function checkRoom(run: Run, key: string, isAwaited: boolean): Refusal | undefined {
  const siblings = run.children?.filter((child) => child.isAwaited === isAwaited && child.key !== key) ?? [];
  return checkChild(causeOf(run), siblings.length);
}

/** A call that is repeated adds no child, and does not wait again for one that has ended. */
function adopt(
  parts: Parts,
  runId: string,
  isAwaited: boolean,
  awaited: Run['awaits'][number],
  key = awaited.id,
): void {
  const run = parts.inbox.find(runId);
  if (!run || run.children?.some((child) => child.key === key)) return;
  const parent = { ...run, children: [...(run.children ?? []), { key, isAwaited }] };
  if (isAwaited) beginAwaiting(parts, parent, awaited);
  else parts.inbox.touch(parent);
}

/** The launch is owed before the run waits, so that the run never waits for nothing. */
export async function launchScript(
  parts: Parts,
  { isAwaited: mayWait, ...request }: LaunchRequest,
  binding: RunBinding | undefined,
): Promise<Outcome<Launch>> {
  const work = workInHand(parts, binding);
  // A model may use one key in many runs, and each of them waits for a script of its own.
  const id = work ? derivedUuid(request.id, work.id) : request.id;
  const cause = causeOfCall(parts, sha256Hex(id), binding);
  if (isRefusal(cause)) return cause;
  const channelId = request.channelId ?? (work && lastAsk(work).channelId);
  if (!channelId) return NEEDS_CHANNEL;
  // Only the inbox's consumer can make one of its items wait.
  const isAwaited = mayWait && (binding !== undefined || !parts.harnesses.worker);
  const refusal = work && checkRoom(work, id, isAwaited);
  if (refusal) return refusal;
  const below = work && {
    cause: childsCause(cause),
    parentId: work.id,
    returnsTo: isAwaited ? originIn(work) : undefined,
  };
  const launch = { ...request, id, channelId, cause, ...below };
  await addEffect(parts.env, pendingCall({ runner: id, method: 'launch', args: [launch] }));
  if (work) adopt(parts, work.id, isAwaited, { id, label: `its script ${JSON.stringify(request.title)}` });
  return launch;
}

/** The brief is a message to the agent itself, and so the start of a thread. A child has no tool that its parent lacks. */
export async function beginChild(
  parts: Parts,
  { brief, isAwaited, key, tools: wanted, ...terms }: ChildRequest,
  { lease }: RunBinding,
): Promise<Outcome<{ runId: string; wakes: Wake[] }>> {
  const { pubkey, env, objects, inbox } = parts;
  const run = inbox.heldUnder(lease);
  if (!run) return LEASE_LOST;
  const refusal = checkRoom(run, key, isAwaited);
  if (refusal) return refusal;
  const [{ channelId }, own] = [lastAsk(run), firstAsk(run).awaitedBy?.tools];
  const tools = wanted?.filter((tool) => own?.includes(tool) ?? true) ?? own;
  const draft = draftMessage({
    channelId,
    content: brief,
    mentions: [pubkey],
    idempotencyKey: derivedUuid(run.id, key),
  });
  const event = sign(onBehalfOf(draft, pubkey), settingsOf(env).relayKey);
  const automation = {
    cause: childsCause(agentsCause(event.id, pubkey, causeOf(run))),
    awaitedBy: { ...terms, tools, isChild: true, runId: run.id, returnsTo: isAwaited ? originIn(run) : undefined },
  };
  const {
    receipts: [receipt = RELAY_FAULT],
    wakes,
  } = await objects.channel(channelId, (channel) =>
    channel.publish([{ event, log: channelId, writer: { pubkey, type: 'agent' }, lease, automation }]),
  );
  if (isRefusal(receipt)) return receipt;
  const id = askId(receipt.event_id, pubkey);
  adopt(parts, run.id, isAwaited, { id, label: 'its children', isChild: true }, key);
  return { runId: id, wakes };
}
