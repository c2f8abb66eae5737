import { z } from 'zod';
import { hex64Schema } from './event.ts';

// What `sprout export` and `sprout import` exchange with the relay.

export const DATABASE = 'database';
/** A request calls this many objects at most, which keeps it far below a Worker's subrequests. */
export const OBJECTS_PER_REQUEST = 50;
/** A page ends with the row that passes its size, and JSON can spell a byte as six. */
export const LARGEST_PAGE_BYTES = 24 * 1024 * 1024;
/** The runtime resets an object that is held for thirty seconds. */
export const LONGEST_HOLD_MS = 20_000;

export type ObjectKind = 'workspace' | 'channel' | 'index' | 'agent' | 'runner';

/** `KIND/NAME`. */
export const objectNameSchema = z.string().regex(/^(workspace|channel|index|agent|runner)\/[\w:-]{1,200}$/);
export const storeNameSchema = z.union([z.literal(DATABASE), objectNameSchema]);

export const kindOfObject = (object: string): ObjectKind => object.slice(0, object.indexOf('/')) as ObjectKind;
export const nameOfObject = (object: string): string => object.slice(object.indexOf('/') + 1);

const identifierSchema = z.string().regex(/^[a-z_][a-z0-9_]{0,63}$/);
const valueSchema = z.union([z.string(), z.number(), z.null()]);

export type Value = z.infer<typeof valueSchema>;

const rowsSchema = z
  .object({ table: identifierSchema, columns: z.array(identifierSchema).min(1), rows: z.array(z.array(valueSchema)) })
  .refine(({ columns, rows }) => rows.every((row) => row.length === columns.length), 'a row does not fit its columns');

export type Rows = z.infer<typeof rowsSchema>;

/** Some of what one store holds. */
export const pageSchema = z.object({
  format: z.int().positive(),
  tables: z.array(rowsSchema),
  entries: z.array(z.tuple([z.string(), z.string()])),
});

export type StorePage = z.infer<typeof pageSchema>;

/** A store's tables by number, and after them its key-value entries. `after` is the last key that was read. */
export const placeSchema = z.object({ part: z.int().nonnegative(), after: z.array(valueSchema).optional() });

export type Place = z.infer<typeof placeSchema>;

export interface PageRead {
  page: StorePage;
  /** Left out at the store's end. */
  next?: Place;
}

export interface ExportBegun {
  id: string;
  /** In hex. */
  relaySecret: string;
  indexes: number;
  objects: string[];
}

/** `now` is by the relay's clock, in milliseconds. */
export interface DatabaseMarked {
  objects: string[];
  now: number;
}

/** An upload that R2 keeps. */
export const fileSchema = z.object({ object: z.uuid(), sha256: hex64Schema });

export type ArchivedFile = z.infer<typeof fileSchema>;

export interface ImportStanding {
  /** How many of its steps are done. */
  steps: number;
  indexes: number;
}

export const importActionSchema = z.enum(['rebuild', 'awaitIndexed', 'wake']);

export type ImportAction = z.infer<typeof importActionSchema>;
