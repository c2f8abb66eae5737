import type { Ask } from '../core/asks.ts';
import type { MailRequest } from '../core/sending.ts';
import type { Task } from '../core/tasks.ts';
import type { Terms, TermsChange } from '../core/workflows/triggers.ts';
import type { Attachment } from '../protocol/attachments.ts';
import type { AuditEntry } from '../protocol/audit.ts';
import type { ChainDecision, UsageReport } from '../protocol/budgets.ts';
import type { Draft, NostrEvent } from '../protocol/event.ts';
import type { ChildTerms, Decision, TurnReport } from '../protocol/harness.ts';
import type { Hosting, MemoryFile, Provider } from '../protocol/hosting.ts';
import type { AgentSettings, Identity, Scope } from '../protocol/identity.ts';
import type { KeyPair } from '../protocol/keys.ts';
import type { InboxItem, InboxView, Sent, TaskStatus } from '../protocol/mail.ts';
import type { ReplyTarget } from '../protocol/message-events.ts';
import type { Presence } from '../protocol/profiles.ts';
import type { Outcome, Refusal } from '../protocol/refusal.ts';
import type { RelayStatus } from '../protocol/relay-status.ts';
import type { Step, Usage } from '../protocol/steps.ts';
import type {
  AgentView,
  AuthorizationView,
  CanvasView,
  ChannelDetails,
  ChannelHit,
  ChannelView,
  FeedItem,
  FeedType,
  FileView,
  Hit,
  InviteView,
  ListedChannel,
  MemberView,
  MessageView,
  Page,
  ProfileView,
  ReactionView,
  Receipt,
  RunStatus,
  RunView,
  TokenView,
  TranscriptStep,
  WorkspaceMember,
} from '../protocol/views.ts';
import type {
  Decided,
  FiringView,
  SecretView,
  Started,
  TriggerView,
  WorkflowRunView,
  WorkflowView,
} from '../protocol/workflows.ts';

/** What a write has to know before its event can be built. */
export interface Names {
  /** A channel's name or id. */
  channel?: string;
  /** Asks for that channel's latest sequence number. */
  head?: boolean;
  /** Handles, hex keys or npubs. */
  identities?: string[];
  /** A message in that channel, to reply to. */
  parent?: string;
  /** A message in any channel, in place of `channel`. */
  message?: string;
  /** Asks for the caller's reaction to that message with this emoji. */
  emoji?: string;
  /** The hashes of files to attach. */
  files?: string[];
  /** Asks for the caller's profile event. */
  profile?: boolean;
}

export interface MessageFacts {
  pin_id?: string;
  reaction_id?: string;
  /** Only for its author. */
  own?: { content: string; mentions: string[] };
}

export interface Resolved {
  channel_id?: string;
  head?: number;
  /** By the spelling that was asked for. Names of nobody are left out. */
  identities: Record<string, Pick<Identity, 'pubkey' | 'name' | 'type'>>;
  reply_to?: ReplyTarget;
  message?: MessageFacts;
  files?: Attachment[];
  profile?: { host: string; current?: Pick<NostrEvent, 'id' | 'created_at' | 'content'> };
}

/** All that a write needs. The relay has these, and so has a client that signs for itself. */
export interface SigningPorts {
  caller: Pick<Identity, 'pubkey'>;
  resolve(names: Names): Promise<Outcome<Resolved>>;
  publish(draft: Draft): Promise<Outcome<Receipt>>;
}

export interface PageRequest {
  limit: number;
  cursor?: string;
}

export type Order = 'newest' | 'oldest';

export interface HistoryRequest extends PageRequest {
  order: Order;
  before?: number;
  topLevel: boolean;
  withThreads: boolean;
}

export interface ThreadRequest extends PageRequest {
  order: Order;
  eventId: string;
  depthLimit?: number;
}

export interface Thread {
  root: MessageView;
  replies: MessageView[];
  total_replies: number;
  next_cursor: string | null;
}

export interface FeedRequest extends PageRequest {
  types: FeedType[];
  since?: number;
}

