import { z } from 'zod';
import type { Draft } from './event.ts';
import { sha256Hex } from './keys.ts';
import { Kind } from './kinds.ts';
import { nonceTag } from './nonce.ts';
import type { MessageView } from './views.ts';

export const MUTED = 'muted';

/** A channel's id, or that and a thread's root. */
export const muteTopic = (channelId: string, threadId?: string | null): string =>
  threadId ? `${channelId}:${threadId}` : channelId;

export const isMuted = (topics: string[], { channel_id, root_event_id, event_id }: MessageView): boolean =>
  topics.includes(channel_id) || topics.includes(muteTopic(channel_id, root_event_id ?? event_id));

export const draftMute = (topic: string, muted: boolean): Draft => ({
  kind: Kind.mute,
  tags: [['d', topic], nonceTag()],
  content: muted ? MUTED : '',
});

export const pushSubscriptionSchema = z.object({
  endpoint: z.url({ protocol: /^https$/ }).max(2048),
  keys: z.object({ p256dh: z.base64url().length(87), auth: z.base64url().length(22) }),
  /** Whom the push service can turn to. */
  contact: z.url({ protocol: /^(https|mailto)$/ }).max(200),
});
export type PushTarget = z.infer<typeof pushSubscriptionSchema>;

/** Without `target`, it ends the subscription. */
export const draftPushSubscription = (endpoint: string, target?: PushTarget): Draft => ({
  kind: Kind.pushSubscription,
  tags: [['d', sha256Hex(endpoint)], nonceTag()],
  content: target ? JSON.stringify(target) : '',
});

/** What a browser's service worker is sent. */
export interface PushPayload {
  title: string;
  body: string;
  /** One takes the place of another with the same tag. */
  tag: string;
  path: string;
}

/** Where the web client shows a message. */
export const messagePath = ({
  channel_id,
  root_event_id,
  seq,
}: Pick<MessageView, 'channel_id' | 'root_event_id' | 'seq'>): string =>
  `/c/${channel_id}${root_event_id ? `/t/${root_event_id}` : ''}?at=${seq}`;
