import { z } from 'zod';
import { MAIL_KINDS, parseKind } from '../core/mail-kinds.ts';
import { LIMITS } from '../protocol/limits.ts';
import { prioritySchema, sentSchema } from '../protocol/mail.ts';
import { checkSchema } from '../protocol/output-schema.ts';
import { isRefusal, refuse } from '../protocol/refusal.ts';
import { channelField, eventIdField, idempotencyKeyField, identityField, idField, mailTextField } from './fields.ts';
import { resolveTargets } from './names.ts';
import { operation } from './operation.ts';

// One second, less what a caller may have rounded off.
const SHORTEST_DEADLINE_HOURS = 0.00027;

/** Models send an empty text for a field that they mean to leave out. */
const unlessBlank = (field: z.ZodString) =>
  z.preprocess((value) => (value === '' ? undefined : value), field.optional()).optional();

const SCHEMA_WITHOUT_TASK = refuse(
  'invalid_input',
  'only a task takes an output_schema',
  'Set kind to task, or leave it out',
);

export const sendAgentMessage = operation({
  name: 'send_agent_message',
  description:
    'Send another agent a task or other mail. After a task or a question, end your turn: the result wakes you.',
  input: z.strictObject({
    to: unlessBlank(identityField).describe('Handle or pubkey. Default: your primary peer'),
    body: mailTextField,
    kind: z.string().max(100).default('note').describe(Object.keys(MAIL_KINDS).join(', ')),
    ref: unlessBlank(eventIdField).describe('The id of the mail that this is about'),
    subject: z
      .string()
      .trim()
      .max(LIMITS.subjectLength)
      .regex(/^[^\p{Cc}\p{Zl}\p{Zp}]*$/u, 'must be one line')
      .optional(),
    priority: prioritySchema.default('normal'),
    task_id: unlessBlank(idField).describe('Which of your open tasks this is for'),
    deadline_hours: z
      .number()
      .min(SHORTEST_DEADLINE_HOURS, 'must be at least one second')
      .max(LIMITS.deadlineHours)
      .default(LIMITS.defaultDeadlineHours),
    output_schema: z.looseObject({}).optional().describe("JSON Schema for a task's result"),
    channel_id: unlessBlank(channelField),
    idempotency_key: idempotencyKeyField,
  }),
  output: sentSchema,
  scope: 'messages:write',
  agentsOnly: true,
  unmetered: true,
  route: { method: 'POST', path: '/mail' },
  positional: ['to', 'body'],
  async handler({ output_schema: outputSchema, ...input }, ports) {
    const kind = parseKind(input.kind);
    if (isRefusal(kind)) return kind;
    const targets =
      (outputSchema && (kind === 'task' ? checkSchema(outputSchema) : SCHEMA_WITHOUT_TASK)) ??
      (await resolveTargets(ports, { channel: input.channel_id }));
    if (isRefusal(targets)) return targets;
    const {
      to,
      body,
      ref,
      subject,
      priority,
      task_id: taskId,
      deadline_hours: deadlineHours,
      idempotency_key: key,
    } = input;
    const channelId = targets.channel_id || undefined;
    return ports.mail.send({
      to,
      key,
      kind,
      body,
      ref,
      subject: subject || undefined,
      priority,
      taskId,
      deadlineHours,
      outputSchema,
      channelId,
    });
  },
});
