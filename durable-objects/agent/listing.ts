import type { Ask } from '../../core/asks.ts';
import { itemIdOf, senderOf } from '../../core/mail.ts';
import type { Item, Run } from '../../core/runs.ts';
import { activeItemOf, framesOf, type Stack } from '../../core/stacks.ts';
import { interrupts, isParked, stackedIn } from '../../core/waiting.ts';
import { LIMITS } from '../../protocol/limits.ts';
import type { InboxItem } from '../../protocol/mail.ts';
import { openRunOf } from './items.ts';
import type { Listed } from './ledger.ts';
import type { Parts } from './parts.ts';
import { type Messages, messageOf } from './requests.ts';

// How an inbox looks to its agent. Nothing here changes it.

export interface Entry extends Pick<InboxItem, 'state' | 'active' | 'trusted'> {
  ask: Ask;
}

function entryOfOpen(run: Run, item: Item, stacks: Stack[]): Entry {
  const stack = stacks.find((each) => each.some(({ id }) => id === run.id));
  const frames = stack ? framesOf(stack).map(({ ask }) => ask.id) : [];
  const [height, top] = [frames.indexOf(item.ask.id), stack ? frames.indexOf(activeItemOf(stack).ask.id) : 0];
  const isKeptOut = height === -1 && (stack ? stackedIn(run).includes(item) : interrupts(run));
  const states: [InboxItem['state'], boolean][] = [
    ['waiting', isParked(run) || run.stop !== undefined],
    ['active', height === top],
    ['suspended', height >= 0 && height < top],
    ['deferred', isKeptOut],
  ];
  return {
    ask: item.ask,
    state: states.find(([, holds]) => holds)?.[0] ?? 'queued',
    active: height === top,
    trusted: true,
  };
}

export function entryOf(parts: Parts, { ask, isUnread, isTrusted = true }: Listed, stacks: Stack[]): Entry {
  const run = openRunOf(parts, ask.id);
  const item = run?.items.find((each) => each.ask.id === ask.id);
  if (run && item) return entryOfOpen(run, item, stacks);
  return { ask, state: isUnread ? 'unread' : 'ended', active: false, trusted: isTrusted };
}

/** Oldest first. A full list keeps what matters most: the stacks, then work, then notes, and then what has ended. */
export function entriesOf(parts: Parts, stacks: Stack[], withEnded: boolean): { entries: Entry[]; more: boolean } {
  const { inbox, ledger } = parts;
  const most = LIMITS.inboxItems + 1;
  const open = [...stacks.flat(), ...inbox.open(most)].flatMap((run) =>
    run.items.filter(({ isEnded }) => !isEnded).map((item) => entryOfOpen(run, item, stacks)),
  );
  const others = [
    ...ledger.unread(true, most),
    ...ledger.unread(false, most),
    ...(withEnded ? ledger.latest(most) : []),
  ];
  const ranked = [
    ...open.filter(({ active }) => active),
    ...open,
    ...others.map((each) => entryOf(parts, each, stacks)),
  ];
  const distinct = Array.from(Map.groupBy(ranked, ({ ask }) => itemIdOf(ask)).values(), ([first]) => first as Entry);
  const entries = distinct.slice(0, LIMITS.inboxItems).sort((one, other) => one.ask.askedAt - other.ask.askedAt);
  return { entries, more: distinct.length > entries.length };
}

export function viewOf({ ask, ...standing }: Entry, messages: Messages, longest = Number.POSITIVE_INFINITY): InboxItem {
  const { content, attachments } = messageOf(ask, messages);
  const { mail } = ask;
  return {
    id: itemIdOf(ask),
    kind: mail?.kind ?? 'mention',
    from: senderOf(ask).name,
    from_pubkey: senderOf(ask).pubkey,
    subject: longest > 0 ? mail?.subject : undefined,
    body: content.slice(0, longest).toWellFormed(),
    truncated: content.length > longest || undefined,
    attachments,
    task_id: mail?.taskId,
    ...mail?.terms,
    ...standing,
    priority: mail?.priority ?? 'normal',
    channel_id: ask.channelId,
    thread_id: ask.threadId,
    created_at: Math.floor(ask.askedAt / 1000),
  };
}
