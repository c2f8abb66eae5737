import type { Ask } from '../core/asks.ts';
import type { RoutedEvent } from '../core/rulebook.ts';
import type { HistoryRequest, PageRequest, Thread, ThreadRequest } from '../operations/ports.ts';
import type { Filter } from '../protocol/filter.ts';
import type { Lease, RunBinding, TurnReport } from '../protocol/harness.ts';
import type { Identity } from '../protocol/identity.ts';
import type { ReplyTarget } from '../protocol/message-events.ts';
import type { Outcome } from '../protocol/refusal.ts';
import type { Ending, Revocation } from '../protocol/relay-events.ts';
import type { Cause, ChannelView, MemberView, MessageView, Page, Receipt, RunStatus } from '../protocol/views.ts';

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

export interface ChannelApi extends LogApi {
  query(filters: Filter[], reader: string): Outcome<StoredEvents>;
  describe(reader: string): Outcome<ChannelView>;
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

export interface WorkspaceApi extends LogApi {
  announce(channelId: string, after: number): void;
  retire(channelId: string, head: number): void;
  recordLink(reader: string, channelId: string): void;
  /** Gives the revocation's sequence number, and the channels to which the identity may hold a link. */
  logRevocation(revocation: Revocation): Promise<{ seq: number; linkedChannels: string[] }>;
}

export interface IndexEntry {
  seq: number;
  json: string;
  audience: string | null;
}

/** A log's readers as of its head. `members` holds only those who changed after the feed's `after`. */
export interface AccessUpdate {
  seq: number;
  open: boolean;
  members: [pubkey: string, isMember: boolean][];
}

export interface IndexFeed {
  log: string;
  after: number;
  entries: IndexEntry[];
  access?: AccessUpdate;
}

export interface IndexApi {
  /** Gives the log's head in the index. One below `after` means that nothing was applied, and where to resume. */
  apply(feed: IndexFeed): number;
  query(filters: Filter[], reader: string): Outcome<StoredEvents>;
  lastMessageTimes(channelIds: string[]): Map<string, number | null>;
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
}

export interface GatewayApi {
  /** Resolves once the gateway has acted on the workspace's log up to `seq`. */
  awaitWorkspace(seq: number): Promise<void>;
}
