import { canRead } from '../../core/admission.ts';
import type { Ask, Ended, Notice } from '../../core/asks.ts';
import { refuseBeforeCreation } from '../../core/rulebook.ts';
import { replyTarget } from '../../core/rules/message.ts';
import { conversationOfAsk } from '../../core/runs.ts';
import type { Watch } from '../../core/workflows/firings.ts';
import type { HistoryRequest, MessageFacts, PageRequest, Thread, ThreadRequest } from '../../operations/ports.ts';
import type {
  Briefing,
  ChannelApi,
  Published,
  Settled,
  ShownStatus,
  StoredEvents,
  Submission,
  Wake,
  WorkflowNews,
} from '../../platform/object-apis.ts';
import { refusalResponse } from '../../platform/refusal-response.ts';
import type { StorePage } from '../../protocol/archive.ts';
import type { NostrEvent } from '../../protocol/event.ts';
import type { Filter } from '../../protocol/filter.ts';
import type { Lease } from '../../protocol/harness.ts';
import { Kind } from '../../protocol/kinds.ts';
import type { ReplyTarget } from '../../protocol/message-events.ts';
import {
  isRefusal,
  type Outcome,
  type Refusal,
  refuse,
  unknownChannel,
  unknownMessage,
} from '../../protocol/refusal.ts';
import type { CanvasView, ChannelDetails, MemberView, MessageView, Page } from '../../protocol/views.ts';
import { parseLinkRequest } from '../log/links.ts';
import { ArchivedObject } from '../shared/archived-object.ts';
import { countEvents, type EventStore, queryEvents } from '../shared/filter-query.ts';
import { hasSchema } from '../shared/schema.ts';
import { takeIn } from './intake.ts';
import { Room } from './room.ts';

const MAY_TAKE_ACCESS = new Set<number>([Kind.removeMember, Kind.leaveChannel, Kind.changeChannel, Kind.deleteChannel]);
const NOT_YET_EVERYWHERE = refuse(
  'unavailable',
  'the channel has made this change, but search and lists may not show it yet',
  'Call again, or wait a minute for the relay to finish',
);

/** One channel: its log, its order, its members and its rules. */
export class Channel extends ArchivedObject implements ChannelApi {
  readonly #id = this.ctx.id.name as string;
  readonly #store: EventStore = { sql: this.ctx.storage.sql, locate: (pos) => [this.#id, pos] };
  // Anyone can name a channel that does not exist, and doing so must store nothing.
  #room = hasSchema(this.ctx.storage) ? new Room(this.#id, this.ctx, this.env) : undefined;

  async publish(submissions: Submission[]): Promise<Published> {
    if (!this.#room) {
      const refusals = submissions.map((each) => refuseBeforeCreation(each, each.writer.pubkey));
      if (refusals.every(isRefusal)) return { receipts: refusals, wakes: [] };
    }
    const room = this.#open();
    const { receipts, wakes, passing } = await room.journal.commit(() => takeIn(room, submissions));
    if (passing.length > 0) await room.pass(passing);
    for (const [position, { event }] of room.isAccessSettled ? [] : submissions.entries()) {
      if (MAY_TAKE_ACCESS.has(event.kind) && !isRefusal(receipts[position])) receipts[position] = NOT_YET_EVERYWHERE;
    }
    return { receipts, wakes };
  }

  async awaitFollowers(): Promise<void> {
    await this.#room?.journal.awaitFollowers();
  }

  async awaitIndexed(): Promise<void> {
    await this.#room?.journal.awaitIndexed();
  }

  async rebuild(id?: string): Promise<void> {
    await this.#room?.journal.rebuild(['catalogue'], id);
  }

  query(filters: Filter[], reader: string): Outcome<StoredEvents> {
    return this.#readAs(reader, () => queryEvents(this.#store, this.#own(filters), reader));
  }

  count(filters: Filter[], reader: string): Outcome<number> {
    return this.#readAs(reader, () => countEvents(this.#store, this.#own(filters), reader));
  }

  describe(reader: string): Outcome<ChannelDetails> {
    return this.#readAs(reader, (room) => room.describe(reader));
  }

  head(reader: string): Outcome<number> {
    return this.#readAs(reader, ({ log }) => log.head);
  }

  canvas(reader: string): Outcome<CanvasView> {
    return this.#readAs(reader, ({ timeline }) => timeline.canvas());
  }

  pins(reader: string): Outcome<MessageView[]> {
    return this.#readAs(reader, ({ timeline }) => timeline.pins());
  }

  messageFacts(reader: string, eventId: string, emoji?: string): Outcome<MessageFacts> {
    return this.#readAs(reader, ({ timeline }) => timeline.factsOf(eventId, reader, emoji));
  }

