import { projectChannel } from '../../platform/d1/channels.ts';
import { eraseRunTexts, eraseRunTextsUntil } from '../../platform/d1/transcripts.ts';
import type { Env } from '../../platform/env.ts';
import type { AccessUpdate } from '../../platform/object-apis.ts';
import type { Objects } from '../../platform/objects.ts';
import { Address } from '../../protocol/addresses.ts';
import { tagValue } from '../../protocol/event.ts';
import { LIMITS } from '../../protocol/limits.ts';
import type { EventLog } from '../log/event-log.ts';
import type { Roster } from './roster.ts';

// Who else hears of a change to the roster, or of a deletion. Each takes the changes after a cursor, and is safe to repeat.

export async function projectToCatalogue(env: Env, roster: Roster, cursor: number): Promise<void> {
  const { state, changedAt } = roster;
  if (!state || changedAt <= cursor) return;
  await projectChannel(
    env,
    state,
    roster.changesAfter(cursor).map(({ pubkey, role }) => [pubkey, role]),
    changedAt,
  );
}

export function accessAfter(roster: Roster, cursor: number): AccessUpdate | undefined {
  const { state, changedAt } = roster;
  if (!state || changedAt <= cursor) return undefined;
  return {
    seq: changedAt,
    open: state.visibility === 'open',
    title: state.name,
    deleted: state.deleted ?? false,
    members: roster.changesAfter(cursor).map(({ pubkey, role, moved_seq }) => [pubkey, role && moved_seq]),
  };
}

/** Those who came or went are told outside the channel, which they may not be following, or no longer can. */
export async function notifyMembers(objects: Objects, roster: Roster, cursor: number): Promise<void> {
  if (roster.changedAt <= cursor) return;
  const notices = roster
    .changesAfter(cursor)
    .filter(({ moved_seq }) => moved_seq > cursor)
    .map(({ pubkey, role, moved_seq, moved_by }) => ({
      channelId: roster.id,
      seq: moved_seq,
      pubkey,
      actor: moved_by,
      isMember: role !== null,
    }));
  while (notices.length > 0) {
    const batch = notices.splice(0, LIMITS.membersPerAddition);
    await objects.workspace((workspace) => workspace.notify(batch));
  }
}

/** A run keeps its answer's text, which must not outlive the message. */
export async function eraseFromRuns(env: Env, roster: Roster, log: EventLog, cursor: number): Promise<void> {
  if (roster.state?.deleted) return eraseRunTexts(env, roster.id);
  const deleted = log.messagesDeletedAfter(cursor);
  if (deleted.length > 0) await eraseRunTexts(env, roster.id, deleted);
  const expiry = log.byAddress(Address.expiry(roster.id));
  if (expiry && expiry.pos > cursor)
    await eraseRunTextsUntil(env, roster.id, Number(tagValue(JSON.parse(expiry.json), 'until')));
}
