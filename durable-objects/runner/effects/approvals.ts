import type { Notice } from '../../../core/asks.ts';
import type { StepOf } from '../../../core/workflows/definition.ts';
import { approvalTokenOf } from '../../../core/workflows/firings.ts';
import { secondsIn } from '../../../core/workflows/schedule.ts';
import type { Scope } from '../../../core/workflows/scope.ts';
import { render } from '../../../core/workflows/templates.ts';
import { recordDeed } from '../../../platform/d1/audit.ts';
import { findIdentities } from '../../../platform/d1/identities.ts';
import type { ApprovalVerdict } from '../../../platform/object-apis.ts';
import { Address } from '../../../protocol/addresses.ts';
import { checkScope } from '../../../protocol/identity.ts';
import { LIMITS } from '../../../protocol/limits.ts';
import { isRefusal, type Outcome, type Refusal, refuse } from '../../../protocol/refusal.ts';
import type { TraceEntry } from '../../../protocol/workflows.ts';
import { nameOf, type Parts } from '../parts.ts';
import { findNamed } from './chat.ts';
import type { Action } from './effect.ts';
import { findAuthor } from './writes.ts';

export interface Approval {
  awaits: 'approval';
  channelId: string;
  message: string;
  /** Undefined if any person in the channel may decide. */
  approver?: { pubkey: string; name: string };
  /** Whose feeds show it. */
  needs: string[];
  until: number;
}

export const UNKNOWN_APPROVAL = refuse(
  'not_found',
  'approval not found',
  'get_feed_actions lists those that wait for you',
);
const EXPIRED = refuse('expired', 'this approval has expired', 'Run the workflow again');
const DECIDED = refuse('conflict', 'this approval has been decided or withdrawn already', 'Nothing needs doing');

export const refusalAfter = (status: TraceEntry['status'] | undefined): Refusal =>
  status === undefined || status === 'skipped' ? UNKNOWN_APPROVAL : status === 'expired' ? EXPIRED : DECIDED;

async function peopleIn({ env, objects, run }: Parts, channelId: string): Promise<Outcome<string[]>> {
  const members = await objects.channel(channelId, (channel) =>
    channel.members(run.ask.agent.pubkey, { limit: LIMITS.membersPerAddition }),
  );
  if (isRefusal(members)) return members;
  const identities = await findIdentities(
    env,
    members.items.map(({ pubkey }) => pubkey),
  );
  return [...identities.values()].flatMap(({ type, pubkey }) => (type === 'person' ? pubkey : []));
}

async function prepare(parts: Parts, step: StepOf<'request_approval'>, scope: Scope): Promise<Outcome<Approval>> {
  const {
    channel_id: channelId = parts.run.channelId,
    timeout = `${step.timeout_secs ?? LIMITS.defaultDeadlineHours * 3600}`,
  } = step;
  const author = await findAuthor(parts);
  if (isRefusal(author)) return author;
  // Only the author's own word opens it to anyone, and not a value.
  const named =
    checkScope(author, 'messages:write') ??
    (step.from === 'any' ? undefined : await findNamed(parts, render(step.from, scope).trim()));
  if (isRefusal(named)) return named;
  if (named?.type === 'agent')
    return refuse('forbidden', `@${named.name} is an agent, and only people approve`, 'Name a person');
  const readers = [author, named ?? author].map(({ pubkey }) => pubkey);
  if (!(await parts.objects.channel(channelId, (channel) => channel.meetingPlace(readers))))
    return refuse('forbidden', 'its author and the approver cannot both write in the channel', 'Add them to it');
  const needs = named ? [named.pubkey] : await peopleIn(parts, channelId);
  if (isRefusal(needs)) return needs;
  const message = render(step.message, scope).slice(0, LIMITS.descriptionLength).toWellFormed();
  return {
    awaits: 'approval',
    channelId,
    message,
    approver: named && { pubkey: named.pubkey, name: named.name },
    needs,
    until: Date.now() + secondsIn(timeout) * 1000,
  };
}

/** The request, or with `outcome` what takes its place. */
async function show(
  { name, objects, run }: Parts,
  stepId: string,
  { channelId, message, approver, needs }: Approval,
  outcome?: string,
): Promise<void> {
  const { ask } = run;
  const approval_token = approvalTokenOf(name, stepId);
  const who = approver ? `@${approver.name}` : 'a person in this channel';
  const request = `@${ask.agent.name}'s ${nameOf(run)} asks ${who} to approve:\n\n${message.replace(/^/gm, '> ')}`;
  const about = { agent: ask.agent.pubkey, text: `${request}\n\n${outcome ?? 'Reply with !allow or !deny.'}` };
  const notice: Notice = {
    address: Address.approval(approval_token),
    line: outcome
      ? { type: 'notice', ...about }
      : { type: 'approval_request', approval_token, run_id: ask.id, ...about },
    under: run.message?.channelId === channelId ? run.message : undefined,
    needs: outcome ? undefined : needs,
  };
  await objects.channel(channelId, (channel) => channel.postNotice(notice));
}

export const withdrawApproval = (parts: Parts, stepId: string, approval: Approval): Promise<void> =>
  show(parts, stepId, approval, 'The run has ended.');

export const requestApproval: Action<'request_approval'> = async (parts, step, scope) => {
  const approval = await parts.journal.prepare(step.id, () => prepare(parts, step, scope));
  if (isRefusal(approval)) return approval;
  const verdict = parts.journal.entry(step.id).signal as ApprovalVerdict | undefined;
  if (!verdict && approval.until > Date.now()) {
    await parts.journal.begin(step.id, () => show(parts, step.id, approval));
    return { waitsUntil: approval.until, text: 'It waits for an approval.' };
  }
  const outcome = verdict
    ? `@${verdict.person.name} ${verdict.isApproved ? 'approved' : 'denied'} it`
    : 'Nobody decided in time';
  await show(parts, step.id, approval, `${outcome}${verdict?.note ? `: ${JSON.stringify(verdict.note)}` : ''}.`);
  if (verdict?.isApproved) return { output: { approved: true, by: verdict.person.name, note: verdict.note ?? '' } };
  return { status: verdict ? 'denied' : 'expired', error: outcome };
};

/** Stores a person's verdict as the step's signal, if it is theirs to give and the first. */
export async function decide(
  { env, objects, journal, run }: Parts,
  stepId: string,
  verdict: ApprovalVerdict,
): Promise<Refusal | undefined> {
  const { prepared, signal, outcome } = journal.entry(stepId);
  const approval = prepared as Approval | undefined;
  if (approval?.awaits !== 'approval') return UNKNOWN_APPROVAL;
  const { pubkey } = verdict.person;
  const channel = await objects.channel(approval.channelId, (stub) => stub.describe(pubkey));
  if (isRefusal(channel)) return UNKNOWN_APPROVAL;
  if (approval.approver ? approval.approver.pubkey !== pubkey : channel.role === null)
    return refuse(
      'forbidden',
      `only ${approval.approver ? `@${approval.approver.name}` : "the channel's members"} can decide this`,
      'Ask them',
    );
  if (signal || outcome || run.ending || run.cancelled) return refusalAfter(outcome?.status ?? 'completed');
  if (approval.until <= Date.now()) return EXPIRED;
  const action = verdict.isApproved ? 'approved' : 'denied';
  const id = [run.ask.id, stepId, pubkey, action].join(':');
  // First, so that no verdict counts without its record.
  await recordDeed(env, { id, actor: pubkey, action, subject: run.ask.agent.pubkey, detail: `run ${run.ask.id}` });
  journal.add(stepId, { signal: verdict });
  return undefined;
}
