import { type ChannelFacts, canRead, visibleState } from '../../core/admission.ts';
import { channelDetails } from '../../core/channel-state.ts';
import type { Env } from '../../platform/env.ts';
import { Objects } from '../../platform/objects.ts';
import { settingsOf } from '../../platform/settings.ts';
import type { NostrEvent } from '../../protocol/event.ts';
import { isRefusal, type Outcome } from '../../protocol/refusal.ts';
import type { ChannelDetails } from '../../protocol/views.ts';
import { type EventLog, LOG_SCHEMA } from '../log/event-log.ts';
import { Journal } from '../log/journal.ts';
import type { LinkRequest } from '../log/links.ts';
import { migrate } from '../shared/schema.ts';
import { Activity } from './activity.ts';
import { Asks, ENDINGS_SCHEMA } from './asks.ts';
import { LEASES_SCHEMA, Leases } from './leases.ts';
import { accessAfter, eraseFromRuns, notifyMembers, projectToCatalogue } from './projections.ts';
import { Records } from './records.ts';
import { Retention } from './retention.ts';
import { ROSTER_SCHEMA, Roster } from './roster.ts';
import { Timeline } from './timeline.ts';
import { WAKES_SCHEMA, Wakes } from './wakes.ts';
import { WATCHES_SCHEMA, Watches } from './watches.ts';

const MIGRATIONS = [LOG_SCHEMA + ROSTER_SCHEMA + ENDINGS_SCHEMA + LEASES_SCHEMA + WAKES_SCHEMA + WATCHES_SCHEMA];

/** A channel's parts, wired to its journal. */
export class Room {
  readonly id: string;
  readonly journal: Journal;
  readonly log: EventLog;
  readonly roster: Roster;
  readonly records: Records;
  readonly timeline: Timeline;
  readonly asks: Asks;
  readonly leases: Leases;
  readonly wakes: Wakes;
  readonly watches: Watches;
  readonly #retention: Retention;
  readonly #activity: Activity;
  readonly #objects: Objects;

  constructor(id: string, ctx: DurableObjectState, env: Env) {
    const { storage } = ctx;
    migrate(storage, MIGRATIONS);
    const objects = new Objects(env);
    const roster = new Roster(id, storage);
    this.id = id;
    this.roster = roster;
    this.#objects = objects;
    this.#activity = new Activity(id, objects);
    this.journal = new Journal(ctx, objects, {
      name: id,
      followers: {
        announcement: (cursor) => this.#toHead(this.#activity.announce(cursor)),
        catalogue: (cursor) => this.#toHead(projectToCatalogue(env, roster, cursor)),
        notices: (cursor) => this.#toHead(notifyMembers(objects, roster, cursor)),
        runs: (cursor) => this.#toHead(eraseFromRuns(env, roster, this.log, cursor)),
        wakes: (cursor) => this.wakes.queueAfter(cursor),
      },
      accessAfter: (seq) => accessAfter(roster, seq),
      beforeFanOut: (seq) => this.#enforceAccess(seq),
      afterRollback: () => roster.reload(),
    });
    this.log = this.journal.log;
    this.records = new Records(this.log, roster, settingsOf(env).relayKey);
    this.timeline = new Timeline(id, storage.sql, this.log);
    this.asks = new Asks(storage.sql, this);
    this.watches = new Watches(storage.sql, this);
    this.#retention = new Retention(storage.sql, this);
    this.leases = new Leases(storage.sql);
    this.wakes = new Wakes(storage, this.log, roster, env.RUNS);
  }

  get facts(): ChannelFacts {
    const { id, roster, log } = this;
    return {
      id,
      state: roster.state,
      holdings: log,
      roleOf: (pubkey) => roster.roleOf(pubkey),
      members: (role) => roster.members(role),
    };
  }

  /** Whether those who have lost access have lost it in the `Index` and in D1 too. */
  get isAccessSettled(): boolean {
    return this.journal.hasReached(this.roster.narrowedAt, ['index', 'catalogue']);
  }

  describe(reader: string): Outcome<ChannelDetails> {
    const state = visibleState(this.roster, reader);
    if (isRefusal(state)) return state;
    return channelDetails(state, {
      last_message_at: this.timeline.lastMessageAt(),
      role: this.roster.roleOf(reader) ?? null,
    });
  }

  acceptLink(request: LinkRequest): Response {
    return this.journal.acceptLink(request, { type: 'readers', readers: request.reader ? [] : this.roster.readers() });
  }

  /** Announcing an idle channel would write rows, so its passing events reach the gateways through the workspace. */
  async pass(events: NostrEvent[]): Promise<void> {
    const { links } = this.journal;
    links.passToReaders(events);
    if (this.#activity.isActive) return links.tellGateways({ type: 'passing', events });
    const relayed = { log: this.id, readers: this.roster.readers(), events };
    await this.#objects.workspace((workspace) => workspace.relay(relayed));
  }

  async onAlarm(): Promise<void> {
    const { head } = this.log;
    await this.journal.checkpoint(() => this.wakes.queueAgain());
    // An entry that is erased before its followers have it would be lost on them.
    if (this.journal.hasReached(head, ['index', 'runs'])) await this.#retention.enforce();
  }

  /** For a follower's step that covers all that was stored when it began. */
  async #toHead(step: Promise<void>): Promise<number> {
    const { head } = this.log;
    await step;
    return head;
  }

  #enforceAccess(seq: number): void {
    const { roster, journal } = this;
    if (roster.narrowedAt > seq) journal.links.closeReaders((reader) => !canRead(roster, reader));
    if (roster.changedAt > seq) journal.links.tellGateways({ type: 'readers', readers: roster.readers() });
  }
}
