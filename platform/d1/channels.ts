import { and, eq, isNotNull, or, type SQL, sql } from 'drizzle-orm';
import type { ChannelState } from '../../core/admission.ts';
import type { PageRequest } from '../../operations/ports.ts';
import { channelNameKey, type Role } from '../../protocol/channel-events.ts';
import { type Outcome, quoted, refuse, unknownChannel } from '../../protocol/refusal.ts';
import { type Page, pageOf } from '../../protocol/views.ts';
import type { Env } from '../env.ts';
import { type Database, withDatabase } from './database.ts';
import { channels, memberships } from './schema.ts';

/** Joins a channel to the reader's membership of it, if any. `isReadable` then applies. */
export function membershipOf(reader: string): SQL | undefined {
  return and(eq(memberships.channel_id, channels.id), eq(memberships.pubkey, reader));
}

export const isReadable = or(eq(channels.visibility, 'open'), isNotNull(memberships.role));

function selectReadable(db: Database, reader: string, condition: SQL | undefined) {
  return db
    .select({ state: channels.state, role: memberships.role })
    .from(channels)
    .leftJoin(memberships, membershipOf(reader))
    .where(and(isReadable, condition));
}

/** Copies a channel's state as of `seq`. An older copy that arrives late changes nothing. */
export async function projectChannel(
  env: Env,
  state: ChannelState,
  changedRoles: [pubkey: string, role: Role | null][],
  seq: number,
): Promise<void> {
  const row = { name_key: channelNameKey(state.name), visibility: state.visibility, state, seq };
  await withDatabase(env, (db) =>
    db.batch([
      db
        .insert(channels)
        .values({ id: state.id, ...row })
        .onConflictDoUpdate({ target: channels.id, set: row, setWhere: sql`${channels.seq} < ${seq}` }),
      db
        .insert(memberships)
        .select(
          sql`select value ->> 0, ${state.id}, value ->> 1, ${seq} from json_each(${JSON.stringify(changedRoles)}) where true`,
        )
        .onConflictDoUpdate({
          target: [memberships.pubkey, memberships.channel_id],
          set: { role: sql`excluded.role`, seq },
          setWhere: sql`${memberships.seq} < ${seq}`,
        }),
    ]),
  );
}

export async function listChannels(
  env: Env,
  reader: string,
  { limit, cursor, visibility }: PageRequest & { visibility?: ChannelState['visibility'] },
): Promise<Page<{ state: ChannelState; role: Role | null }>> {
  const [afterId, ...afterName] = cursor?.split(':') ?? [];
  const condition = and(
    visibility && eq(channels.visibility, visibility),
    afterId ? sql`(${channels.name_key}, ${channels.id}) > (${afterName.join(':')}, ${afterId})` : undefined,
  );
  const rows = await withDatabase(env, (db) =>
    selectReadable(db, reader, condition)
      .orderBy(channels.name_key, channels.id)
      .limit(limit + 1),
  );
  return pageOf(rows, limit, ({ state }) => `${state.id}:${channelNameKey(state.name)}`);
}

/** Names are not unique, since refusing one would reveal a private channel. A name that fits two is never guessed. */
export async function findChannelId(env: Env, reader: string, name: string): Promise<Outcome<string>> {
  const rows = await withDatabase(env, (db) =>
    selectReadable(db, reader, eq(channels.name_key, channelNameKey(name))).limit(5),
  );
  if (rows.length <= 1) return rows[0]?.state.id ?? unknownChannel(name);
  const choices = rows.map(({ state }) => `${state.id} (${state.visibility})`).join(', ');
  return refuse('ambiguous_name', `several channels are named ${quoted(name)}`, `Use an id: ${choices}`);
}
