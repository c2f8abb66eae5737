import { z } from 'zod';
import { usageSchema } from './steps.ts';

const text = z.string();

/** A chain is `stopped` at a limit until a person lets it go on. One that a person has `cancelled` starts no more runs. */
const chainStateSchema = z.enum(['going', 'stopped', 'cancelled']);
export type ChainState = z.infer<typeof chainStateSchema>;

export type ChainDecision = Exclude<ChainState, 'stopped'>;

const spentSchema = usageSchema.extend({ runs: z.int() });

export const usageReportSchema = z.object({
  since: z.int(),
  agents: z.array(
    spentSchema.extend({
      agent: text,
      name: text,
      daily_runs: z.int().nullable(),
      daily_tokens: z.int().nullable(),
    }),
  ),
  /** By agent, and by the start of the day on which the runs began. */
  days: z.array(spentSchema.extend({ agent: text, day: z.int() })),
  roots: z.array(
    spentSchema.extend({
      root: text,
      /** The handle of the person at the root, or else of the agent that began the chain. */
      started_by: text,
      state: chainStateSchema,
    }),
  ),
});
export type UsageReport = z.infer<typeof usageReportSchema>;
