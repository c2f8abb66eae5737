import { checkChild, childsCause } from '../../core/causes.ts';
import { lastAsk } from '../../core/runs.ts';
import { type Launch, type LaunchRequest, NEEDS_CHANNEL } from '../../core/scripts/launch.ts';
import { addEffect } from '../../platform/d1/effects.ts';
import { pendingCall } from '../../platform/runners.ts';
import type { RunBinding } from '../../protocol/harness.ts';
import { sha256Hex } from '../../protocol/keys.ts';
import { isRefusal, type Outcome } from '../../protocol/refusal.ts';
import { beginAwaiting } from './awaits.ts';
import type { Parts } from './parts.ts';
import { originIn } from './sender.ts';
import { causeOfCall, workInHand } from './writes.ts';

/** The launch is owed before the run waits, so that the run never waits for nothing. */
export async function launchScript(
  parts: Parts,
  { isAwaited: mayWait, ...request }: LaunchRequest,
  binding: RunBinding | undefined,
): Promise<Outcome<Launch>> {
  const { id } = request;
  const [cause, work] = [causeOfCall(parts, sha256Hex(id), binding), workInHand(parts, binding)];
  if (isRefusal(cause)) return cause;
  const channelId = request.channelId ?? (work && lastAsk(work).channelId);
  if (!channelId) return NEEDS_CHANNEL;
  // Only the inbox's consumer can make one of its items wait.
  const isAwaited = mayWait && (binding !== undefined || !parts.harnesses.worker);
  const children = work?.children ?? [];
  const siblings = children.filter((child) => child.isAwaited === isAwaited && child.id !== id);
  const refusal = work && checkChild(cause, siblings.length);
  if (refusal) return refusal;
  const below = work && {
    cause: childsCause(cause),
    parentId: work.id,
    returnsTo: isAwaited ? originIn(work) : undefined,
  };
  const launch = { ...request, channelId, cause, ...below };
  await addEffect(parts.env, pendingCall({ runner: id, method: 'launch', args: [launch] }));
  const run = work && parts.inbox.find(work.id);
  if (!run || children.some((child) => child.id === id)) return launch;
  const parent = { ...run, children: [...children, { id, isAwaited }] };
  if (isAwaited) beginAwaiting(parts, parent, { id, label: `its script ${JSON.stringify(request.title)}` });
  else parts.inbox.touch(parent);
  return launch;
}
