import type { Change, ChannelFacts, ChannelState, ThreadPlace } from '../../core/admission.ts';
import type { PageRequest } from '../../operations/ports.ts';
import type { Role } from '../../protocol/channel-events.ts';
import { type MemberView, type Page, pageOf } from '../../protocol/views.ts';

// `seq` is the entry that last changed the row. A member who has gone keeps a row, so that projections hear of it.
export const ROSTER_SCHEMA = `
  CREATE TABLE members (pubkey TEXT PRIMARY KEY, role TEXT, joined_at INTEGER NOT NULL, seq INTEGER NOT NULL) WITHOUT ROWID;
  CREATE INDEX members_by_change ON members (seq);`;

const STATE_KEY = 'state';

interface Stored {
  state: ChannelState;
  seq: number;
}

/** A channel's settings and members. */
export class Roster implements ChannelFacts {
  readonly id: string;
  readonly #storage: DurableObjectStorage;
  #stored: Stored | undefined;

  constructor(id: string, storage: DurableObjectStorage) {
    this.id = id;
    this.#storage = storage;
    this.reload();
  }

  /** After a rollback, what is in memory may never have been stored. */
  reload(): void {
    this.#stored = this.#storage.kv.get(STATE_KEY);
  }

  get state(): ChannelState | undefined {
    return this.#stored?.state;
  }

  /** The last entry that changed the settings or the members. */
  get changedAt(): number {
    return this.#stored?.seq ?? 0;
  }

  roleOf(pubkey: string): Role | undefined {
    const [row] = this.#storage.sql.exec<{ role: Role | null }>('SELECT role FROM members WHERE pubkey = ?', pubkey);
    return row?.role ?? undefined;
  }

  ownerCount(): number {
    return this.#storage.sql.exec<{ n: number }>("SELECT count(*) AS n FROM members WHERE role = 'owner'").one().n;
  }

  placeOf(messageId: string): ThreadPlace | undefined {
    const statement = 'SELECT parent, root, depth FROM events WHERE id = ? AND listing IS NOT NULL';
    return this.#storage.sql.exec<Pick<ThreadPlace, keyof ThreadPlace>>(statement, messageId).toArray()[0];
  }

  apply({ state, roles = [] }: Change, seq: number, now: number): void {
    if (!state) return;
    this.#stored = { state, seq };
    this.#storage.kv.put(STATE_KEY, this.#stored);
    for (const [pubkey, role] of roles) {
      this.#storage.sql.exec(
        `INSERT INTO members VALUES (?, ?, ?, ?) ON CONFLICT DO UPDATE SET role = excluded.role, seq = excluded.seq,
          joined_at = iif(role IS NULL, excluded.joined_at, joined_at)`,
        pubkey,
        role,
        now,
        seq,
      );
    }
  }

  rolesChangedAfter(seq: number): [pubkey: string, role: Role | null][] {
    const cursor = this.#storage.sql.exec('SELECT pubkey, role FROM members WHERE seq > ?', seq);
    return [...cursor.raw<[string, Role | null]>()];
  }

  /** Null when every identity may read. */
  readers(): string[] | null {
    if (this.state?.visibility === 'open') return null;
    const cursor = this.#storage.sql.exec<{ pubkey: string }>('SELECT pubkey FROM members WHERE role IS NOT NULL');
    return cursor.toArray().map(({ pubkey }) => pubkey);
  }

  page({ limit, cursor = '' }: PageRequest): Page<MemberView> {
    const rows = this.#storage.sql.exec<MemberView>(
      `SELECT pubkey, NULL AS name, role, joined_at FROM members WHERE role IS NOT NULL AND pubkey > ?
        ORDER BY pubkey LIMIT ?`,
      cursor,
      limit + 1,
    );
    return pageOf(rows.toArray(), limit, (last) => last.pubkey);
  }
}
