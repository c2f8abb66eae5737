import type { Change } from '../../core/admission.ts';
import { answered } from '../../core/asks.ts';
import { agentsCause } from '../../core/causes.ts';
import { admitToChannel } from '../../core/rulebook.ts';
import type { Published, Submission } from '../../platform/object-apis.ts';
import { nowSeconds } from '../../protocol/event.ts';
import { Kind } from '../../protocol/kinds.ts';
import { isRefusal, type Outcome } from '../../protocol/refusal.ts';
import type { Cause, Receipt } from '../../protocol/views.ts';
import { receiptOf } from '../log/event-log.ts';
import type { Room } from './room.ts';
import { causeOf } from './wakes.ts';

function stampedCause(room: Room, { event, writer, workingOn }: Submission, change: Change): Cause | undefined {
  if (writer.type !== 'agent') return undefined;
  const parent = change.message?.parent ? room.log.byId(change.message.parent) : undefined;
  const repliedTo = parent && parent.kind !== Kind.systemLine ? causeOf(parent) : undefined;
  return agentsCause(event.id, writer.pubkey, workingOn ?? repliedTo);
}

/** Leaves out those who are known to be no agent to wake: the writer, and the person whom it answers. */
function mayWake({ writer, answers }: Submission, mentions: string[]): string[] {
  const answeredPerson = answers?.asker.type === 'person' ? answers.asker.pubkey : undefined;
  return mentions.filter((pubkey) => pubkey !== writer.pubkey && pubkey !== answeredPerson);
}

function store(room: Room, submission: Submission, change: Change, now: number, woken: number[]): Receipt {
  const { event, writer, answers } = submission;
  const { parent = null, root = null, depth = 0, topLevel, mentions = [] } = change.message ?? {};
  const pos = room.log.append(event, {
    actor: writer.pubkey,
    listing: change.message && (topLevel ? 'top' : 'reply'),
    parent,
    root,
    depth,
    cause: stampedCause(room, submission, change),
  });
  room.roster.apply(change, pos, now);
  const mentioned = mayWake(submission, mentions);
  if (mentioned.length > 0) {
    room.wakes.add(pos, mentioned);
    woken.push(pos);
  }
  if (answers && root === answers.threadId) room.endings.end(answers, answered(answers, event.id));
  return receiptOf({ pos, id: event.id, created_at: event.created_at, parent, root, depth }, room.id, false);
}

function decide(room: Room, submission: Submission, now: number, woken: number[]): Outcome<Receipt> {
  const { event, writer, lease } = submission;
  const repeated = room.log.findRepeated(event, writer.pubkey);
  if (repeated) return isRefusal(repeated) ? repeated : receiptOf(repeated, room.id, true);
  const change =
    (lease && room.endings.checkLease(lease)) ?? admitToChannel({ event, actor: writer.pubkey, now }, room.roster);
  if (isRefusal(change)) return change;
  if (!change.redundant) return store(room, submission, change, now, woken);
  return receiptOf({ ...event, pos: room.log.head }, room.id, true);
}

const ABOUT_THE_CHANNEL = new Set<number>([Kind.createChannel, Kind.joinChannel]);

/** Admits, numbers and stores events, in order. It must run inside one of the journal's commits. */
export function takeIn(room: Room, submissions: Submission[]): Published {
  const now = nowSeconds();
  const woken: number[] = [];
  const receipts = submissions.map((submission) => {
    const receipt = decide(room, submission, now, woken);
    if (isRefusal(receipt) || !ABOUT_THE_CHANNEL.has(submission.event.kind)) return receipt;
    const channel = room.describe(submission.writer.pubkey);
    return isRefusal(channel) ? channel : { ...receipt, channel };
  });
  return { receipts, wakes: woken.flatMap((seq) => room.wakes.find(seq) ?? []) };
}
