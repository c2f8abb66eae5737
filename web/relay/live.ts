import { signal } from '@preact/signals';
import { stayConnected } from '../../client/socket.ts';
import type { OperationName } from '../../operations/catalogue.ts';
import { type NostrEvent, tagValues } from '../../protocol/event.ts';
import { isMessageKind, Kind, MESSAGE_KINDS } from '../../protocol/kinds.ts';
import { LIMITS } from '../../protocol/limits.ts';
import { isRefusal } from '../../protocol/refusal.ts';
import { myKey } from './account.ts';
import { attempt, session } from './calls.ts';
import { refresh } from './queries.ts';
import { channelOf, memberOf, presenceOf } from './workspace.ts';

const GATHER_MS = 400;
const FEEDS: OperationName[] = ['get_feed_mentions', 'get_feed_actions'];
const CHANNEL_KINDS = [Kind.groupMetadata, Kind.addedNotice, Kind.removedNotice, Kind.readMarker];

export const isConnected = signal(true);

const stale = new Set<OperationName>();
let isGathering = false;

/** One round of reads at a time, however busy the workspace is. */
function outdate(names: OperationName[]): void {
  for (const name of names) stale.add(name);
  if (isGathering || stale.size === 0) return;
  isGathering = true;
  setTimeout(async () => {
    const due = [...stale];
    stale.clear();
    await refresh(...due);
    isGathering = false;
    outdate([]);
  }, GATHER_MS);
}

function outdatedBy(event: NostrEvent): OperationName[] {
  const { kind, pubkey, content } = event;
  if (kind === Kind.profile) return ['list_members'];
  if (kind === Kind.mute) return ['get_notifications'];
  if (kind === Kind.presence)
    return !memberOf(pubkey)
      ? ['list_members', 'get_presence']
      : content === presenceOf(pubkey)
        ? []
        : ['get_presence'];
  if (kind === Kind.systemLine) return ['list_channels', 'list_agents', ...FEEDS];
  if (!isMessageKind(kind)) return ['list_channels', ...FEEDS];
  const isForMe =
    tagValues(event, 'p').includes(myKey) || channelOf(tagValues(event, 'h')[0] ?? '')?.channel_type === 'dm';
  const isStranger = !memberOf(tagValues(event, 'actor')[0] ?? pubkey);
  return [
    'list_channels',
    ...(isForMe ? FEEDS : []),
    ...(isStranger ? (['list_members', 'list_agents'] as const) : []),
  ];
}

function showPresence(): void {
  void attempt('set_presence', { status: document.hidden ? 'away' : 'online' }, { patienceMs: 0 });
}

/** Follows the whole workspace over the Nostr socket, for counts and lists. The open channel has a link of its own. */
export function followWorkspace(stop: AbortSignal): void {
  let send: (frame: object) => void;
  async function authenticate(challenge: string): Promise<void> {
    const tags = [
      ['relay', location.origin],
      ['challenge', challenge],
    ];
    const event = await session.signer.sign({ kind: Kind.socketAuth, tags, content: '' });
    if (isRefusal(event)) return;
    const kinds = [...MESSAGE_KINDS, ...CHANNEL_KINDS, Kind.systemLine, Kind.profile, Kind.presence, Kind.mute];
    send(['AUTH', event]);
    send(['REQ', 'workspace', { kinds, limit: 0 }]);
  }
  function onFrame([type, first, second]: [string, string, NostrEvent]): void {
    if (type === 'AUTH') void authenticate(first);
    if (type === 'EVENT') outdate(outdatedBy(second));
    if (type === 'CLOSED') void refresh('whoami');
    if (type !== 'EOSE') return;
    isConnected.value = true;
    showPresence();
    // Anything may have changed before the subscription began.
    void refresh();
  }
  const user = {
    path: () => '/',
    onFrame,
    onOpen(sendFrame: typeof send) {
      send = sendFrame;
    },
    onLost() {
      isConnected.value = false;
    },
  };
  void stayConnected(session.relay, user, stop);
  const heartbeat = setInterval(showPresence, (LIMITS.presenceSeconds * 1000 * 2) / 3);
  document.addEventListener('visibilitychange', showPresence, { signal: stop });
  stop.addEventListener('abort', () => clearInterval(heartbeat));
}
