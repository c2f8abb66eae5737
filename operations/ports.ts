import type { Draft } from '../protocol/event.ts';
import type { TurnReport } from '../protocol/harness.ts';
import type { Identity, Scope } from '../protocol/identity.ts';
import type { KeyPair } from '../protocol/keys.ts';
import type { ReplyTarget } from '../protocol/message-events.ts';
import type { Outcome } from '../protocol/refusal.ts';
import type {
  ChannelView,
  MemberView,
  MessageView,
  Page,
  Receipt,
  RunStatus,
  RunView,
  TokenView,
} from '../protocol/views.ts';

export interface Names {
  /** A channel's name or id. */
  channel?: string;
  /** Handles, hex keys or npubs. */
  identities?: string[];
  /** A message in that channel, to reply to. */
  parent?: string;
}

export interface Resolved {
  channel_id?: string;
  /** By the spelling that was asked for. Names of nobody are left out. */
  identities: Record<string, Pick<Identity, 'pubkey' | 'name' | 'type'>>;
  reply_to?: ReplyTarget;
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

export interface HistoryRequest extends PageRequest {
  before?: number;
  topLevel: boolean;
  withThreads: boolean;
}

export interface ThreadRequest extends PageRequest {
  eventId: string;
  depthLimit?: number;
}

export interface Thread {
  root: MessageView;
  replies: MessageView[];
  total_replies: number;
  next_cursor: string | null;
}

export interface RunsRequest extends PageRequest {
  agent?: string;
  channelId?: string;
  status?: RunStatus;
}

export interface IssuedToken {
  token_id: string;
  token: string;
}

/** Every read is already limited to what the caller may see. */
export interface Ports extends SigningPorts {
  caller: Identity;
  publishSigned(event: unknown): Promise<Outcome<Receipt>>;
  channels: {
    list(request: PageRequest & { visibility?: ChannelView['visibility'] }): Promise<Page<ChannelView>>;
    get(channelId: string): Promise<Outcome<ChannelView>>;
    members(channelId: string, request: PageRequest): Promise<Outcome<Page<MemberView>>>;
    history(channelId: string, request: HistoryRequest): Promise<Outcome<Page<MessageView>>>;
    thread(channelId: string, request: ThreadRequest): Promise<Outcome<Thread>>;
  };
  runs: {
    list(request: RunsRequest): Promise<Page<RunView>>;
    get(runId: string): Promise<RunView | undefined>;
    /** Ends the turn that the call is bound to. */
    report(report: TurnReport): Promise<Outcome<{ status: RunStatus }>>;
  };
  credentials: {
    /** The caller's key, if the caller came with a token. */
    callersKey(): KeyPair | undefined;
    findIdentity(reference: string): Promise<Identity | undefined>;
    findToken(tokenId: string): Promise<{ identity: Identity } | undefined>;
    listTokens(request: PageRequest): Promise<Page<TokenView>>;
    /** Undefined if the handle is taken. */
    mint(identity: Identity, key: KeyPair): Promise<IssuedToken | undefined>;
    issueToken(key: KeyPair, scopes: Scope[]): Promise<IssuedToken>;
    /** Revokes one token or, without `tokenId`, the whole identity. Gives the keys that are now disabled. */
    revoke(pubkey: string, tokenId?: string): Promise<Outcome<{ disabled: string[] }>>;
  };
}
