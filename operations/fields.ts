import { z } from 'zod';
import { exceedsBytes, LIMITS } from '../protocol/limits.ts';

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

export const sha256Field = z
  .string()
  .trim()
  .toLowerCase()
  .regex(/^[0-9a-f]{64}$/, "expected a file's sha256, of 64 hex digits");

export const idempotencyKeyField = z
  .string()
  .min(1)
  .max(LIMITS.idempotencyKeyLength)
  .optional()
  .describe('Makes a retry harmless');

export const sequenceCursor = z.string().regex(/^\d{1,15}$/, "expected the last page's next_cursor, or a seq");

export function pageFields(defaultLimit: number, cursor: z.ZodString = z.string().max(1000)) {
  return {
    limit: z.int().min(1).max(LIMITS.pageItems).default(defaultLimit),
    cursor: cursor.optional().describe("The last page's next_cursor"),
  };
}

export const nextCursorField = z.string().nullable();

export const channelInput = z.strictObject({ channel_id: channelField });
export const messageInput = z.strictObject({ event_id: eventIdField });
export const okOutput = z.object({ ok: z.boolean() });

export const contentField = z.string().regex(/\S/, 'must not be empty').describe('Markdown. @handle mentions someone');

export const pairCursor = z.string().regex(/^\d{1,16}:\d{1,16}$/, "expected the last page's next_cursor");

/** Of a task, a run, a workflow or a trigger. */
export const idField = z.string().trim().toLowerCase().min(1).max(100);

export const mailTextField = z
  .string()
  .regex(/\S/, 'must not be empty')
  .refine(
    (text) => !exceedsBytes(text, LIMITS.mailBytes),
    `is too large: the limit is ${LIMITS.mailBytes} bytes, so put long output in a file`,
  );
