import { computed, type ReadonlySignal, signal } from '@preact/signals';
import { QueryObserver } from '@tanstack/preact-query';
import type { OperationName } from '../../operations/catalogue.ts';
import { type NostrEvent, tagValue } from '../../protocol/event.ts';
import { Kind } from '../../protocol/kinds.ts';
import { LIMITS } from '../../protocol/limits.ts';
import { isMuted } from '../../protocol/notifications.ts';
import type { Presence } from '../../protocol/profiles.ts';
import type { AgentView, ChannelView, FeedItem, WorkspaceMember } from '../../protocol/views.ts';
import { account, myKey } from './account.ts';
import { call } from './calls.ts';
import { type Loading, queries, readAll } from './queries.ts';

// What every page needs to know of the workspace. `live.ts` says when to read it again.

const PRESENCE_MS = 30_000;

/** A list that takes several calls is read less often, so that a tab's calls do not grow with the workspace. */
const pollMs = (items: number, perCall: number): number => PRESENCE_MS * Math.max(1, Math.ceil(items / perCall));

function watch<Data>(
  name: OperationName,
  read: () => Promise<Data>,
  refetchMs?: (data: Data) => number,
): ReadonlySignal<Loading<Data>> {
  const observer = new QueryObserver<Data>(queries, {
    queryKey: [name],
    queryFn: read,
    enabled: account !== undefined,
    refetchInterval: refetchMs && (({ state: { data } }) => (data === undefined ? PRESENCE_MS : refetchMs(data))),
    notifyOnChangeProps: ['data', 'error'],
  });
  const result = signal<Loading<Data>>(observer.getCurrentResult());
  observer.subscribe((next) => {
    result.value = next;
  });
  return result;
}

async function inBatches<Value>(
  keys: string[],
  read: (some: string[]) => Promise<Record<string, Value>>,
): Promise<Record<string, Value>> {
  const size = LIMITS.identitiesPerLookup;
  const batches = Array.from({ length: Math.ceil(keys.length / size) }, (_, at) =>
    keys.slice(at * size, (at + 1) * size),
  );
  return Object.assign({}, ...(await Promise.all(batches.map(read))));
}

export interface Member extends WorkspaceMember {
  display_name: string | null;
}

async function readMembers(): Promise<Member[]> {
  const all = await readAll('list_members', {}, (page) => page.members);
  const keys = all.map(({ pubkey }) => pubkey);
  const profiles = await inBatches(keys, async (pubkeys) => (await call('get_users_batch', { pubkeys })).profiles);
  return all.map((member) => ({ ...member, display_name: profiles[member.pubkey]?.display_name || null }));
}

export const self = watch('whoami', () => call('whoami', {}));
export const members = watch('list_members', readMembers);
export const channels = watch('list_channels', () => readAll('list_channels', {}, (page) => page.channels));
export const agents = watch(
  'list_agents',
  () => readAll('list_agents', {}, (page) => page.agents),
  ({ length }) => pollMs(length, LIMITS.pageItems),
);
export const notifications = watch('get_notifications', () => call('get_notifications', {}));
export const actions = watch('get_feed_actions', async () => (await call('get_feed_actions', { limit: 100 })).items);
export const mentions = watch('get_feed_mentions', async () => (await call('get_feed_mentions', { limit: 50 })).items);

const presence = watch(
  'get_presence',
  async () => {
    const all = await queries.fetchQuery({
      queryKey: ['list_members'],
      queryFn: readMembers,
      staleTime: Number.POSITIVE_INFINITY,
    });
    const handles = all.flatMap(({ type, name }) => (type === 'person' ? name : []));
    return inBatches(handles, (pubkeys) => call('get_presence', { pubkeys }));
  },
  (statuses) => pollMs(Object.keys(statuses).length, LIMITS.identitiesPerLookup),
);

/** A change puts off the next poll, so a heartbeat must make none. */
export function notePresence(pubkey: string, status: Presence): void {
  if (presence.value.data?.[pubkey] === status) return;
  queries.setQueryData<Record<string, Presence>>(['get_presence'], (known) => known && { ...known, [pubkey]: status });
}

const memberByKey = computed(() => new Map(members.value.data?.map((member) => [member.pubkey, member])));
const agentByKey = computed(() => new Map(agents.value.data?.map((agent) => [agent.pubkey, agent])));
const channelById = computed(() => new Map(channels.value.data?.map((channel) => [channel.id, channel])));

export const memberByHandle = computed(() => new Map(members.value.data?.map((member) => [member.name, member])));
export const muted = computed(() => notifications.value.data?.muted ?? []);
export const isAdmin = computed(() => self.value.data?.scopes.includes('admin:users') ?? false);

export const memberOf = (pubkey: string): Member | undefined => memberByKey.value.get(pubkey);
export const agentOf = (pubkey: string): AgentView | undefined => agentByKey.value.get(pubkey);
export const channelOf = (id: string) => channelById.value.get(id);

/** An `actor` tag counts only under the relay's key, which is no member's. */
export const actorOf = (event: NostrEvent): string =>
  (memberOf(event.pubkey) ? undefined : tagValue(event, 'actor')) ?? event.pubkey;

/** `handle` serves for someone who is no longer a member. */
export function nameOf(pubkey: string, handle?: string | null): string {
  const member = memberOf(pubkey);
  return member?.display_name ?? member?.name ?? handle ?? pubkey.slice(0, 8);
}

export function presenceOf(pubkey: string): 'online' | 'away' | 'offline' {
  return agentOf(pubkey)?.online || pubkey === myKey ? 'online' : (presence.value.data?.[pubkey] ?? 'offline');
}

export const mayAsk = (person: string, { owner, respond_to, allowlist }: AgentView): boolean =>
  person === owner || respond_to === 'members' || allowlist.some(({ pubkey }) => pubkey === person);

export const othersIn = ({ participants }: ChannelView) => participants.filter(({ pubkey }) => pubkey !== myKey);

export function titleOf(channel: ChannelView): string {
  if (channel.channel_type !== 'dm') return channel.name;
  return (
    othersIn(channel)
      .map(({ pubkey, name }) => nameOf(pubkey, name))
      .join(', ') || 'You'
  );
}

/** With its `#`, unless it is a DM. */
export function placeOf(channelId: string): string {
  const channel = channelOf(channelId);
  return channel ? `${channel.channel_type === 'dm' ? '' : '#'}${titleOf(channel)}` : 'another channel';
}

export const awaitsDecision = ({ approval_token, stopped_root }: FeedItem): boolean =>
  Boolean(approval_token ?? stopped_root);

export const isNew = (item: FeedItem): boolean =>
  item.kind === Kind.systemLine ||
  (item.seq > (channelOf(item.channel_id)?.read_seq ?? 0) && !isMuted(muted.value, item));

export const needsYouCount = computed(
  () => [...(actions.value.data ?? []), ...(mentions.value.data ?? [])].filter(isNew).length,
);
