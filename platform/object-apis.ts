import type { Ask, Awaiting, Ended, Notice, Verdict } from '../core/asks.ts';
import type { Command } from '../core/commands.ts';
import type { Mail } from '../core/mail.ts';
import type { RoutedEvent } from '../core/rulebook.ts';
import type { Launch, LaunchRequest } from '../core/scripts/launch.ts';
import type { MailRequest } from '../core/sending.ts';
import type { Status } from '../core/statuses.ts';
import type { Firing, Watch } from '../core/workflows/firings.ts';
import type {
  ChildRequest,
  FeedRequest,
  HistoryRequest,
  InboxRequest,
  MessageFacts,
  PageRequest,
  SearchResults,
  Thread,
  ThreadRequest,
} from '../operations/ports.ts';
import type { Ending } from '../protocol/agent-lines.ts';
import type { PageRead, Place, StorePage } from '../protocol/archive.ts';
import type { ChainDecision } from '../protocol/budgets.ts';
import type { NostrEvent } from '../protocol/event.ts';
import type { Filter } from '../protocol/filter.ts';
import type { Decision, Lease, RunBinding, TurnReport } from '../protocol/harness.ts';
import type { Gate, HostedState, Identity } from '../protocol/identity.ts';
import type { Relayed } from '../protocol/link.ts';
import type { InboxItem, InboxView, Sent } from '../protocol/mail.ts';
import type { ReplyTarget } from '../protocol/message-events.ts';
import type { Presence } from '../protocol/profiles.ts';
import type { Outcome, Refusal } from '../protocol/refusal.ts';
import type { MembershipNotice, Revocation } from '../protocol/relay-events.ts';
import type { Search } from '../protocol/search.ts';
import type { ToolUse } from '../protocol/steps.ts';
import type {
  CanvasView,
  Cause,
  ChannelDetails,
  FeedItem,
  FeedType,
  MemberView,
  MessageView,
  Page,
  ProfileView,
  ReactionView,
  Receipt,
  RunStatus,
  Unread,
} from '../protocol/views.ts';
import type { Selected, Stretch } from './index/merging.ts';
import type { Hits, Match, Window } from './index/ranking.ts';

// What the Durable Objects offer each other. Every method is safe to call twice.

export type Writer = Pick<Identity, 'pubkey' | 'type'>;

/** A verified event on its way to its log. */
export interface Submission extends RoutedEvent {
  writer: Writer;
  /** Set by the writer's `Agent`: the cause of what the agent is working on. */
  workingOn?: Cause;
  /** Set by the writer's `Agent` for writes into the channel of the run that it holds a lease on. */
  lease?: Lease;
  /** Set by the writer's `Agent` when the event is the answer to these asks. */
  answers?: { asks: Ask[]; runId: string; keepsLease?: boolean };
  /** Set by a `Runner` on what its workflow or script writes. That fires no workflow, and asks only those whom it mentions. */
  automation?: Pick<Ask, 'cause' | 'awaitedBy'>;
  /** Those whom it must not wake, even if it mentions them. */
  spares?: string[];
  /** Set by the writer's `Agent` when the event is mail. Its recipient is then the only one whom it asks. */
  mail?: { to: string; mail: Mail; cause: Cause };
}

/** A stored message that may be meant for agents, and has not been handed to them yet. */
export interface MessageWake extends Omit<Ask, 'id' | 'agent' | 'asker'> {
  asker: string;
  command?: Command;
  /** One who only overhears it is working in that conversation, or is the subject of the line that it replies to. */
  targets: { pubkey: string; canRead: boolean; overhears: boolean }[];
}

export interface ChainCommand {
  root: string;
  stop: number;
  decision: ChainDecision;
  person: string;
  /** The agent that the chain's line is about. */
  agent: string;
  eventId: string;
  threadId: string;
}

/** The workflows that one event fires, and the scripts that have waited for it. */
export interface Fired extends Omit<Firing, 'id' | 'workflowId'> {
  runs: Pick<Firing, 'id' | 'workflowId'>[];
  waits: Awaiting[];
}

/** A person's `!allow` or `!deny` in reply to a workflow's request. */
export interface ApprovalCommand extends Pick<ChainCommand, 'person' | 'agent' | 'eventId' | 'threadId'> {
  token: string;
  isApproved: boolean;
}

/** What a wake can carry besides a message for agents. */
export interface Tidings {
  seq: number;
  ended?: Ended;
  chain?: ChainCommand;
  approval?: ApprovalCommand;
  fired?: Fired;
}

/** What a channel still has to pass on. */
export type Wake = Tidings & { channelId: string; message?: MessageWake };

