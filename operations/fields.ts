import { z } from 'zod';
import { LIMITS } from '../protocol/limits.ts';

export const channelField = z
  .string()
  .trim()
  .min(1)
  .max(2 * LIMITS.channelNameLength)
  .describe('Channel id or name');

export const identityField = z.string().trim().min(1).max(100);

export const eventIdField = z
  .string()
  .trim()
  .toLowerCase()
  .regex(/^[0-9a-f]{64}$/, 'expected an event id of 64 hex digits');

export const idempotencyKeyField = z
  .string()
  .min(1)
  .max(LIMITS.idempotencyKeyLength)
  .optional()
  .describe('Makes a retry harmless');

export const sequenceCursor = z.string().regex(/^\d{1,15}$/, "expected the last page's next_cursor");

export function pageFields(defaultLimit: number, cursor: z.ZodString = z.string().max(1000)) {
  return {
    limit: z.int().min(1).max(LIMITS.pageItems).default(defaultLimit),
    cursor: cursor.optional().describe("The last page's next_cursor"),
  };
}

export const nextCursorField = z.string().nullable();
