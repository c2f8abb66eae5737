import type { NostrEvent } from './event.ts';

/** The name of the log that holds the events of no channel. */
export const WORKSPACE_LOG = 'workspace';

export interface LinkEntry {
  seq: number;
  event: NostrEvent;
  /** If set, only this key may read the event. */
  audience?: string;
}

/** An entry whose event is still the JSON that was stored. */
export interface LinkLine {
  seq: number;
  json: string;
  audience: string | null;
}

/** What a log sends to those who follow it. A link carries nothing the other way. */
export type LinkFrame =
  | { type: 'events'; entries: LinkEntry[] }
  /** Events that are not stored, such as typing. They have no sequence number, and are never replayed. */
  | { type: 'passing'; events: NostrEvent[] }
  /** The replay is over: the link has sent everything up to `seq`. */
  | { type: 'live'; seq: number }
  | GatewayFrame;

/** Sent to gateways only. */
export type GatewayFrame =
  /** Who may read the events that follow. Null means every identity. */
  | { type: 'readers'; readers: string[] | null }
  /** The `Index` holds the log up to `seq`, or is being rebuilt and is not to be waited for. */
  | { type: 'indexed'; seq: number }
  /** From the workspace: channels to follow. One that has just been announced has events after `after`. */
  | { type: 'active'; channels: Active[]; after?: number }
  /** From the workspace: passing events of an idle channel, to which no gateway has a link. */
  | ({ type: 'relayed' } & Relayed);

/** How long a channel takes it that gateways follow it, once it has announced itself. */
export const ANNOUNCEMENT_MS = 5 * 60_000;

/** Whatever the channel stores after `active_until` is announced anew. */
export type Active = { id: string; active_until: number };

export interface Relayed {
  log: string;
  readers: string[] | null;
  events: NostrEvent[];
}

export const CloseCode = {
  /** The replay was cut at a page's end, or the socket was not being read. Reconnect after the last sequence number received. */
  behind: 4001,
  /** A credential of this identity was revoked, or its access was taken away. */
  revoked: 4003,
  /** The standard code for "service restart". */
  restart: 1012,
} as const;