  members(reader: string, request: PageRequest): Outcome<Page<MemberView>> {
    return this.#readAs(reader, ({ roster }) => roster.page(request));
  }

  history(reader: string, request: HistoryRequest): Outcome<Page<MessageView>> {
    return this.#readAs(reader, ({ timeline }) => timeline.history(request));
  }

  thread(reader: string, request: ThreadRequest): Outcome<Thread> {
    return this.#readAs(reader, ({ timeline }) => timeline.thread(request));
  }

  replyTarget(reader: string, parent: string): Outcome<ReplyTarget> {
    return this.#readAs(reader, ({ log }) => {
      const place = log.placeOf(parent);
      return place ? replyTarget(parent, place) : unknownMessage(parent);
    });
  }

  pendingWake(seq: number): Wake | undefined {
    return this.#room?.wakes.find(seq);
  }

  handedOver(seq: number, people: string[]): void {
    this.#room?.wakes.remove(seq, people);
  }

  openLease(lease: Lease, asks: Ask[]): Settled & { briefing: Outcome<Briefing> } {
    const room = this.#open();
    const last = asks.at(-1) as Ask;
    room.leases.open(lease, last.agent.pubkey, conversationOfAsk(last));
    return { ...room.asks.settled(asks), briefing: this.#readAs(last.agent.pubkey, () => room.asks.brief(asks)) };
  }

  closeLease(runId: string, asks: Ask[]): Settled {
    const room = this.#open();
    room.leases.close(runId);
    return room.asks.settled(asks);
  }

  messages(reader: string, eventIds: string[]): MessageView[] {
    const found = this.#readAs(reader, ({ timeline }) => eventIds.flatMap((id) => timeline.message(id) ?? []));
    return isRefusal(found) ? [] : found;
  }

  meetingPlace(agents: string[], eventId?: string): { replyTo?: ReplyTarget } | undefined {
    const room = this.#room;
    const { archived_at, deleted } = room?.roster.state ?? {};
    if (!room || archived_at !== null || deleted || !agents.every((agent) => canRead(room.roster, agent)))
      return undefined;
    const place = eventId && room.log.placeOf(eventId);
    return place ? { replyTo: replyTarget(eventId, place) } : {};
  }

  endAsks(ended: Ended[]): Promise<Settled> {
    const { journal, asks } = this.#open();
    return journal.commit(() => {
      for (const each of ended) asks.end(each);
      return asks.settled(ended.map(({ ask }) => ask));
    });
  }

  showStatuses(shown: ShownStatus[]): Promise<void> {
    const { journal, asks } = this.#open();
    return journal.commit(() => {
      for (const each of shown) asks.show(each);
    });
  }

  postNotice(notice: Notice): Promise<void> {
    const { journal, asks } = this.#open();
    return journal.commit(() => asks.post(notice));
  }

  async stream(agent: string, events: NostrEvent[]): Promise<void> {
    await this.#readAs(agent, (room) => room.pass(events));
  }

  setWorkflow(news: WorkflowNews): Promise<void> {
    const { journal, watches } = this.#open();
    return journal.commit(() => watches.set(news));
  }

  setWait(id: string, watch?: Watch): Promise<void> {
    const { journal, watches } = this.#open();
    return journal.commit(() => watches.setWait(id, watch));
  }

  closeLinksOf(reader: string): void {
    this.#room?.journal.links.closeReaders((each) => each === reader);
  }

  override loadPage(page: StorePage): Refusal | undefined {
    this.#open();
    const refusal = super.loadPage(page);
    this.#room = new Room(this.#id, this.ctx, this.env);
    return refusal;
  }

  override fetch(request: Request): Response {
    const link = parseLinkRequest(request);
    const accept = (room: Room): Response => room.acceptLink(link);
    const response = link.reader ? this.#readAs(link.reader, accept) : accept(this.#open());
    return isRefusal(response) ? refusalResponse(response) : response;
  }

  override async alarm(): Promise<void> {
    await this.#room?.onAlarm();
  }

  /** Links carry nothing this way. */
  override webSocketMessage(): void {}

  #own(filters: Filter[]): Filter[] {
    return filters.filter(({ channels }) => channels?.has(this.#id));
  }

  #open(): Room {
    this.#room ??= new Room(this.#id, this.ctx, this.env);
    return this.#room;
  }

  #readAs<Result>(reader: string, read: (room: Room) => Outcome<Result>): Outcome<Result> {
    return this.#room && canRead(this.#room.roster, reader) ? read(this.#room) : unknownChannel(this.#id);
  }
}
