import { isEphemeralKind } from 'nostr-tools/kinds';
import type { Change } from '../../core/admission.ts';
import { answered } from '../../core/asks.ts';
import { agentsCause, personsCause } from '../../core/causes.ts';
import { admitToChannel } from '../../core/rulebook.ts';
import type { Published, Submission } from '../../platform/object-apis.ts';
import { type NostrEvent, nowSeconds } from '../../protocol/event.ts';
import { Kind } from '../../protocol/kinds.ts';
import { isRefusal, type Outcome } from '../../protocol/refusal.ts';
import type { Cause, Receipt } from '../../protocol/views.ts';
import { annotationsOf, type EventRow, receiptOf } from '../log/event-log.ts';
import { addresseesOf } from './addressees.ts';
import { approvalCommandOf, chainCommandOf } from './line-commands.ts';
import type { Room } from './room.ts';
import type { PendingMessage } from './wakes.ts';

const ABOUT_THE_CHANNEL = new Set<number>([
  Kind.createChannel,
  Kind.changeChannel,
  Kind.joinChannel,
  Kind.openDm,
  Kind.extendDm,
]);

export interface Taken extends Published {
  /** Admitted, but not stored. */
  passing: NostrEvent[];
}

function causeOf(row: EventRow): Cause {
  return row.cause === null ? personsCause(row.id, row.actor) : JSON.parse(row.cause);
}

/** Admits, numbers and stores one batch of events, in order. It must run inside one of the journal's commits. */
class Intake {
  readonly woken: number[] = [];
  readonly passing: NostrEvent[] = [];
  readonly #room: Room;
  readonly #now = nowSeconds();

  constructor(room: Room) {
    this.#room = room;
  }

  take(submission: Submission): Outcome<Receipt> {
    const receipt = this.#decide(submission);
    if (isRefusal(receipt) || !ABOUT_THE_CHANNEL.has(submission.event.kind)) return receipt;
    const channel = this.#room.describe(submission.writer.pubkey);
    return isRefusal(channel) ? channel : { ...receipt, channel };
  }

  #decide(submission: Submission): Outcome<Receipt> {
    const { event, writer, lease, vouched } = submission;
    const { id, log, leases, facts } = this.#room;
    const repeated = log.findRepeated(event, writer.pubkey);
    if (repeated) return isRefusal(repeated) ? repeated : receiptOf(repeated, id, true);
    const change =
      (lease && leases.check(lease)) ?? admitToChannel({ event, actor: writer.pubkey, now: this.#now, vouched }, facts);
    if (isRefusal(change)) return change;
    if (isEphemeralKind(event.kind)) this.passing.push(event);
    else if (!change.redundant) return this.#store(submission, change);
    return receiptOf({ ...event, pos: log.head }, id, Boolean(change.redundant));
  }

  #store(submission: Submission, change: Change): Receipt {
    const { event, writer, answers } = submission;
    const { id, log, roster, records, asks } = this.#room;
    const cause = this.#stampedCause(submission, change);
    const pos = log.append(event, { ...annotationsOf(writer.pubkey, event, change), cause });
    roster.apply(change, pos, writer.pubkey, this.#now);
    if (change.state?.deleted) log.eraseHistory();
    records.writeLines(writer.pubkey, change.lines);
    this.#wake(submission, change, pos, cause ?? personsCause(event.id, writer.pubkey));
    for (const ended of answers ? answered(answers.asks, answers.runId, event.id) : []) {
      const wake = asks.end({ ...ended, keepsLease: answers?.keepsLease });
      if (wake !== undefined) this.woken.push(wake);
    }
    return receiptOf({ ...event, ...change.message, pos }, id, false);
  }

  #stampedCause({ event, writer, workingOn, mail, automation }: Submission, change: Change): Cause | undefined {
    if (mail || automation || writer.type !== 'agent') return (mail ?? automation)?.cause;
    const earlierId = change.message ? change.message.parent : change.mentions?.messageId;
    const earlier = earlierId ? this.#room.log.byId(earlierId) : undefined;
    const repliedTo = earlier && earlier.kind !== Kind.systemLine ? causeOf(earlier) : undefined;
    return agentsCause(event.id, writer.pubkey, workingOn ?? repliedTo);
  }

  #wake(submission: Submission, change: Change, seq: number, cause: Cause): void {
    const room = this.#room;
    const [chain, approval] = [chainCommandOf(room, submission, change), approvalCommandOf(room, submission, change)];
    const message = chain || approval ? undefined : this.#forAgents(submission, change, seq, cause);
    const fired = room.watches.firedBy(submission, change, cause, message?.asked);
    if (!(chain || approval || message || fired)) return;
    room.wakes.add({ seq, chain, approval, message, fired });
    this.woken.push(seq);
  }

  #forAgents(submission: Submission, change: Change, seq: number, cause: Cause): PendingMessage | undefined {
    const addressees = addresseesOf(this.#room, submission, change);
    if (!change.mentions || addressees.asked.length + addressees.overhearing.length === 0) return undefined;
    const { messageId: eventId } = change.mentions;
    const { writer, event, mail, automation } = submission;
    const place = { seq, askedAt: Date.now(), eventId, threadId: this.#room.log.placeOf(eventId)?.root ?? eventId };
    const asMail = mail && { mail: mail.mail, conversation: place.threadId };
    return {
      ...place,
      ...addressees,
      ...asMail,
      ...(automation?.awaitedBy?.isChild && { conversation: place.threadId }),
      ...automation,
      size: event.content.length,
      asker: writer.pubkey,
      cause,
    };
  }
}

export function takeIn(room: Room, submissions: Submission[]): Taken {
  const headBefore = room.log.head;
  const intake = new Intake(room);
  const receipts = submissions.map((submission) => intake.take(submission));
  if (room.roster.changedAt > headBefore) room.records.refreshGroupState();
  return { receipts, wakes: intake.woken.flatMap((seq) => room.wakes.find(seq) ?? []), passing: intake.passing };
}
