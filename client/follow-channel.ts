import type { NostrEvent } from '../protocol/event.ts';
import type { LinkEntry, LinkFrame } from '../protocol/link.ts';
import type { Refusal } from '../protocol/refusal.ts';
import type { Relay } from './relay.ts';
import { stayConnected } from './socket.ts';

export interface Following {
  channelId: string;
  /** Without it, only events from now on. */
  after?: number;
  signal: AbortSignal;
  onEntry(entry: LinkEntry): void;
  /** For events that are not stored, such as typing. */
  onPassing?(event: NostrEvent): void;
  /** After each connection, once all up to `seq` has been given. */
  onLive?(seq: number): void;
}

/** Gives a channel's events in order, once each, across reconnections. */
export function followChannel(
  relay: Relay,
  { channelId, after, signal, onEntry, onPassing, onLive }: Following,
): Promise<Refusal | undefined> {
  let seq = after;
  const path = (): string =>
    `/api/channels/${encodeURIComponent(channelId)}/live${seq === undefined ? '' : `?after=${seq}`}`;
  const onFrame = (frame: LinkFrame): void => {
    if (frame.type === 'live') {
      seq = frame.seq;
      onLive?.(seq);
    }
    if (frame.type === 'passing') for (const event of frame.events) onPassing?.(event);
    for (const entry of frame.type === 'events' ? frame.entries : []) {
      seq = entry.seq;
      if (!signal.aborted) onEntry(entry);
    }
  };
  return stayConnected(relay, { path, onFrame }, signal);
}
