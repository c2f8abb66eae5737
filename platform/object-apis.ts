import type { Ask } from '../core/asks.ts';
import type { RoutedEvent } from '../core/rulebook.ts';
import type {
  Feed,
  FeedRequest,
  HistoryRequest,
  MessageFacts,
  PageRequest,
  SearchResults,
  Thread,
  ThreadRequest,
} from '../operations/ports.ts';
import type { NostrEvent } from '../protocol/event.ts';
import type { Filter } from '../protocol/filter.ts';
import type { Lease, RunBinding, TurnReport } from '../protocol/harness.ts';
import type { Identity } from '../protocol/identity.ts';
import type { Relayed } from '../protocol/link.ts';
import type { ReplyTarget } from '../protocol/message-events.ts';
import type { Presence } from '../protocol/profiles.ts';
import type { Outcome } from '../protocol/refusal.ts';
import type { Ending, MembershipNotice, Revocation } from '../protocol/relay-events.ts';
import type { Search } from '../protocol/search.ts';
import type {
  CanvasView,
  Cause,
  ChannelDetails,
  MemberView,
  MessageView,
  Page,
  ProfileView,
  ReactionView,
  Receipt,
  RunStatus,
  Unread,
} from '../protocol/views.ts';

// What the Durable Objects offer each other. Every method is safe to call twice.

export type Writer = Pick<Identity, 'pubkey' | 'type'>;

/** A verified event on its way to its log. */
export interface Submission extends RoutedEvent {
  writer: Writer;
  /** Set by the writer's `Agent`: the cause of what the agent is working on. */
  workingOn?: Cause;
  /** Set by the writer's `Agent` for writes into the channel of the ask that it holds a lease on. */
  lease?: Lease;
  /** Set by the writer's `Agent` when the event is that ask's answer. */
  answers?: Ask;
}

/** A stored message that mentions someone, and has not been handed to the agents among them yet. */
export interface Wake {
  channelId: string;
  seq: number;
  eventId: string;
  threadId: string;
  asker: string;
  cause: Cause;
  mentioned: { pubkey: string; canRead: boolean }[];
}

export interface Published {
  /** One for each submission, in order. */
  receipts: Outcome<Receipt>[];
  wakes: Wake[];
}

/** The stored events that match a request, in NIP-01's order. */
export interface StoredEvents {
  /** Each event's JSON, one a line. */
  lines: string;
  /** The highest sequence number among them, by log. */
  reached: Map<string, number>;
}

/** An ask that has ended, or what a prompt for it needs. */
export type Fenced =
  { ended: Ending; answer: string | null } | { channelName: string; message: MessageView; thread: MessageView[] };

export interface LogApi {
  publish(submissions: Submission[]): Promise<Published>;
  /** Resolves once the `Index` holds all that is committed. */
  awaitIndexed(): Promise<void>;
}

export interface StoreApi {
  query(filters: Filter[], reader: string): Outcome<StoredEvents>;
  count(filters: Filter[], reader: string): Outcome<number>;
}

export interface ChannelApi extends LogApi, StoreApi {
  /** One attempt at all that follows from what is committed. */
  awaitFollowers(): Promise<void>;
  describe(reader: string): Outcome<ChannelDetails>;
  head(reader: string): Outcome<number>;
  canvas(reader: string): Outcome<CanvasView>;
  pins(reader: string): Outcome<MessageView[]>;
  messageFacts(reader: string, eventId: string, emoji?: string): Outcome<MessageFacts>;
  members(reader: string, request: PageRequest): Outcome<Page<MemberView>>;
  history(reader: string, request: HistoryRequest): Outcome<Page<MessageView>>;
  thread(reader: string, request: ThreadRequest): Outcome<Thread>;
  replyTarget(reader: string, parent: string): Outcome<ReplyTarget>;
  pendingWake(seq: number): Wake | undefined;
  handedOver(seq: number): void;
  /** Fences every lease below `leaseNumber`, and tells whether the ask is still open to its agent. */
  fence(ask: Ask, leaseNumber: number): Outcome<Fenced>;
  /** Stores the ask's ending, unless it has one. Gives the ending that stands. */
  endAsk(ask: Ask, ending: Ending): Promise<Ending>;
  closeLinksOf(reader: string): void;
}

export type ProfileFields = Pick<ProfileView, 'display_name' | 'avatar_url' | 'about' | 'nip05_handle'>;

export interface WorkspaceApi extends LogApi {
  head(): number;
  relay(relayed: Relayed): void;
  notify(notices: MembershipNotice[]): Promise<void>;
  profiles(pubkeys: string[]): Map<string, ProfileFields>;
  profileEvent(pubkey: string): Pick<NostrEvent, 'id' | 'created_at' | 'content'> | undefined;
  holderOfName(nip05Name: string): string | undefined;
  announce(channelId: string, after: number): void;
  retire(channelId: string, head: number): void;
  recordLink(reader: string, channelId: string): void;
  /** Gives the revocation's sequence number, and the channels to which the identity may hold a link. */
  logRevocation(revocation: Revocation): Promise<{ seq: number; linkedChannels: string[] }>;
}

/** What a log has decided about an event, and keeps beside it. */
export type Placement = {
  actor: string;
  /** Where the event shows in history and threads, if it does. */
  listing: 'top' | 'reply' | null;
  address: string | null;
  audience: string | null;
  parent: string | null;
  root: string | null;
  depth: number | null;
  /** The id of the message that an edit changes, or the id or address of what a deletion erases. */
  target: string | null;
};

export type IndexEntry = Placement & { seq: number; byAgent: 0 | 1; json: string };

/** A log's readers as of its head. `members` holds only those who changed after the feed's `after`. */
export interface AccessUpdate {
  seq: number;
  open: boolean;
  title: string;
  deleted: boolean;
  /** Each with the entry by which they came, or null if they have gone. */
  members: [pubkey: string, since: number | null][];
}

export type Standing = Unread & { last_message_at: number | null };

export interface IndexFeed {
  log: string;
  after: number;
  entries: IndexEntry[];
  access?: AccessUpdate;
}

export interface IndexApi extends StoreApi {
  /** Gives the log's head in the index. One below `after` means that nothing was applied, and where to resume. */
  apply(feed: IndexFeed): number;
  /** The log that holds one of these events, if the reader may read it. */
  logOf(eventIds: string[], reader: string): string | undefined;
  /** As JSON. */
  event(eventId: string, reader: string): string | undefined;
  reactions(eventId: string, reader: string): Outcome<ReactionView[]>;
  carriedFiles(hashes: string[], reader: string): Map<string, string | null>;
  standings(channelIds: string[], reader: string): Map<string, Standing>;
  feed(reader: string, request: FeedRequest): Feed;
  search(search: Search, reader: string, request: PageRequest): SearchResults;
}

export interface AgentWrite extends RoutedEvent {
  binding?: RunBinding;
}

export interface AgentApi {
  /** With a reason, the ask is refused, unless it was accepted before. */
  deliver(ask: Ask, reasonToRefuse?: string): Promise<void>;
  publish(writes: AgentWrite[]): Promise<Published>;
  report(lease: Lease, report: TurnReport): Promise<Outcome<{ status: RunStatus }>>;
  revoke(disabled: boolean): Promise<void>;
  isOnline(): boolean;
}

export interface PresenceNote {
  status: Presence;
  at: number;
}

export interface GatewayApi {
  notePresence(pubkey: string, status: Presence): void;
  presenceOf(pubkeys: string[]): [string, PresenceNote][];
  /** Resolves once the gateway has acted on the workspace's log up to `seq`. */
  awaitWorkspace(seq: number): Promise<void>;
}
