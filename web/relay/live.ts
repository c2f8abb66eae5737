import { signal } from '@preact/signals';
import { stayConnected } from '../../client/socket.ts';
import type { OperationName } from '../../operations/catalogue.ts';
import { type NostrEvent, tagValue, tagValues } from '../../protocol/event.ts';
import { isMessageKind, Kind, MESSAGE_KINDS } from '../../protocol/kinds.ts';
import { LIMITS } from '../../protocol/limits.ts';
import { pause } from '../../protocol/patience.ts';
import type { Presence } from '../../protocol/profiles.ts';
import { address } from '../app/router.ts';
import { myKey } from './account.ts';
import { attempt, session } from './calls.ts';
import { refresh } from './queries.ts';
import { actorOf, agents, channelOf, memberOf, notePresence } from './workspace.ts';

const GATHER_MS = 400;
const IDLE_GATHER_MS = 60_000;
/** Past this, a channel's count of unread messages may lag. */
const COUNTED_AT_ONCE = 3;
const FEEDS: OperationName[] = ['get_feed_mentions', 'get_feed_actions'];
const RESUBSCRIBE_MS = 5000;
const FOLLOWED_KINDS = [
  ...[...MESSAGE_KINDS, Kind.edit, Kind.deletion, Kind.moderatorDeletion, Kind.systemLine],
  ...[Kind.groupMetadata, Kind.addedNotice, Kind.removedNotice],
  ...[Kind.profile, Kind.presence, Kind.readMarker, Kind.mute],
];

export const isConnected = signal(true);

/** Gives a function that has these read again: one round at a time, however busy the workspace is. */
function outdating(gatherMs: number): (names: OperationName[]) => void {
  const stale = new Set<OperationName>();
  let isGathering = false;
  return function outdate(names) {
    for (const name of names) stale.add(name);
    if (isGathering || stale.size === 0) return;
    isGathering = true;
    setTimeout(async () => {
      const due = [...stale];
      stale.clear();
      await refresh(...due);
      isGathering = false;
      outdate([]);
    }, gatherMs);
  };
}

const [outdateSoon, outdateLater] = [outdating(GATHER_MS), outdating(IDLE_GATHER_MS)];

/** Most of what a large workspace says changes little on one person's screen, and each read is billed. */
function canWait(event: NostrEvent): boolean {
  const channel = channelOf(tagValue(event, 'h') ?? '');
  if (!channel || channel.channel_type === 'dm' || tagValues(event, 'p').includes(myKey)) return false;
  if (address.value.pathname.includes(channel.id) && !document.hidden) return false;
  if (channel.role === null && channel.read_seq === null) return true;
  return isMessageKind(event.kind) && channel.unread_count >= COUNTED_AT_ONCE;
}

function outdatedBy(event: NostrEvent): OperationName[] {
  const { kind, pubkey } = event;
  if (kind === Kind.profile) return ['list_members'];
  if (kind === Kind.mute) return ['get_notifications'];
  if (kind === Kind.presence) return memberOf(pubkey) ? [] : ['list_members', 'get_presence'];
  if (kind === Kind.systemLine) {
    const areAgentsFew = (agents.value.data?.length ?? 0) <= LIMITS.pageItems;
    return ['list_channels', ...(areAgentsFew ? (['list_agents'] as const) : []), ...FEEDS];
  }
  if (!isMessageKind(kind)) return ['list_channels', ...FEEDS];
  const isForMe =
    tagValues(event, 'p').includes(myKey) || channelOf(tagValues(event, 'h')[0] ?? '')?.channel_type === 'dm';
  const isStranger = !memberOf(actorOf(event));
  return [
    'list_channels',
    ...(isForMe ? FEEDS : []),
    ...(isStranger ? (['list_members', 'list_agents'] as const) : []),
  ];
}

function showPresence(): void {
  void attempt('set_presence', { status: document.hidden ? 'away' : 'online' }, { patienceMs: 0 });
}

/** Until the relay closes the subscription. It reconnects by itself. */
async function subscribe(stop: AbortSignal): Promise<void> {
  const closed = new AbortController();
  async function onOpen(send: (frame: object) => void): Promise<void> {
    await session.ready();
    send(['AUTH', session.event]);
    send(['REQ', 'workspace', { kinds: FOLLOWED_KINDS, limit: 0 }]);
  }
  function onFrame([type, , event]: [string, string, NostrEvent]): void {
    if (type === 'EVENT') (canWait(event) ? outdateLater : outdateSoon)(outdatedBy(event));
    if (type === 'EVENT' && event.kind === Kind.presence) notePresence(event.pubkey, event.content as Presence);
    if (type === 'CLOSED') closed.abort();
    if (type !== 'EOSE') return;
    isConnected.value = true;
    showPresence();
    // Anything may have changed before the subscription began.
    void refresh();
  }
  const onLost = (): void => {
    isConnected.value = false;
  };
  await stayConnected(
    session.relay,
    { path: () => '/', onOpen, onFrame, onLost },
    AbortSignal.any([stop, closed.signal]),
  );
  onLost();
}

/** Follows the whole workspace over the Nostr socket, for counts and lists. The open channel has a link of its own. */
export async function followWorkspace(stop: AbortSignal): Promise<void> {
  const heartbeat = setInterval(showPresence, (LIMITS.presenceSeconds * 1000 * 2) / 3);
  document.addEventListener('visibilitychange', showPresence, { signal: stop });
  while (!stop.aborted) {
    await subscribe(stop);
    // It says so if the key is no longer welcome.
    await refresh('whoami');
    await pause(RESUBSCRIBE_MS, stop);
  }
  clearInterval(heartbeat);
}
