import type { Vouched } from '../core/admission.ts';
import { logOf, namedChannel, needOf, type RoutedEvent } from '../core/rulebook.ts';
import { nameTaken } from '../core/rules/personal.ts';
import { attachmentsOf } from '../protocol/attachments.ts';
import { type NostrEvent, tagValues } from '../protocol/event.ts';
import type { Identity } from '../protocol/identity.ts';
import { isMessageKind } from '../protocol/kinds.ts';
import { LIMITS } from '../protocol/limits.ts';
import { targetOf } from '../protocol/message-events.ts';
import { localName, parseProfile } from '../protocol/profiles.ts';
import { isRefusal, type Outcome, type Refusal, refuse, unknownFile, unknownMessage } from '../protocol/refusal.ts';
import { findIdentities } from './d1/identities.ts';
import type { Env } from './env.ts';
import { findReadableFiles } from './files.ts';
import type { Objects } from './objects.ts';

// Finds an event's log, and looks up what that log's rules need and cannot know. Most events need no lookup.

export interface Whereabouts {
  env: Env;
  objects: Objects;
  /** The name under which the caller reached this relay. */
  host: string;
}

const carriedHashes = (event: NostrEvent): string[] =>
  isMessageKind(event.kind) ? attachmentsOf(event).map(({ sha256 }) => sha256) : [];

export function needsLookup(event: NostrEvent): boolean {
  return needOf(event) !== undefined || carriedHashes(event).length > 0;
}

export function routeAtOnce(event: NostrEvent, actor: string, vouched?: Vouched): Outcome<RoutedEvent> {
  const log = logOf({ event, vouched }, actor);
  return isRefusal(log) ? log : { event, log, vouched };
}

async function checkFiles(
  { env, objects }: Whereabouts,
  event: NostrEvent,
  caller: Identity,
): Promise<Refusal | undefined> {
  // The channel refuses a message that carries more.
  const hashes = carriedHashes(event).slice(0, LIMITS.filesPerMessage);
  const readable = await findReadableFiles(env, objects, caller, hashes);
  const unreadable = hashes.find((sha256) => !readable.has(sha256));
  return unreadable === undefined ? undefined : unknownFile(unreadable);
}

type Lookup = (at: Whereabouts, event: NostrEvent, actor: string) => Promise<Outcome<Vouched>>;

const LOOKUPS: Record<keyof Vouched, Lookup> = {
  async ownAgents({ env }, event, actor) {
    const named = await findIdentities(env, tagValues(event, 'p'));
    return { ownAgents: [...named.values()].filter(({ owner }) => owner === actor).map(({ pubkey }) => pubkey) };
  },

  async participants({ objects }, event, actor) {
    const channelId = namedChannel(event);
    const dm = isRefusal(channelId)
      ? channelId
      : await objects.channel(channelId, (channel) => channel.describe(actor));
    if (isRefusal(dm)) return dm;
    if (dm.channel_type === 'dm') return { participants: dm.participant_pubkeys };
    return refuse('invalid_input', 'this channel is not a DM', 'Use add_channel_member');
  },

  async nip05Name({ env, host }, event, actor) {
    const parsed = parseProfile(event);
    const name = isRefusal(parsed) ? undefined : localName(parsed.profile.nip05, host);
    if (name === undefined) return {};
    // Someone's handle is theirs here too, whether or not they have published it.
    const holder = (await findIdentities(env, [name])).get(name);
    return holder && holder.pubkey !== actor && !holder.disabled ? nameTaken(name) : { nip05Name: name };
  },
};

export async function routeWithLookups(
  at: Whereabouts,
  event: NostrEvent,
  caller: Identity,
): Promise<Outcome<RoutedEvent>> {
  const actor = caller.pubkey;
  const need = needOf(event);
  if (need === 'target') {
    const target = targetOf(event) ?? '';
    // By its own id too: a deletion that is sent again has no target any more.
    const log = await at.objects.index((index) => index.logOf([target, event.id], actor));
    return log === undefined ? unknownMessage(target) : { event, log };
  }
  const vouched = need ? await LOOKUPS[need](at, event, actor) : await checkFiles(at, event, caller);
  return isRefusal(vouched) ? vouched : routeAtOnce(event, actor, vouched);
}