export interface Delivery {
  ask: Ask;
  verdict: Verdict;
  command?: Command;
  overhears?: boolean;
  /** For what comes back to an agent and should not always wake it. It is then left as a note, unless it is dropped. */
  wakes?: 'ifAwaited' | 'ifAwaitedElseDropped';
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

/** Those of a run's asks that have ended, by id, and the text of their answer. */
export interface Settled {
  ended: Map<string, Ending>;
  answer: string | null;
}

/** What a prompt needs. */
export interface Briefing {
  channelName: string;
  /** By event id. One that was deleted is missing. */
  messages: Map<string, MessageView>;
  context: MessageView[];
}

export interface ShownStatus {
  runId: string;
  asks: Ask[];
  status: Status;
}

/** All that a channel is to hold of a workflow. What is left out is taken away, and an older revision changes nothing. */
export interface WorkflowNews {
  workflowId: string;
  revision: number;
  watch?: Watch;
  /** For Nostr clients to read, in the workflow's own channel. */
  record?: { author: string; source: string };
}

/** Every object that stores anything. */
export interface ArchivedApi {
  /** Marks or moves its snapshot, and then takes no call, frame or alarm until the time. Tells whether it stores anything. */
  markSnapshot(id: string, heldUntil: number): boolean;
  /** Undefined if it has no such snapshot. */
  readSnapshot(id: string, from: Place): Promise<PageRead | undefined>;
  releaseSnapshot(id: string): Promise<void>;
  loadPage(page: StorePage): Refusal | undefined;
  /** Has it take up whatever its storage says is unfinished. */
  wake(): Promise<void>;
}

export interface LogApi {
  publish(submissions: Submission[]): Promise<Published>;
  /** Resolves once the `Index` holds all that is committed. */
  awaitIndexed(): Promise<void>;
  /** Begins to copy the log afresh to the `Index`, and a channel's state to D1. The same id again does nothing. */
  rebuild(id?: string): Promise<void>;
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
  /** `people` are those of its targets who turned out to be no agents. */
  handedOver(seq: number, people: string[]): void;
  /** Fences the run's earlier leases. The briefing is refused if the agent cannot read the channel. */
  openLease(lease: Lease, asks: Ask[]): Settled & { briefing: Outcome<Briefing> };
  /** Fences all of the run's leases, so that an answer has either landed already or never will. */
  closeLease(runId: string, asks: Ask[]): Settled;
  /** Leaves out those that the reader cannot have. */
  messages(reader: string, eventIds: string[]): MessageView[];
  /** Undefined unless all of these agents can write here. With `eventId`, it gives the place of a reply to that. */
  meetingPlace(agents: string[], eventId?: string): { replyTo?: ReplyTarget } | undefined;
  /** Stores each ask's ending, unless it has one. */
  endAsks(ended: Ended[]): Promise<Settled>;
  showStatuses(shown: ShownStatus[]): Promise<void>;
  postNotice(notice: Notice): Promise<void>;
  /** Passes on what an agent is doing, without storing it. */
  stream(agent: string, events: NostrEvent[]): Promise<void>;
  closeLinksOf(reader: string): void;
  setWorkflow(news: WorkflowNews): Promise<void>;
  /** The first event that matches takes the watch away, as does a call without one. */
  setWait(id: string, watch?: Watch): Promise<void>;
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
  /** A page of all the channels that have stored anything, by id. */
  channelsAfter(channelId: string, limit: number): string[];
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
  /** The id of the message that an edit changes, or what a deletion erases: an id, an address or all that has expired. */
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
  /** If set, the entries are only one part's share of those up to this one. */
  through?: number;
  /** Nobody is notified of the entries up to this one. */
  newsAfter: number;
  access?: AccessUpdate;
}

export interface FeedRow {
  pos: number;
  item: FeedItem;
}

/** One part of the index. `WholeIndex` joins them. */
export interface IndexApi extends StoreApi {
  /** Gives the log's head in the index. One below `after` means that nothing was applied, and where to resume. */
  apply(feed: IndexFeed): Promise<number>;
  forgetSome(log: string): boolean;
  erase(): Promise<void>;
  storedBytes(): number;
  /** What each filter selects, within this part's share of a page. */
  select(filters: Filter[], reader: string): Outcome<Stretch<Selected>[]>;
  /** The log that holds one of these events, if the reader may read it. */
  logOf(eventIds: string[], reader: string): string | undefined;
  /** As JSON. */
  event(eventId: string, reader: string): string | undefined;
  reactions(eventId: string, reader: string): Outcome<ReactionView[]>;
  carriedFiles(hashes: string[], reader: string): Map<string, string | null>;
  standings(channelIds: string[], reader: string): Map<string, Standing>;
  feed(reader: string, request: FeedRequest): Partial<Record<FeedType, Stretch<FeedRow>>>;
  muted(reader: string): string[];
  /** Both steps that follow, for a search that concerns no other part. */
  search(search: Search, reader: string, request: PageRequest): Promise<SearchResults>;
  searchWindow(search: Search, reader: string, cursor: string | undefined): Window;
  hits(search: Search, reader: string, chosen: Match[]): Hits;
}

export interface AgentWrite extends RoutedEvent {
  binding?: RunBinding;
  /** The id of the inbox item that the event replies to, and so ends. */
  endsItem?: string;
}

export interface TaskEnded {
  ask: Ask;
  /** Of the message that carries its result, if it is done. */
  resultId?: string;
  /** For an assignee that did not end it itself. */
  news?: Ask;
}

export interface Mailed {
  sent: Sent;
  wakes: Wake[];
}

export interface AgentPresence {
  isOnline: boolean;
  /** That of the harness which is at work. */
  gate?: Gate;
}

export interface AgentApi {
  /** Gives the run that the first ask is in, if it is in one. */
  deliver(deliveries: Delivery[]): Promise<string | undefined>;
  publish(writes: AgentWrite[]): Promise<Published>;
  report(binding: RunBinding, report: TurnReport): Promise<Outcome<{ status: RunStatus }>>;
  cancel(runId: string, reason: string): Promise<void>;
  /** Tells whether the request was still open. */
  decide(token: string, decision: Decision): Promise<boolean>;
  requestedTool(token: string): ToolUse | undefined;
  personaChanged(): void;
  /** The relay runs this agent, and its owner may have changed how. */
  setHosted(state: HostedState): Promise<void>;
  /** For a hosted agent whose turn in the pool has come. */
  resume(): Promise<void>;
  revoke(disabled: boolean): Promise<void>;
  presence(): AgentPresence;
  /** The cause of something that the agent sets going by a call. `root` serves if it acts of its own accord. */
  causeOfCall(root: string, binding?: RunBinding): Outcome<Cause>;
  /** Places a script below the work in hand, which may then wait for it. Its launch is pending in D1 when this returns. */
  launchScript(request: LaunchRequest, binding?: RunBinding): Promise<Outcome<Launch>>;
  /** Asks the agent itself, in a conversation of its own. */
  beginChild(request: ChildRequest, binding: RunBinding): Promise<Outcome<{ runId: string; wakes: Wake[] }>>;
  detach(instance: string): Promise<void>;
  /** `gate` is that of the recipient's harness. */
  sendMail(request: MailRequest, gate: Gate | undefined, binding?: RunBinding): Promise<Outcome<Mailed>>;
  /** It does not wait. The agent counts as present for as long as its caller means to. */
  checkInbox(request: InboxRequest, binding?: RunBinding): Promise<InboxView>;
  readItem(id: string): Promise<Outcome<InboxItem>>;
  /** The ask behind an item that the caller may end, and whether the item woke nobody. */
  itemToEnd(id: string, binding?: RunBinding): Outcome<{ ask: Ask; isNote: boolean }>;
  resolveItem(id: string, binding?: RunBinding): Promise<Refusal | undefined>;
  /** Why this caller may not change the inbox, if it may not. */
  checkConsumer(binding?: RunBinding): Refusal | undefined;
  taskEnded(ended: TaskEnded): Promise<void>;
  stopAwaiting(mailId: string): Promise<void>;
  /** Stores what is only housekeeping. */
  keepNotice(notice: Ask): void;
  chainDecided(root: string, decision: ChainDecision, stop: number): Promise<void>;
}

export interface ApprovalVerdict {
  person: Pick<Identity, 'pubkey' | 'name'>;
  isApproved: boolean;
  note?: string;
}

export interface Signal {
  /** A repeated one is left out. */
  id: string;
  name: string;
  payload: object;
}

/** All but `cancel` reply once their news is stored, and the run goes on by itself. */
export interface RunnerApi {
  start(firing: Firing): Promise<Outcome<{ status: RunStatus }>>;
  launch(launch: Launch): Promise<Outcome<{ status: RunStatus }>>;
  /** For a run that waits for a slot, or the host of an agent that has work. */
  resume(): Promise<void>;
  /** For the host of an agent that has been removed. */
  erase(): Promise<void>;
  /** What a step has waited for: an ask's or a child's ending, or an event's fields. */
  answered(stepId: string, answer: object): void;
  signal(signal: Signal): Refusal | undefined;
  liftTimeBudget(): Refusal | undefined;
  decide(stepId: string, verdict: ApprovalVerdict): Promise<Outcome<{ runId: string; workflowId: string | null }>>;
  cancel(reason: string): Promise<void>;
  chainDecided(decision: ChainDecision, stop: number): Promise<void>;
  /** For the runner that is a workflow's clock: its schedule may have changed. */
  keepTime(workflowId: string): Promise<void>;
}

/** A call to a runner, in a form that can be stored. */
export interface RunnerCall<Method extends keyof RunnerApi = keyof RunnerApi> {
  runner: string;
  method: Method;
  args: Parameters<RunnerApi[Method]>;
  /** The step that waits for the reply. */
  replyTo?: Awaiting;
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
