import { z } from 'zod';
import { LIMITS } from '../../protocol/limits.ts';
import { cronOfWeekly, ONCE, secondsIn } from './schedule.ts';

const scalar = z.string('expected text');
const text = scalar.pipe(z.string().regex(/\S/, 'must not be empty'));
const condition = text.pipe(z.string().max(LIMITS.conditionLength));

const duration = (least: number) =>
  scalar
    .refine((given) => !Number.isNaN(secondsIn(given)), {
      error: 'expected a duration such as 90s, 5m, 2h or 3d',
      abort: true,
    })
    .refine(
      (given) => secondsIn(given) >= least && secondsIn(given) <= LIMITS.waitSeconds,
      `must be from ${least} seconds to ${LIMITS.waitSeconds / 86_400} days`,
    );

const onEvents = { channel_id: text.optional(), filter: condition.optional() };

export const TRIGGERS = [
  z.strictObject({ on: z.literal('message_posted'), ...onEvents }),
  z.strictObject({ on: z.literal('diff_posted'), ...onEvents }),
  z.strictObject({ on: z.literal('reaction_added'), ...onEvents, emoji: text.optional() }),
  z.strictObject({ on: z.literal('canvas_changed'), ...onEvents }),
  z.strictObject({
    on: z.literal('run_completed'),
    ...onEvents,
    run_agent: text.optional(),
    run_status: z.enum(['succeeded', 'failed', 'cancelled']).optional(),
    run_title: text.optional(),
  }),
  z.strictObject({
    on: z.literal('schedule'),
    cron: text.optional(),
    interval: duration(60).optional(),
    weekly: scalar.refine(cronOfWeekly, 'expected days and a time, such as mon-fri 09:30').optional(),
    at: scalar.regex(ONCE, 'expected a date and a time, such as 2030-01-31T09:30').optional(),
    timezone: text.optional(),
  }),
  z.strictObject({ on: z.literal('webhook'), channel_id: text.optional() }),
  z.strictObject({ on: z.literal('manual') }),
] as const;

const step = <const Action extends string, Fields extends z.ZodRawShape>(action: Action, fields: Fields) =>
  z.strictObject({
    id: scalar.pipe(z.string().regex(/^\w{1,64}$/, 'use up to 64 letters, digits and underscores')),
    name: text.optional(),
    if: condition.optional(),
    timeout_secs: z.int().min(1).max(LIMITS.waitSeconds).optional(),
    action: z.literal(action),
    ...fields,
  });

const inChannel = { channel_id: text.optional(), channel: text.optional() };

export const STEPS = [
  step('send_message', { text, ...inChannel, in_thread: z.boolean().optional() }),
  step('send_dm', { to: text, text }),
  step('add_reaction', { emoji: text }),
  step('set_channel_topic', { topic: scalar, ...inChannel }),
  step('call_webhook', {
    url: text,
    method: z
      .string()
      .toUpperCase()
      .pipe(z.enum(['GET', 'POST', 'PUT', 'PATCH', 'DELETE']))
      .default('POST'),
    headers: z.record(z.string().regex(/^[\w-]+$/, "expected a header's name"), scalar).optional(),
    body: z
      .union([z.string(), z.record(z.string(), z.json()), z.array(z.json())], 'expected text, a mapping or a list')
      .optional(),
  }),
  step('delay', { duration: duration(0) }),
  step('request_approval', { from: text, message: text, timeout: duration(1).optional(), ...inChannel }),
  step('ask_agent', { agent: text, prompt: text, ...inChannel, in_thread: z.boolean().optional() }),
  step('signal_run', { run_id: text, signal: text }),
] as const;

export const definitionSchema = z.strictObject({
  name: text.pipe(z.string().trim().max(LIMITS.channelNameLength)),
  description: scalar.pipe(z.string().max(LIMITS.descriptionLength)).optional(),
  enabled: z.union([z.boolean(), z.stringbool()], 'expected true or false').default(true),
  trigger: z.discriminatedUnion('on', TRIGGERS),
  steps: z.array(z.discriminatedUnion('action', STEPS)).min(1).max(LIMITS.workflowSteps),
});

export type Definition = z.output<typeof definitionSchema>;
export type Trigger = Definition['trigger'];
export type TriggerOn<On extends Trigger['on']> = Extract<Trigger, { on: On }>;
/** One that a channel matches. */
export type EventTrigger = TriggerOn<'message_posted' | 'diff_posted' | 'reaction_added' | 'canvas_changed'>;
export type Step = Definition['steps'][number];
export type StepOf<Action extends Step['action']> = Extract<Step, { action: Action }>;

export const isAboutMessage = ({ on }: Trigger): boolean => /_(posted|added)$/.test(on);

export const isEventTrigger = (trigger: Trigger): trigger is EventTrigger =>
  isAboutMessage(trigger) || trigger.on === 'canvas_changed';

/** What later steps can name under `steps.ID.output`. */
export const OUTPUTS: Record<Step['action'], string[]> = {
  send_message: ['sent', 'event_id'],
  send_dm: ['sent', 'event_id', 'channel_id'],
  add_reaction: ['added'],
  set_channel_topic: ['updated'],
  call_webhook: ['status', 'body'],
  delay: ['slept_secs'],
  request_approval: ['approved', 'by', 'note'],
  ask_agent: ['text', 'event_id'],
  signal_run: ['sent'],
};

/** A mistake in a definition. `path` leads to its place in the document. */
export interface Mistake {
  path: PropertyKey[];
  message: string;
  hint: string;
}
