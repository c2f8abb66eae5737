import { z } from 'zod';
import { fileSchema, pageSchema, storeNameSchema } from '../../protocol/archive.ts';
import { keysSchema } from '../host/state.ts';

export const ARCHIVE_FORMAT = 1;

/** All that a later format has to keep, so that this version can say why it refuses it. */
export const formatSchema = z.object({ format: z.int().positive() });

export const headerSchema = z.object({
  id: z.uuid(),
  taken_at: z.int(),
  indexes: z.int().positive(),
  keys: keysSchema,
});

export type Header = z.output<typeof headerSchema>;

export const recordSchema = z.discriminatedUnion('type', [
  z.object({ type: z.literal('page'), store: storeNameSchema, page: pageSchema }),
  fileSchema.extend({ type: z.literal('file') }),
  z.object({ type: z.literal('end') }),
]);

type Stored = z.output<typeof recordSchema>;

export type ArchiveRecord =
  Extract<Stored, { type: 'page' }> | (Extract<Stored, { type: 'file' }> & { bytes: Uint8Array<ArrayBuffer> });

/** age encrypts in chunks of this size. An archive fills its last one, so that its length tells a cut from other damage. */
export const CHUNK_BYTES = 64 * 1024;
export const LENGTH_BYTES = 4;
