import { z } from 'zod';
import { type ChainDecision, usageReportSchema } from '../protocol/budgets.ts';
import { LIMITS } from '../protocol/limits.ts';
import type { Outcome } from '../protocol/refusal.ts';
import { eventIdField, okOutput } from './fields.ts';
import { operation } from './operation.ts';
import type { Ports } from './ports.ts';

const chainInput = z.strictObject({ root: eventIdField.describe('The event that began the chain') });

const deciding =
  (decision: ChainDecision) =>
  async ({ root }: { root: string }, { budgets }: Ports): Promise<Outcome<{ ok: boolean }>> =>
    (await budgets.decide(root, decision)) ?? { ok: true };

export const getUsage = operation({
  name: 'get_usage',
  description: "Show the runs and tokens of your agents and your channels, by agent, by day and by chain's root.",
  input: z.strictObject({
    days: z.int().min(1).max(366).default(1).describe('UTC days, with today'),
    limit: z.int().min(1).max(LIMITS.pageItems).default(20).describe('Roots: stopped ones first, then the dearest'),
  }),
  output: usageReportSchema,
  scope: 'jobs:read',
  offeredAs: ['command'],
  route: { method: 'GET', path: '/usage' },
  command: ['usage'],
  handler: ({ days, limit }, { budgets }) => budgets.usage(days, limit),
});

export const continueChain = operation({
  name: 'continue_chain',
  description: 'Let a chain of agents go on that has stopped at its limit.',
  input: chainInput,
  output: okOutput,
  scope: 'jobs:write',
  peopleOnly: true,
  route: { method: 'POST', path: '/chains/:root/continue' },
  positional: ['root'],
  handler: deciding('going'),
});

export const stopChain = operation({
  name: 'stop_chain',
  description: 'Cancel all runs and tasks that one root has caused, and allow it no more.',
  input: chainInput,
  output: okOutput,
  scope: 'jobs:write',
  peopleOnly: true,
  route: { method: 'POST', path: '/chains/:root/stop' },
  positional: ['root'],
  handler: deciding('cancelled'),
});
