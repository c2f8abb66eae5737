import type { ProfileFields } from '../../platform/object-apis.ts';
import { Address } from '../../protocol/addresses.ts';
import { Kind } from '../../protocol/kinds.ts';
import type { ProfileContent } from '../../protocol/profiles.ts';
import type { EventLog } from '../log/event-log.ts';

export const PROFILES_SCHEMA =
  'CREATE TABLE nip05_names (name TEXT PRIMARY KEY, pubkey TEXT NOT NULL UNIQUE) WITHOUT ROWID;';

/** People's latest profiles, and who holds which NIP-05 name. */
export class Profiles {
  readonly #sql: SqlStorage;
  readonly #log: EventLog;

  constructor(sql: SqlStorage, log: EventLog) {
    this.#sql = sql;
    this.#log = log;
  }

  holderOfName(name: string): string | undefined {
    return this.#sql.exec<{ pubkey: string }>('SELECT pubkey FROM nip05_names WHERE name = ?', name).toArray()[0]
      ?.pubkey;
  }

  setName(pubkey: string, name: string | null): void {
    this.#sql.exec('DELETE FROM nip05_names WHERE pubkey = ?', pubkey);
    if (name !== null) this.#sql.exec('INSERT INTO nip05_names VALUES (?, ?)', name, pubkey);
  }

  eventOf(pubkey: string): { id: string; created_at: number; content: string } | undefined {
    const row = this.#log.byAddress(Address.coordinate(Kind.profile, pubkey));
    return row && { id: row.id, created_at: row.created_at, content: JSON.parse(row.json).content };
  }

  fieldsOf(pubkey: string): ProfileFields {
    const profile = JSON.parse(this.eventOf(pubkey)?.content ?? '{}') as ProfileContent;
    // An address at another host is its owner's claim, and nothing that this relay vouches for.
    const isOurs =
      profile.nip05 && this.#sql.exec('SELECT 1 FROM nip05_names WHERE pubkey = ?', pubkey).toArray().length > 0;
    return {
      display_name: (profile.display_name ?? profile.name) || null,
      avatar_url: profile.picture || null,
      about: profile.about || null,
      nip05_handle: isOurs ? (profile.nip05 ?? null) : null,
    };
  }
}
