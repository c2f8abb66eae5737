import type { Change, Membership } from '../../core/admission.ts';
import type { ChannelState } from '../../core/channel-state.ts';
import type { PageRequest } from '../../operations/ports.ts';
import type { Role } from '../../protocol/channel-events.ts';
import { type MemberView, type Page, pageOf } from '../../protocol/views.ts';

// `seq` is the entry that last changed the row, and `moved_seq` the one by which the member came or went.
// A member who has gone keeps a row, so that projections hear of it.
export const ROSTER_SCHEMA = `
  CREATE TABLE members (
    pubkey TEXT PRIMARY KEY, role TEXT, seq INTEGER NOT NULL,
    moved_seq INTEGER NOT NULL, moved_at INTEGER NOT NULL, moved_by TEXT NOT NULL) WITHOUT ROWID;
  CREATE INDEX members_by_change ON members (seq);`;

const STATE_KEY = 'state';

interface Stored {
  state: ChannelState;
  seq: number;
  narrowedAt: number;
}

export type MemberChange = { pubkey: string; role: Role | null; moved_seq: number; moved_by: string };

/** A channel's settings and members. */
export class Roster implements Membership {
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

  /** The last entry that took someone's access away. */
  get narrowedAt(): number {
    return this.#stored?.narrowedAt ?? 0;
  }

  roleOf(pubkey: string): Role | undefined {
    const [row] = this.#storage.sql.exec<{ role: Role | null }>('SELECT role FROM members WHERE pubkey = ?', pubkey);
    return row?.role ?? undefined;
  }

  members(role?: Role): [pubkey: string, role: Role][] {
    const statement = 'SELECT pubkey, role FROM members WHERE role = coalesce(?, role)';
    return [...this.#storage.sql.exec(statement, role ?? null).raw<[string, Role]>()];
  }

  apply({ state, roles = [] }: Change, seq: number, actor: string, now: number): void {
    if (!state) return;
    const narrows =
      state.visibility === 'private' && (this.state?.visibility === 'open' || roles.some(([, role]) => !role));
    this.#stored = { state, seq, narrowedAt: narrows ? seq : this.narrowedAt };
    this.#storage.kv.put(STATE_KEY, this.#stored);
    for (const [pubkey, role] of roles) {
      if (role && this.roleOf(pubkey)) {
        this.#storage.sql.exec('UPDATE members SET role = ?, seq = ? WHERE pubkey = ?', role, seq, pubkey);
      } else {
        this.#storage.sql.exec('REPLACE INTO members VALUES (?, ?, ?, ?, ?, ?)', pubkey, role, seq, seq, now, actor);
      }
    }
  }

  changesAfter(seq: number): MemberChange[] {
    const statement = 'SELECT pubkey, role, moved_seq, moved_by FROM members WHERE seq > ?';
    return this.#storage.sql.exec<MemberChange>(statement, seq).toArray();
  }

  /** Null when every identity may read. */
  readers(): string[] | null {
    return this.state?.visibility === 'open' ? null : this.members().map(([pubkey]) => pubkey);
  }

  page({ limit, cursor = '' }: PageRequest): Page<MemberView> {
    const rows = this.#storage.sql.exec<MemberView>(
      `SELECT pubkey, NULL AS name, NULL AS display_name, role, moved_at AS joined_at FROM members
        WHERE role IS NOT NULL AND pubkey > ? ORDER BY pubkey LIMIT ?`,
      cursor,
      limit + 1,
    );
    return pageOf(rows.toArray(), limit, (last) => last.pubkey);
  }
}
