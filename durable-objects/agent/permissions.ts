import { approvalToken, outcomeLine, requestLine, runOfApproval } from '../../core/approvals.ts';
import type { Notice } from '../../core/asks.ts';
import { type Hold, lastAsk, leaseOf, type PermissionRequest, type Run } from '../../core/runs.ts';
import { recordDeed } from '../../platform/d1/audit.ts';
import { ownerOf } from '../../platform/d1/identities.ts';
import { Address } from '../../protocol/addresses.ts';
import type { Decision, PermissionFrame } from '../../protocol/harness.ts';
import { dmId } from '../../protocol/keys.ts';
import { isRefusal } from '../../protocol/refusal.ts';
import { tell } from './harnesses.ts';
import { type Parts, secondsFromNow } from './parts.ts';

export function openRequestOf({ hold }: Run): PermissionRequest | undefined {
  return hold?.permission?.decision ? undefined : hold?.permission;
}

export function findRequest({ inbox }: Parts, token: string): { run: Run; request: PermissionRequest } | undefined {
  const run = inbox.find(runOfApproval(token));
  const request = run && openRequestOf(run);
  return run && request && approvalToken(run, request) === token ? { run, request } : undefined;
}

function post({ mailbag }: Parts, run: Run, request: PermissionRequest, notice: Pick<Notice, 'line' | 'needs'>): void {
  const ask = lastAsk(run);
  const address = Address.approval(approvalToken(run, request));
  const isInConversation = request.askedIn === ask.channelId;
  mailbag.add(
    request.askedIn,
    isInConversation
      ? { notice: { ...notice, address, under: ask } }
      : { notice: { ...notice, address }, owner: ask.agent.owner },
  );
}

function tellDecision({ harnesses }: Parts, run: Run, { number, decision }: PermissionRequest): void {
  if (!decision) return;
  const given = decision === 'expired' || decision === 'withdrawn' ? 'deny' : decision;
  tell(harnesses.find(run.hold?.instance)?.socket, { type: 'decision', lease: leaseOf(run), number, decision: given });
}

/** Closes the run's open request, if it has one. */
export function settleRequest(parts: Parts, run: Run, decision: NonNullable<PermissionRequest['decision']>): void {
  const open = openRequestOf(run);
  if (!open) return;
  const permission = { ...open, decision };
  parts.inbox.save({ ...run, hold: { ...(run.hold as Hold), permission } });
  post(parts, run, permission, { line: outcomeLine(lastAsk(run), permission) });
  if (decision !== 'withdrawn') tellDecision(parts, run, permission);
}

/** Tells whether the request was still open. */
export async function decide(parts: Parts, token: string, decision: Decision): Promise<boolean> {
  const found = findRequest(parts, token);
  if (!found) return false;
  await recordDeed(parts.env, {
    actor: ownerOf(parts.pubkey),
    action: decision === 'deny' ? 'denied' : 'approved',
    subject: parts.pubkey,
    detail: `${decision}, run ${found.run.id}`,
  });
  settleRequest(parts, parts.inbox.find(found.run.id) ?? found.run, decision);
  return true;
}

/** Asks the owner in the conversation or, if they cannot read it, in their DM with the agent. */
export async function requestPermission(
  parts: Parts,
  { lease, number, tool, seconds }: PermissionFrame,
): Promise<void> {
  const run = parts.inbox.heldUnder(lease);
  const earlier = run?.hold?.permission;
  if (!run?.hold) return;
  if (earlier && earlier.number >= number) return tellDecision(parts, run, earlier);
  const ask = lastAsk(run);
  const { owner, pubkey } = ask.agent;
  const ownersDm = dmId([owner, pubkey]);
  const isHidden = isRefusal(await parts.objects.channel(ask.channelId, (channel) => channel.head(owner)));
  const permission = {
    number,
    tool,
    openedAt: Date.now(),
    expiresAt: secondsFromNow(seconds),
    askedIn: isHidden ? ownersDm : ask.channelId,
  };
  settleRequest(parts, run, 'withdrawn');
  parts.inbox.save({ ...run, hold: { ...run.hold, permission } });
  const line = requestLine(ask, approvalToken(run, permission), permission, permission.askedIn === ownersDm);
  post(parts, run, permission, { line, needs: owner });
}
