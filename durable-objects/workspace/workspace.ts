import { isEphemeralKind } from 'nostr-tools/kinds';
import { admitToWorkspace } from '../../core/rulebook.ts';
import type { Env } from '../../platform/env.ts';
import type { ProfileFields, Published, Submission, WorkspaceApi } from '../../platform/object-apis.ts';
import { Objects } from '../../platform/objects.ts';
import { settingsOf } from '../../platform/settings.ts';
import type { StorePage } from '../../protocol/archive.ts';
import { type Draft, nowSeconds, sign } from '../../protocol/event.ts';
import { Kind } from '../../protocol/kinds.ts';
import { type Relayed, WORKSPACE_LOG } from '../../protocol/link.ts';
import { isRefusal, type Outcome, type Refusal } from '../../protocol/refusal.ts';
import {
  draftMembershipNotice,
  draftRevocation,
  type MembershipNotice,
  type Revocation,
} from '../../protocol/relay-events.ts';
import type { Receipt } from '../../protocol/views.ts';
import { annotationsOf, LOG_SCHEMA, receiptOf } from '../log/event-log.ts';
import { Journal } from '../log/journal.ts';
import { parseLinkRequest } from '../log/links.ts';
import { ArchivedObject } from '../shared/archived-object.ts';
import { migrate } from '../shared/schema.ts';
import { DIRECTORY_SCHEMA, Directory } from './directory.ts';
import { followSplit, isSplitAnew, PARTS_KEY } from './index-split.ts';
import { PROFILES_SCHEMA, Profiles } from './profiles.ts';

const MIGRATIONS = [LOG_SCHEMA + DIRECTORY_SCHEMA + PROFILES_SCHEMA];
const OPEN_TO_ALL = { seq: 1, open: true, title: '', deleted: false, members: [] };

/** The log of events that belong to no channel, and the gateways' source of revocations and active channels. */
export class Workspace extends ArchivedObject implements WorkspaceApi {
  #journal: Journal;
  readonly #directory: Directory;
  #profiles: Profiles;

  constructor(ctx: DurableObjectState, env: Env) {
    super(ctx, env);
    migrate(ctx.storage, MIGRATIONS);
    this.#directory = new Directory(ctx.storage.sql);
    [this.#journal, this.#profiles] = this.#openLog();
    if (isSplitAnew(ctx.storage.kv, env)) this.#journal.alarm.ringBy(Date.now());
  }

  publish(submissions: Submission[]): Promise<Published> {
    return this.#journal.commit(() => ({ receipts: submissions.map((each) => this.#takeIn(each)), wakes: [] }));
  }

  awaitIndexed(): Promise<void> {
    return this.#journal.awaitIndexed();
  }

  rebuild(id?: string): Promise<void> {
    return this.#journal.rebuild([], id);
  }

  head(): number {
    return this.#journal.log.head;
  }

  announce(channelId: string, after: number): void {
    this.#journal.links.tellGateways({ type: 'active', channels: [this.#directory.activate(channelId)], after });
  }

  channelsAfter(channelId: string, limit: number): string[] {
    return this.#directory.channelsAfter(channelId, limit);
  }

  recordLink(reader: string, channelId: string): void {
    this.#directory.recordLink(reader, channelId);
  }

  relay(relayed: Relayed): void {
    this.#journal.links.tellGateways({ type: 'relayed', ...relayed });
  }

  async notify(notices: MembershipNotice[]): Promise<void> {
    await this.#journal.commit(() =>
      notices.map((notice) => this.#record(draftMembershipNotice(notice), notice.pubkey)),
    );
  }

  async logRevocation(revocation: Revocation): Promise<{ seq: number; linkedChannels: string[] }> {
    const { pubkey, disabled } = revocation;
    const seq = await this.#journal.commit(() => {
      if (disabled) this.#profiles.setName(pubkey, null);
      return this.#record(draftRevocation(revocation), pubkey);
    });
    return { seq, linkedChannels: this.#directory.channelsLinkedBy(pubkey) };
  }

  profiles(pubkeys: string[]): Map<string, ProfileFields> {
    return new Map(pubkeys.map((pubkey) => [pubkey, this.#profiles.fieldsOf(pubkey)]));
  }

  profileEvent(pubkey: string): ReturnType<Profiles['eventOf']> {
    return this.#profiles.eventOf(pubkey);
  }

  holderOfName(nip05Name: string): string | undefined {
    return this.#profiles.holderOfName(nip05Name);
  }

  /** The import itself fills the index as it is split here. */
  override loadPage(page: StorePage): Refusal | undefined {
    const refusal = super.loadPage({ ...page, entries: page.entries.filter(([key]) => key !== PARTS_KEY) });
    [this.#journal, this.#profiles] = this.#openLog();
    return refusal;
  }

  override fetch(request: Request): Response {
    return this.#journal.acceptLink(parseLinkRequest(request), { type: 'active', channels: this.#directory.active() });
  }

  override async alarm(): Promise<void> {
    await this.#journal.checkpoint(() => followSplit(this.ctx.storage.kv, this.env));
  }

  /** Links carry nothing this way. */
  override webSocketMessage(): void {}

  #openLog(): [Journal, Profiles] {
    const journal = new Journal(this.ctx, new Objects(this.env), {
      name: WORKSPACE_LOG,
      followers: {},
      accessAfter: (seq) => (seq === 0 ? OPEN_TO_ALL : undefined),
    });
    return [journal, new Profiles(this.ctx.storage.sql, journal.log)];
  }

  /** Stores one of the relay's own records, once. */
  #record(draft: Draft, audience: string): number {
    const { log } = this.#journal;
    const { relayKey } = settingsOf(this.env);
    const event = sign(draft, relayKey);
    const repeated = log.findRepeated(event, relayKey.pubkey);
    return repeated && !isRefusal(repeated) ? repeated.pos : log.append(event, { actor: relayKey.pubkey, audience });
  }

  #takeIn({ event, writer: { pubkey: actor }, vouched }: Submission): Outcome<Receipt> {
    const { log, links } = this.#journal;
    const facts = { holdings: log, holderOfName: (name: string) => this.holderOfName(name) };
    const repeated = log.findRepeated(event, actor);
    // A profile that lost to a later one has to hear so, if it said which one it was made from.
    const isOutdated = repeated && !isRefusal(repeated) && repeated.id !== event.id && event.kind === Kind.profile;
    if (repeated && !isOutdated) return isRefusal(repeated) ? repeated : receiptOf(repeated, null, true);
    const change = admitToWorkspace({ event, actor, now: nowSeconds(), vouched }, facts);
    if (isRefusal(change)) return change;
    if (isOutdated) return receiptOf(repeated, null, true);
    if (isEphemeralKind(event.kind)) {
      links.tellGateways({ type: 'passing', events: [event] });
      return receiptOf({ ...event, pos: log.head }, null, false);
    }
    if (change.nip05Name !== undefined) this.#profiles.setName(actor, change.nip05Name);
    return receiptOf({ ...event, pos: log.append(event, annotationsOf(actor, event, change)) }, null, false);
  }
}
