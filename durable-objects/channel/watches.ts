import { type Change, canRead } from '../../core/admission.ts';
import {
  type Condition,
  parseCondition,
  passes,
  type Variables,
  variablesOf,
} from '../../core/workflows/conditions.ts';
import type { Watch } from '../../core/workflows/firings.ts';
import type { EventFields } from '../../core/workflows/scope.ts';
import type { Fired, Submission, WorkflowNews } from '../../platform/object-apis.ts';
import { derivedUuid } from '../../protocol/keys.ts';
import { isMessageKind, Kind } from '../../protocol/kinds.ts';
import { emojiKey, targetOf } from '../../protocol/message-events.ts';
import type { Cause } from '../../protocol/views.ts';
import type { Room } from './room.ts';

// A watch that has been taken away keeps its row, so that an older one which comes late changes nothing.
export const WATCHES_SCHEMA =
  'CREATE TABLE watches (id TEXT PRIMARY KEY, revision INTEGER NOT NULL, watch TEXT) WITHOUT ROWID;';

type Compiled = Watch & { condition?: Condition };

function triggerOf(kind: number): Watch['trigger']['on'] | undefined {
  if (kind === Kind.reaction) return 'reaction_added';
  if (kind === Kind.canvas) return 'canvas_changed';
  if (kind === Kind.diff) return 'diff_posted';
  return isMessageKind(kind) ? 'message_posted' : undefined;
}

function matches({ trigger, condition, by }: Compiled, fields: EventFields, variables: Variables): boolean {
  if (by !== undefined && by !== fields.author) return false;
  if (
    trigger.on === 'reaction_added' &&
    trigger.emoji !== undefined &&
    emojiKey(trigger.emoji) !== emojiKey(fields.emoji)
  )
    return false;
  return !condition || (fields.text.includes(condition.needle) && passes(condition, variables));
}

/** The triggers that listen to a channel. Its events are matched as they are stored. */
export class Watches {
  readonly #sql: SqlStorage;
  readonly #room: Room;
  #byTrigger: Map<string, Compiled[]> | undefined;

  constructor(sql: SqlStorage, room: Room) {
    this.#sql = sql;
    this.#room = room;
  }

  /** It must run inside one of the journal's commits. */
  set({ workflowId, revision, watch, record }: WorkflowNews): void {
    const statement = `INSERT INTO watches VALUES (?, ?, ?)
      ON CONFLICT DO UPDATE SET revision = excluded.revision, watch = excluded.watch WHERE excluded.revision > revision`;
    if (this.#sql.exec(statement, workflowId, revision, watch ? JSON.stringify(watch) : null).rowsWritten === 0) return;
    this.#byTrigger = undefined;
    this.#room.records.writeWorkflow(workflowId, record);
  }

  setWait(id: string, watch?: Watch): void {
    if (watch) this.#sql.exec('INSERT OR IGNORE INTO watches VALUES (?, 0, ?)', id, JSON.stringify(watch));
    else this.#sql.exec('DELETE FROM watches WHERE id = ?', id);
    this.#byTrigger = undefined;
  }

  /** `asked` are those whom the event wakes by itself. */
  firedBy(submission: Submission, { message: place }: Change, cause: Cause, asked: string[] = []): Fired | undefined {
    const { event, writer, automation } = submission;
    const watching = automation ? undefined : this.#compiled().get(triggerOf(event.kind) ?? '');
    if (!watching) return undefined;
    const { id: channelId, roster, timeline } = this.#room;
    const reactedTo = event.kind === Kind.reaction ? timeline.message(targetOf(event) ?? '') : undefined;
    const eventId = reactedTo?.event_id ?? event.id;
    const fields = {
      text: (reactedTo ?? event).content,
      author: writer.pubkey,
      channel_id: channelId,
      timestamp: String(event.created_at),
      emoji: reactedTo ? event.content : '',
      message_id: eventId,
    };
    const variables = variablesOf({ trigger: fields, steps: {} });
    const isAwake = ({ agent }: Watch): boolean => agent !== undefined && [writer.pubkey, ...asked].includes(agent);
    const matched = watching.filter(
      (watch) => matches(watch, fields, variables) && !isAwake(watch) && canRead(roster, watch.author),
    );
    if (matched.length === 0) return undefined;
    for (const { id, awaitedBy } of matched) if (awaitedBy) this.setWait(id);
    const runs = matched.flatMap(({ id: workflowId, awaitedBy }) =>
      awaitedBy ? [] : { id: derivedUuid('firing', workflowId, event.id), workflowId },
    );
    const threadId = place?.root ?? reactedTo?.root_event_id ?? eventId;
    const message = event.kind === Kind.canvas ? undefined : { channelId, eventId, threadId };
    return { runs, waits: matched.flatMap(({ awaitedBy }) => awaitedBy ?? []), fields, cause, message };
  }

  #compiled(): Map<string, Compiled[]> {
    this.#byTrigger ??= Map.groupBy(
      Array.from(
        this.#sql.exec<{ watch: string }>('SELECT watch FROM watches WHERE watch IS NOT NULL'),
        (row): Compiled => {
          const watch: Watch = JSON.parse(row.watch);
          return { ...watch, condition: watch.trigger.filter ? parseCondition(watch.trigger.filter) : undefined };
        },
      ),
      ({ trigger }) => trigger.on,
    );
    return this.#byTrigger;
  }
}
