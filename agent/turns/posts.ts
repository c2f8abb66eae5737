import { type Operation, takesKey } from '../../operations/operation.ts';
import { channelNameKey } from '../../protocol/channel-events.ts';
import { isInConversation, type Offer, type Request } from '../../protocol/harness.ts';
import { sha256Hex } from '../../protocol/keys.ts';
import type { Receipt } from '../../protocol/views.ts';

export type Fields = Record<string, unknown>;

const isPost = ({ name }: Operation): boolean => name === 'send_message' || name === 'send_reply';

/** Where a reply to the request goes. A DM reads as one conversation, so there it shows at the top level too. */
export function replyTo({ channel, conversation }: Offer, { replyTo: { eventId, isTopLevel } }: Request) {
  const broadcast_to_channel = conversation === channel.id && isTopLevel ? true : undefined;
  return { channel_id: channel.id, parent_event_id: eventId, broadcast_to_channel };
}

const withoutNulls = (input: Fields): Fields =>
  Object.fromEntries(Object.entries(input).filter(([, value]) => value !== null));

/** Completes what an agent sends or makes by tool during one turn. */
export class Posts {
  readonly #offer: Offer;
  readonly #counts = new Map<string, number>();

  constructor(offer: Offer) {
    this.#offer = offer;
  }

  complete(operation: Operation, input: Fields, request: Request): Fields {
    if (isPost(operation)) return this.#keyed(this.#aimed(input, request));
    return takesKey(operation) ? this.#keyed(input) : input;
  }

  /** The id of the message that a call has posted, if that is in the turn's own conversation. */
  idIfHere(operation: Operation, output: Fields): string | undefined {
    if (!isPost(operation)) return undefined;
    const { channel_id, event_id, root_event_id } = output as Receipt;
    return isInConversation(this.#offer.conversation, channel_id ?? '', root_event_id ?? event_id)
      ? event_id
      : undefined;
  }

  /** One for the asking channel goes to the asking thread, unless it names another. */
  #aimed(input: Fields, request: Request): Fields {
    const { channel } = this.#offer;
    const isAskingChannel = [channel.id, channelNameKey(channel.name)].includes(
      channelNameKey(String(input.channel_id)),
    );
    const given = withoutNulls(input);
    return isAskingChannel && !given.parent_event_id
      ? { ...replyTo(this.#offer, request), ...given, channel_id: channel.id }
      : given;
  }

  /** What an earlier attempt at this turn has sent is stored once. */
  #keyed(input: Fields): Fields {
    const { lease, turns } = this.#offer;
    const given = withoutNulls(input);
    const digest = sha256Hex(JSON.stringify(Object.entries(given).sort()));
    const count = (this.#counts.get(digest) ?? 0) + 1;
    this.#counts.set(digest, count);
    return { idempotency_key: `${lease.run_id}:${turns}:${digest}:${count}`, ...given };
  }
}
