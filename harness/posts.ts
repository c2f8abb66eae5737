import type { Operation } from '../operations/operation.ts';
import { channelNameKey } from '../protocol/channel-events.ts';
import type { Offer, Request } from '../protocol/harness.ts';
import { isDmId, sha256Hex } from '../protocol/keys.ts';

type Input = Record<string, unknown>;

export const isPost = ({ name }: Operation): boolean => name === 'send_message' || name === 'send_reply';

/** Where a reply to the request goes. A DM reads as one conversation, so there it shows at the top level too. */
export function replyTo({ channel }: Offer, { message }: Request) {
  const broadcast_to_channel = isDmId(channel.id) && message.depth === 0 ? true : undefined;
  return { channel_id: channel.id, parent_event_id: message.event_id, broadcast_to_channel };
}

/** Completes the messages that an agent posts by tool during one turn. */
export class Posts {
  readonly #offer: Offer;
  readonly #counts = new Map<string, number>();

  constructor(offer: Offer) {
    this.#offer = offer;
  }

  /** One for the asking channel goes to the asking thread, unless it names another. One that an earlier attempt posted is stored once. */
  complete(input: Input, request: Request): Input {
    const { channel, lease } = this.#offer;
    const isAskingChannel = [channel.id, channelNameKey(channel.name)].includes(
      channelNameKey(String(input.channel_id)),
    );
    const given = Object.fromEntries(Object.entries(input).filter(([, value]) => value !== null));
    const aimed =
      isAskingChannel && !given.parent_event_id
        ? { ...replyTo(this.#offer, request), ...given, channel_id: channel.id }
        : given;
    const digest = sha256Hex(JSON.stringify(Object.entries(aimed).sort()));
    const count = (this.#counts.get(digest) ?? 0) + 1;
    this.#counts.set(digest, count);
    return { idempotency_key: `${lease.run_id}:${digest}:${count}`, ...aimed };
  }
}
