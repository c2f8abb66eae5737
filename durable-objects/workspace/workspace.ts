import { DurableObject } from 'cloudflare:workers';
import { checkForWorkspace } from '../../core/rulebook.ts';
import type { Env } from '../../platform/env.ts';
import type { Published, Submission, WorkspaceApi } from '../../platform/object-apis.ts';
import { Objects } from '../../platform/objects.ts';
import { settingsOf } from '../../platform/settings.ts';
import { nowSeconds, sign } from '../../protocol/event.ts';
import { WORKSPACE_LOG } from '../../protocol/link.ts';
import { isRefusal, type Outcome } from '../../protocol/refusal.ts';
import { draftRevocation, type Revocation } from '../../protocol/relay-events.ts';
import type { Receipt } from '../../protocol/views.ts';
import { LOG_SCHEMA, receiptOf } from '../log/event-log.ts';
import { Journal } from '../log/journal.ts';
import { parseLinkRequest } from '../log/links.ts';
import { migrate } from '../shared/schema.ts';
import { DIRECTORY_SCHEMA, Directory } from './directory.ts';

const MIGRATIONS = [LOG_SCHEMA + DIRECTORY_SCHEMA];

/** The log of events that belong to no channel, and the gateways' source of revocations and active channels. */
export class Workspace extends DurableObject<Env> implements WorkspaceApi {
  readonly #journal: Journal;
  readonly #directory: Directory;

  constructor(ctx: DurableObjectState, env: Env) {
    super(ctx, env);
    migrate(ctx.storage, MIGRATIONS);
    this.#directory = new Directory(ctx.storage.sql);
    this.#journal = new Journal(ctx, new Objects(env), {
      name: WORKSPACE_LOG,
      followers: {},
      accessAfter: (seq) => (seq === 0 ? { seq: 1, open: true, members: [] } : undefined),
    });
  }

  publish(submissions: Submission[]): Promise<Published> {
    return this.#journal.commit(() => ({ receipts: submissions.map((each) => this.#takeIn(each)), wakes: [] }));
  }

  awaitIndexed(): Promise<void> {
    return this.#journal.awaitIndexed();
  }

  announce(channelId: string, after: number): void {
    this.#directory.activate(channelId, after);
    this.#journal.links.tellGateways({ type: 'active', channels: [[channelId, after]] });
  }

  retire(channelId: string, head: number): void {
    if (this.#directory.deactivate(channelId, head))
      this.#journal.links.tellGateways({ type: 'idle', channel: channelId });
  }

  recordLink(reader: string, channelId: string): void {
    this.#directory.recordLink(reader, channelId);
  }

  async logRevocation(revocation: Revocation): Promise<{ seq: number; linkedChannels: string[] }> {
    const { log } = this.#journal;
    const { actor, pubkey } = revocation;
    const event = sign(draftRevocation(revocation), settingsOf(this.env).relayKey);
    const seq = await this.#journal.commit(() => {
      const repeated = log.findRepeated(event, actor);
      return repeated && !isRefusal(repeated) ? repeated.pos : log.append(event, { actor, audience: pubkey });
    });
    return { seq, linkedChannels: this.#directory.channelsLinkedBy(pubkey) };
  }

  override fetch(request: Request): Response {
    return this.#journal.acceptLink(parseLinkRequest(request), { type: 'active', channels: this.#directory.active() });
  }

  override async alarm(): Promise<void> {
    await this.#journal.checkpoint();
  }

  /** Links carry nothing this way. */
  override webSocketMessage(): void {}

  #takeIn({ event, writer }: Submission): Outcome<Receipt> {
    const { log } = this.#journal;
    const actor = writer.pubkey;
    const repeated = checkForWorkspace({ event, actor, now: nowSeconds() }) ?? log.findRepeated(event, actor);
    if (repeated) return isRefusal(repeated) ? repeated : receiptOf(repeated, null, true);
    return receiptOf({ ...event, pos: log.append(event, { actor }) }, null, false);
  }
}
