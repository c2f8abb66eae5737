import { visibleState } from '../../core/admission.ts';
import { projectChannel } from '../../platform/d1/channels.ts';
import type { Env } from '../../platform/env.ts';
import type { AccessUpdate } from '../../platform/object-apis.ts';
import { Objects } from '../../platform/objects.ts';
import { settingsOf } from '../../platform/settings.ts';
import { isRefusal, type Outcome } from '../../protocol/refusal.ts';
import type { ChannelView } from '../../protocol/views.ts';
import { type EventLog, LOG_SCHEMA } from '../log/event-log.ts';
import { Journal } from '../log/journal.ts';
import type { LinkRequest } from '../log/links.ts';
import { migrate } from '../shared/schema.ts';
import { Activity } from './activity.ts';
import { ENDINGS_SCHEMA, Endings } from './endings.ts';
import { ROSTER_SCHEMA, Roster } from './roster.ts';
import { Timeline } from './timeline.ts';
import { WAKES_SCHEMA, Wakes } from './wakes.ts';

const MIGRATIONS = [LOG_SCHEMA + ROSTER_SCHEMA + ENDINGS_SCHEMA + WAKES_SCHEMA];
const IDLE_MS = 10 * 60_000;

/** A channel's parts, wired to its journal. */
export class Room {
  readonly id: string;
  readonly journal: Journal;
  readonly log: EventLog;
  readonly roster: Roster;
  readonly timeline: Timeline;
  readonly endings: Endings;
  readonly wakes: Wakes;
  readonly #activity: Activity;
  readonly #env: Env;

  constructor(id: string, ctx: DurableObjectState, env: Env) {
    const { storage } = ctx;
    migrate(storage, MIGRATIONS);
    const objects = new Objects(env);
    this.id = id;
    this.#env = env;
    this.roster = new Roster(id, storage);
    this.#activity = new Activity(id, storage.kv, objects);
    this.journal = new Journal(ctx, objects, {
      name: id,
      followers: {
        announcement: (cursor) => this.#announce(cursor),
        catalogue: (cursor) => this.#project(cursor),
        wakes: (cursor) => this.wakes.queueAfter(cursor),
      },
      accessAfter: (seq) => this.#accessAfter(seq),
      beforeFanOut: (seq) => this.#enforceAccess(seq),
      afterRollback: () => this.roster.reload(),
    });
    this.log = this.journal.log;
    this.timeline = new Timeline(id, storage.sql, this.log);
    this.endings = new Endings(storage.sql, this.log, this.roster, settingsOf(env).relayKey);
    this.wakes = new Wakes(storage.sql, this.log, this.roster, env.RUNS);
  }

  describe(reader: string): Outcome<ChannelView> {
    const state = visibleState(this.roster, reader);
    if (isRefusal(state)) return state;
    return { ...state, last_message_at: this.timeline.lastMessageAt(), role: this.roster.roleOf(reader) ?? null };
  }

  acceptLink(request: LinkRequest): Response {
    return this.journal.acceptLink(request, { type: 'readers', readers: request.reader ? [] : this.roster.readers() });
  }

  async onAlarm(): Promise<void> {
    const progress = await this.journal.checkpoint(() => this.wakes.queueAgain());
    if (progress === 'quiet') {
      await this.#activity.retire(this.log.head);
      this.journal.links.closeGateways();
    } else {
      this.journal.alarm.ringBy(Date.now() + IDLE_MS);
    }
  }

  async #announce(cursor: number): Promise<number> {
    const { head } = this.log;
    await this.#activity.announce(cursor);
    return head;
  }

  async #project(cursor: number): Promise<number> {
    const { head } = this.log;
    const { state, changedAt } = this.roster;
    if (state && changedAt > cursor)
      await projectChannel(this.#env, state, this.roster.rolesChangedAfter(cursor), changedAt);
    return head;
  }

  #accessAfter(seq: number): AccessUpdate | undefined {
    const { state, changedAt } = this.roster;
    if (changedAt <= seq) return undefined;
    const members = this.roster
      .rolesChangedAfter(seq)
      .map(([pubkey, role]): [string, boolean] => [pubkey, role !== null]);
    return { seq: changedAt, open: state?.visibility === 'open', members };
  }

  #enforceAccess(seq: number): void {
    if (this.roster.changedAt > seq)
      this.journal.links.tellGateways({ type: 'readers', readers: this.roster.readers() });
  }
}