export type Feed = Record<FeedType, Page<FeedItem>>;

export interface SearchResults {
  hits: Hit[];
  channels: ChannelHit[];
  found: number;
  next_cursor: string | null;
}

export interface RunsRequest extends PageRequest {
  agent?: string;
  channelId?: string;
  status?: RunStatus;
  parent_id?: string;
}

export interface TasksRequest extends PageRequest {
  agent?: string;
  status?: TaskStatus;
  root?: string;
}

export interface InboxRequest {
  all: boolean;
  waitSeconds: number;
}

export interface TurnRecording {
  steps: Step[];
  usage?: Usage;
  /** Of its conversation. */
  title?: string;
}

export interface ChildRequest extends ChildTerms {
  brief: string;
  isAwaited: boolean;
  key: string;
}

export interface ProviderChoice {
  provider: Provider;
  base_url?: string;
  api_key?: string;
}

/** What is left out stays as it is. An empty `base_url` or `tools` goes back to the default. */
export interface HostingChange extends Partial<ProviderChoice> {
  model?: string;
  context_tokens?: number;
  tools?: string[];
  network?: boolean;
  mcp_servers?: Record<string, { url: string; headers: Record<string, string> }>;
}

export interface Memory {
  list(): Promise<MemoryFile[]>;
  read(path: string): Promise<string | undefined>;
  /** False if the quota has no room for it. */
  write(path: string, content: string): Promise<boolean>;
  remove(path: string): Promise<boolean>;
}

export interface OwnedRun {
  run: RunView;
  /** Of its agent. */
  owner: string | null;
  askers: string[];
  /** The name of its `Runner`, unless it is an agent's. */
  runner: string | null;
  /** The caller may see its tool calls. A script can read all that its author can, so there this covers its result too. */
  hasDetails: boolean;
}

export interface ScriptRequest {
  source: string;
  title: string;
  input: object;
  channelId?: string;
  /** The caller's work waits for it, if the caller is an agent at work. */
  isAwaited: boolean;
  budgetSeconds?: number;
  key?: string;
}

export interface IssuedToken {
  token_id: string;
  token: string;
}

export interface Upload {
  name: string | null;
  type: string | undefined;
  size: number;
  body: ReadableStream<Uint8Array>;
  /** The file's hash must be in each of these lists. */
  claims?: string[][];
}

