import { z } from 'zod';

/** Counts only, since an admin cannot read every channel. */
export const relayStatusSchema = z.object({
  queued_runs: z.int(),
  oldest_queued_at: z.int().nullable(),
  queued_wakes: z.int(),
  pending_effects: z.int(),
  /** Of the next two. */
  days: z.int(),
  failed_runs: z.int(),
  dead_letters: z.int(),
  database_bytes: z.int(),
  index_bytes: z.int(),
  fullest_index_bytes: z.int(),
  files: z.int(),
  file_bytes: z.int(),
});

export type RelayStatus = z.infer<typeof relayStatusSchema>;
