import { z } from 'zod';
import { LIMITS } from '../../protocol/limits.ts';
import { refuse } from '../../protocol/refusal.ts';

// What a script can ask of the relay, by the member of `ctx` that asks it.

const milliseconds = z
  .number()
  .min(0)
  .max(LIMITS.waitSeconds * 1000, `must be at most ${LIMITS.waitSeconds / 86_400} days`);
const name = z.string().trim().min(1).max(100);

export const titleField = z.string().trim().min(1).max(LIMITS.subjectLength);
export const signalField = name;

export const outputField = z.looseObject({ type: z.literal('object', 'must be "object" at the top') });

export const UNHEARD_OUTPUT = refuse(
  'invalid_input',
  'a child that is not awaited gives no output',
  'Leave out one of the two',
);

const ofChild = {
  title: titleField.optional(),
  await: z.boolean().default(true),
  timeoutMs: milliseconds.optional(),
  output: outputField.optional(),
};

export const agentChildSchema = z.strictObject({
  ...ofChild,
  agent: name.optional(),
  brief: z.string().regex(/\S/, 'must not be empty'),
  channel: z.string().optional(),
  tools: z.array(name).max(200).optional(),
});
export type AgentChild = z.output<typeof agentChildSchema>;

export const scriptChildSchema = z.strictObject({ ...ofChild, script: z.string(), input: z.unknown().default({}) });
export type ScriptChild = z.output<typeof scriptChildSchema>;

const EVENT_TYPES = ['message_posted', 'reaction_added', 'diff_posted', 'canvas_changed'] as const;

export const waitSchema = z
  .strictObject({
    signal: signalField.optional(),
    eventType: z.enum(EVENT_TYPES).optional(),
    /** A channel. */
    resource: z.string().optional(),
    author: name.optional(),
    filter: z.string().max(LIMITS.conditionLength).optional(),
    emoji: z.string().max(LIMITS.emojiLength).optional(),
    timeoutMs: milliseconds.default(LIMITS.waitSeconds * 1000),
    label: titleField.optional(),
  })
  .refine(
    ({ signal, eventType, resource, author, filter, emoji }) =>
      signal ? !(eventType ?? resource ?? author ?? filter ?? emoji) : eventType,
    'match either a signal or an eventType',
  );
export type Wait = z.output<typeof waitSchema>;

export const sleepSchema = z.object({ ms: milliseconds });

export const callSchema = z.object({ tool: z.string(), input: z.looseObject({}) });

/** As it leaves the sandbox. Whoever carries it out checks its `args`, and a mistake there is thrown in the script. */
export const requestSchema = z.object({
  type: z.enum(['call', 'delegate', 'sleep', 'now', 'waitForEvent']),
  args: z.looseObject({}),
});
export type EffectRequest = z.infer<typeof requestSchema>;

/** Nothing in the script needs to wait for these, so they are carried out even once it has returned. */
export const standsAlone = ({ type, args }: EffectRequest): boolean =>
  (type === 'call' && args.tool !== 'request_approval') || (type === 'delegate' && args.await === false);