/** Every read is already limited to what the caller may see. */
export interface Ports extends SigningPorts {
  caller: Identity;
  publishSigned(event: unknown): Promise<Outcome<Receipt>>;
  channels: {
    list(request: PageRequest & { visibility?: ChannelView['visibility'] }): Promise<Page<ListedChannel>>;
    listDms(): Promise<ListedChannel[]>;
    get(channelId: string): Promise<Outcome<ChannelDetails>>;
    members(channelId: string, request: PageRequest): Promise<Outcome<Page<MemberView>>>;
    canvas(channelId: string): Promise<Outcome<CanvasView>>;
    /** Those whose owners have all been removed from the workspace. */
    listOrphaned(request: PageRequest): Promise<Page<ChannelView>>;
    recover(channel: string, successor: string): Promise<Outcome<Receipt>>;
  };
  messages: {
    history(channelId: string, request: HistoryRequest): Promise<Outcome<Page<MessageView>>>;
    thread(channelId: string, request: ThreadRequest): Promise<Outcome<Thread>>;
    pins(channelId: string): Promise<Outcome<MessageView[]>>;
    reactions(eventId: string): Promise<Outcome<ReactionView[]>>;
    event(eventId: string): Promise<NostrEvent | undefined>;
    feed(request: FeedRequest): Promise<Feed>;
    notifications(): Promise<{ muted: string[]; push_key: string }>;
    search(query: string, request: PageRequest): Promise<SearchResults>;
  };
  people: {
    /** Keyed by the spelling that was asked for. */
    profiles(references: string[]): Promise<Map<string, ProfileView>>;
  };
  presence: {
    of(identities: Pick<Identity, 'pubkey' | 'type'>[]): Promise<Map<string, Presence>>;
  };
  files: {
    store(upload: Upload): Promise<Outcome<FileView>>;
    read(sha256: string, offset: number, length: number): Promise<Outcome<{ file: FileView; bytes: Uint8Array }>>;
    /** Only the caller's own upload. */
    remove(sha256: string): Promise<Outcome<{ deleted: true }>>;
  };
  workspace: {
    members(request: PageRequest): Promise<Page<WorkspaceMember>>;
    admit(identity: Identity): Promise<Outcome<WorkspaceMember>>;
    setRole(pubkey: string, role: InviteView['role']): Promise<Outcome<WorkspaceMember>>;
    createInvite(
      invite: Pick<InviteView, 'role' | 'max_uses' | 'expires_at'>,
    ): Promise<InviteView & { code: string; url: string }>;
    listInvites(request: PageRequest): Promise<Page<InviteView>>;
    revokeInvite(inviteId: string): Promise<boolean>;
    acceptInvite(code: string, name: string): Promise<Outcome<WorkspaceMember>>;
    audit(request: PageRequest): Promise<Page<AuditEntry>>;
    status(days: number): Promise<RelayStatus>;
    rebuild(): Promise<void>;
  };
  runs: {
    list(request: RunsRequest): Promise<Page<RunView>>;
    find(runId: string): Promise<OwnedRun | undefined>;
    transcript(runId: string, request: PageRequest): Promise<Page<TranscriptStep>>;
    cancel(run: OwnedRun, reason: string): Promise<void>;
    /** Asks again what the run was asked. Gives the new run's id. */
    retry(runId: string): Promise<Outcome<string>>;
    /** Tells whether the request was open, and the caller's to decide. */
    decide(approvalToken: string, decision: Decision): Promise<boolean>;
    /** These two are about the turn that the call is bound to. */
    record(recording: TurnRecording): Promise<Outcome<{ ok: boolean }>>;
    report(report: TurnReport): Promise<Outcome<{ status: RunStatus }>>;
  };
  agents: {
    list(request: PageRequest): Promise<Page<AgentView>>;
    change(agent: string, change: (before: AgentSettings) => Outcome<AgentSettings>): Promise<Outcome<AgentView>>;
    persona(agent: string): Promise<string | null>;
    setPersona(agent: string, persona: string): Promise<void>;
    setOwner(agent: string, owner: string): Promise<AgentView>;
    /** Below the turn that the call is bound to. */
    beginChild(request: ChildRequest): Promise<Outcome<{ run_id: string }>>;
  };
  hosting: {
    create(
      identity: Omit<Identity, 'pubkey'>,
      settings: AgentSettings,
      persona: string,
      setup: HostingChange & ProviderChoice & { model: string },
    ): Promise<Outcome<string>>;
    get(agent: string): Promise<Outcome<Hosting>>;
    change(agent: string, change: HostingChange): Promise<Refusal | undefined>;
    /** Of a provider, or of the one that a hosted agent uses. */
    models(of: ProviderChoice | { agent: string }): Promise<Outcome<string[]>>;
  };
  memory: {
    /** The caller's own, as it is offered in the turn that the call is bound to. */
    own(): Promise<Outcome<Memory>>;
    of(agent: string, channelId: string | undefined): Memory;
  };
  mail: {
    /** Without `to`, it goes to the caller's primary peer. It is in the recipient's inbox when this returns. */
    send(mail: Omit<MailRequest, 'id' | 'from' | 'to'> & { to?: string; key?: string }): Promise<Outcome<Sent>>;
  };
  tasks: {
    list(request: TasksRequest): Promise<Page<Task>>;
    /** Whoever the caller is. */
    find(id: string): Promise<Task | undefined>;
    complete(task: Task, result: string, artifacts: Attachment[]): Promise<Outcome<Sent>>;
    /** False if it had ended. */
    cancel(task: Task, reason: string): Promise<boolean>;
  };
  inbox: {
    check(request: InboxRequest): Promise<Outcome<InboxView>>;
    read(id: string): Promise<Outcome<InboxItem>>;
    itemToEnd(id: string): Promise<Outcome<{ ask: Ask; isNote: boolean }>>;
    answer(id: string, reply: Draft): Promise<Outcome<Receipt>>;
    resolve(id: string): Promise<Refusal | undefined>;
    detach(instance: string): Promise<void>;
  };
  workflows: {
    /** Gives the channel that its trigger names. */
    check(source: string): Promise<Outcome<{ name: string; channel_id: string | null }>>;
    create(channelId: string, source: string, as: { id?: string; key?: string }): Promise<Outcome<WorkflowView>>;
    list(request: PageRequest & { channelId?: string }): Promise<Page<WorkflowView>>;
    get(id: string): Promise<Outcome<WorkflowView>>;
    update(id: string, source: string | undefined, isEnabled: boolean | undefined): Promise<Outcome<WorkflowView>>;
    remove(id: string): Promise<Refusal | undefined>;
    trigger(id: string, inputs: object, idempotencyKey?: string): Promise<Outcome<Started>>;
    runs(id: string, request: PageRequest): Promise<Outcome<Page<WorkflowRunView>>>;
    decide(approvalToken: string, isApproved: boolean, note?: string): Promise<Outcome<Decided>>;
  };
  triggers: {
    create(channelId: string, terms: Terms, idempotencyKey?: string): Promise<Outcome<TriggerView>>;
    list(request: PageRequest & { channelId?: string }): Promise<Page<TriggerView>>;
    get(
      id: string,
      request: PageRequest,
    ): Promise<Outcome<TriggerView & { firings: FiringView[]; next_cursor: string | null }>>;
    update(id: string, change: TermsChange | undefined, isEnabled: boolean | undefined): Promise<Outcome<TriggerView>>;
    remove(id: string): Promise<Refusal | undefined>;
    fire(id: string, payload: object, idempotencyKey?: string): Promise<Outcome<Started>>;
  };
  scripts: {
    run(request: ScriptRequest): Promise<Outcome<{ run_id: string; status: RunStatus }>>;
    signal(runner: string, signal: { name: string; payload: object; key?: string }): Promise<Refusal | undefined>;
    liftTimeBudget(runner: string): Promise<Refusal | undefined>;
  };
  secrets: {
    store(name: string, value: string, hosts: string[]): Promise<SecretView>;
    list(): Promise<SecretView[]>;
    remove(name: string): Promise<boolean>;
  };
  budgets: {
    usage(days: number, mostRoots: number): Promise<UsageReport>;
    decide(root: string, decision: ChainDecision): Promise<Refusal | undefined>;
  };
  /** Each takes the query of an OAuth authorization request. */
  authorizations: {
    describe(query: string): Promise<Outcome<AuthorizationView>>;
    /** `mint` runs once the request has proved valid. Gives the address that takes the code to the client. */
    grant(
      query: string,
      mint: () => Promise<Outcome<IssuedToken & Pick<Identity, 'scopes'>>>,
    ): Promise<Outcome<{ redirect_to: string }>>;
  };
  credentials: {
    /** The caller's key, if the caller came with a token. */
    callersKey(): KeyPair | undefined;
    findIdentity(reference: string): Promise<(Identity & { disabled: boolean }) | undefined>;
    findToken(tokenId: string): Promise<{ identity: Identity } | undefined>;
    listTokens(request: PageRequest): Promise<Page<TokenView>>;
    /** Undefined if the handle is taken. */
    mint(identity: Identity, key: KeyPair): Promise<IssuedToken | undefined>;
    issueToken(key: KeyPair, scopes: Scope[]): Promise<IssuedToken>;
    /** Revokes one token or, without `tokenId`, the whole identity. Gives the keys that are now disabled. */
    revoke(pubkey: string, tokenId?: string): Promise<Outcome<{ disabled: string[] }>>;
  };
}
