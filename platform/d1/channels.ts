import { and, eq, isNotNull, ne, or, type SQL, sql } from 'drizzle-orm';
import type { ChannelState } from '../../core/channel-state.ts';
import type { PageRequest } from '../../operations/ports.ts';
import { channelNameKey, type Role } from '../../protocol/channel-events.ts';
import { asUuid } from '../../protocol/keys.ts';
import { isRefusal, type Outcome, quoted, refuse, unknownChannel } from '../../protocol/refusal.ts';
import { type Page, pageOf } from '../../protocol/views.ts';
import type { Env } from '../env.ts';
import { amongList, type Database, withDatabase } from './database.ts';
import { channelsIfFew } from './readable-pages.ts';
import { channels, identities, memberships } from './schema.ts';

/** Joins a channel to the reader's membership of it, if any. `isReadable` then applies. */
function membershipOf(reader: string | SQL): SQL | undefined {
  return and(eq(memberships.channel_id, channels.id), eq(memberships.pubkey, reader));
}

const isReadable = or(eq(channels.visibility, 'open'), isNotNull(memberships.role));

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
  const row = {
    name_key: channelNameKey(state.name),
    channel_type: state.channel_type,
    visibility: state.visibility,
    state,
    seq,
  };
  await withDatabase(env, (db) =>
    db.batch([
      db
        .insert(channels)
        .values({ id: state.id, ...row })
        .onConflictDoUpdate({ target: channels.id, set: row, setWhere: sql`${channels.seq} <= ${seq}` }),
      db
        .insert(memberships)
        .select(
          sql`select value ->> 0, ${state.id}, value ->> 1, ${seq} from json_each(${JSON.stringify(changedRoles)}) where true`,
        )
        .onConflictDoUpdate({
          target: [memberships.pubkey, memberships.channel_id],
          set: { role: sql`excluded.role`, seq },
          setWhere: sql`${memberships.seq} <= ${seq}`,
        }),
    ]),
  );
}

export interface Listed {
  state: ChannelState;
  role: Role | null;
}

function afterCursor(cursor: string | undefined): SQL | undefined {
  const [id, ...name] = cursor?.split(':') ?? [];
  return id ? sql`(${channels.name_key}, ${channels.id}) > (${name.join(':')}, ${id})` : undefined;
}

const cursorOf = ({ state }: { state: ChannelState }): string => `${state.id}:${channelNameKey(state.name)}`;

export async function listChannels(
  env: Env,
  reader: string,
  { limit, cursor, visibility }: PageRequest & { visibility?: ChannelState['visibility'] },
): Promise<Page<Listed>> {
  const few = await channelsIfFew(env, reader);
  const condition = and(
    few && amongList(channels.id, few),
    visibility && eq(channels.visibility, visibility),
    afterCursor(cursor),
  );
  const rows = await withDatabase(env, (db) =>
    selectReadable(db, reader, condition)
      .orderBy(channels.name_key, channels.id)
      .limit(limit + 1),
  );
  return pageOf(rows, limit, cursorOf);
}

export function listDms(env: Env, reader: string): Promise<Listed[]> {
  return withDatabase(env, (db) =>
    db
      .select({ state: channels.state, role: memberships.role })
      .from(memberships)
      .innerJoin(channels, membershipOf(reader))
      .where(eq(channels.channel_type, 'dm')),
  );
}

function isNamed(references: string[]): SQL | undefined {
  const byName = and(amongList(channels.name_key, references.map(channelNameKey)), ne(channels.channel_type, 'dm'));
  return or(
    amongList(
      channels.id,
      references.flatMap((reference) => asUuid(reference) ?? []),
    ),
    byName,
  );
}

/** The readable channels that each name or id fits. What fits none is left out. */
export async function findChannelIds(env: Env, reader: string, references: string[]): Promise<Map<string, string[]>> {
  if (references.length === 0) return new Map();
  const rows = await withDatabase(env, (db) => selectReadable(db, reader, isNamed(references)));
  const found = references.map((reference): [string, string[]] => [
    reference,
    rows
      .filter(({ state }) => state.id === asUuid(reference) || channelNameKey(state.name) === channelNameKey(reference))
      .map(({ state }) => state.id),
  ]);
  return new Map(found.filter(([, ids]) => ids.length > 0));
}

/** Names are not unique, since refusing one would reveal a private channel. A name that fits two is never guessed. */
export function theOnly<Row extends { state: ChannelState }>(rows: Row[], name: string): Outcome<Row> | undefined {
  if (rows.length <= 1) return rows[0];
  const choices = rows.map(({ state }) => `${state.id} (${state.visibility})`).join(', ');
  return refuse('ambiguous_name', `several channels are named ${quoted(name)}`, `Use an id: ${choices}`);
}

export async function findChannelId(env: Env, reader: string, name: string): Promise<Outcome<string>> {
  const row = theOnly(await withDatabase(env, (db) => selectReadable(db, reader, isNamed([name])).limit(5)), name);
  return isRefusal(row) ? row : (row?.state.id ?? unknownChannel(name));
}

/** Channels that have owners, none of whom is in the workspace any more. `named` narrows them to a name or an id. */
export async function listOrphaned(
  env: Env,
  { limit, cursor }: PageRequest,
  named?: string,
): Promise<Page<{ state: ChannelState; owners: string[] }>> {
  const rows = await withDatabase(env, (db) =>
    db
      .select({ state: channels.state, owners: sql`json_group_array(${memberships.pubkey})`.mapWith(JSON.parse) })
      .from(channels)
      .innerJoin(memberships, and(eq(memberships.channel_id, channels.id), sql`${memberships.role} = 'owner'`))
      .leftJoin(identities, and(eq(identities.pubkey, memberships.pubkey), sql`${identities.disabled_at} is null`))
      .where(and(named === undefined ? undefined : isNamed([named]), afterCursor(cursor)))
      .groupBy(channels.name_key, channels.id)
      .having(sql`count(${identities.pubkey}) = 0`)
      .orderBy(channels.name_key, channels.id)
      .limit(limit + 1),
  );
  return pageOf(rows, limit, cursorOf);
}
