import { z } from 'zod';
import { ruleOf } from '../core/mail-kinds.ts';
import { outputField, signalField, titleField, UNHEARD_OUTPUT } from '../core/scripts/requests.ts';
import { checkScope } from '../protocol/identity.ts';
import { LIMITS } from '../protocol/limits.ts';
import { checkSchema } from '../protocol/output-schema.ts';
import { isRefusal, refuse } from '../protocol/refusal.ts';
import { runStatusSchema } from '../protocol/views.ts';
import { channelField, idempotencyKeyField, mailTextField, okOutput } from './fields.ts';
import { sendAgentMessage } from './mail.ts';
import { resolveTargets } from './names.ts';
import { operation } from './operation.ts';
import { checkSignalling, findRunToControl } from './run-access.ts';
import { runInput } from './runs.ts';

const SCRIPT_GUIDE = [
  'Run JavaScript on the relay, as you, for work with many steps, loops or long waits. It outlasts restarts.',
  'source: export default async function (input, ctx) { …; return jsonValue }. No imports, fetch, timers, Date.now or Math.random.',
  'Await each of these. ctx.call(tool, args, {description}) gives the output of a relay tool (not mail or inbox) or of call_webhook {url, method, headers, body} or request_approval {from, message}, and throws on a refusal.',
  `ctx.delegate({agent, brief, output?}) asks an agent (default: you) and gives {text}, or with output, a JSON Schema of type object, that object; ${LIMITS.childRuns} times at most.`,
  'ctx.parallel([() => …]), ctx.parallelSettled, ctx.sleep(ms), ctx.now(), ctx.waitForEvent({signal}, {timeoutMs}) (the payload, or null), ctx.continueAsNew(nextInput) (a person must allow more than 100), ctx.step(label, fn).',
  'Not awaited: ctx.minutes(n), ctx.hours(n), ctx.plan([labels]), ctx.log(…), ctx.progress(text).',
  'An agent that is at work on a request then ends its turn, and is woken with the result. Others read it with get_run.',
].join(' ');

export const runScript = operation({
  name: 'run_script',
  description: SCRIPT_GUIDE,
  input: z.strictObject({
    source: z.string().min(1),
    input: z.looseObject({}).default({}),
    title: titleField.default('script'),
    channel_id: channelField.optional().describe('Where its briefs go. Default: where you were asked'),
    detach: z.boolean().default(false).describe('Do not wait for its result'),
    time_budget_seconds: z
      .number()
      .positive()
      .max(LIMITS.waitSeconds)
      .optional()
      .describe('It then pauses for a person'),
    idempotency_key: idempotencyKeyField,
  }),
  output: z.object({ run_id: z.string(), status: runStatusSchema }),
  scope: 'jobs:write',
  offeredAs: ['tool'],
  route: { method: 'POST', path: '/scripts', status: 202 },
  async handler({ channel_id, detach, time_budget_seconds: budgetSeconds, idempotency_key: key, ...script }, ports) {
    const targets = await resolveTargets(ports, { channel: channel_id });
    if (isRefusal(targets)) return targets;
    return ports.scripts.run({
      ...script,
      channelId: targets.channel_id || undefined,
      isAwaited: !detach,
      budgetSeconds,
      key,
    });
  },
});

export const signalRun = operation({
  name: 'signal_run',
  description: "Send a signal to a script that you asked for. It is kept until the script's waitForEvent takes it.",
  input: runInput.extend({
    signal: signalField,
    payload: z.looseObject({}).default({}),
    idempotency_key: idempotencyKeyField,
  }),
  output: okOutput,
  scope: 'jobs:write',
  route: { method: 'POST', path: '/runs/:run_id/signals', status: 202 },
  command: ['scripts', 'signal'],
  positional: ['run_id', 'signal', 'payload'],
  async handler({ run_id, signal: name, payload, idempotency_key: key }, ports) {
    const found = await findRunToControl(ports, run_id, checkSignalling);
    if (isRefusal(found)) return found;
    return (await ports.scripts.signal(found.runner as string, { name, payload, key })) ?? { ok: true };
  },
});

export const resumeRun = operation({
  name: 'resume_run',
  description: 'Let a script go on that has paused at its time budget. That lifts the budget.',
  input: runInput,
  output: okOutput,
  scope: 'jobs:write',
  peopleOnly: true,
  route: { method: 'POST', path: '/runs/:run_id/resume' },
  command: ['scripts', 'resume'],
  positional: ['run_id'],
  async handler({ run_id }, ports) {
    const found = await findRunToControl(ports, run_id, checkSignalling);
    return isRefusal(found) ? found : ((await ports.scripts.liftTimeBudget(found.runner as string)) ?? { ok: true });
  },
});

const NOT_FOR_SCRIPTS = refuse(
  'invalid_input',
  'tools and output go with a brief, and input with a script',
  'Leave them out',
);

export const delegate = operation({
  name: 'delegate',
  description: `Hand a large, separable piece of work to a child run: a copy of you with a fresh context, which sees only its brief and your memory. Brief and result are posted in a thread. Do small things yourself. To run several at once, put all the calls in one reply. Your turn then ends, and you are woken when all have finished, with their results. At most ${LIMITS.childRuns} children. For another agent, use send_agent_message.`,
  input: z
    .strictObject({
      brief: mailTextField.optional().describe('All that it needs to know, and the form of the result'),
      title: titleField.optional().describe('A few words, by which you will know its result'),
      tools: z.array(z.string()).max(200).optional().describe('The only tools that it may use. Default: yours'),
      output: outputField.optional().describe('A JSON Schema of type object, for a typed result'),
      script: z.string().optional().describe("Instead of a brief: a module, as run_script's source"),
      input: z.looseObject({}).optional().describe('For the script'),
      await: z.boolean().default(true).describe('With false you go on, and get no result'),
      idempotency_key: idempotencyKeyField,
    })
    .refine(({ brief, script }) => !brief !== !script, 'give either brief or script'),
  output: z.object({ run_id: z.string() }),
  scope: 'jobs:write',
  agentsOnly: true,
  offeredAs: ['built-in tool'],
  route: { method: 'POST', path: '/agent/children', status: 202 },
  async handler({ brief, script: source = '', input, await: isAwaited, idempotency_key, ...terms }, ports) {
    const key = idempotency_key ?? crypto.randomUUID();
    const { title = 'script', tools, output } = terms;
    if (brief ? input : (tools ?? output)) return NOT_FOR_SCRIPTS;
    if (output && !isAwaited) return UNHEARD_OUTPUT;
    if (brief)
      return (
        checkScope(ports.caller, 'messages:write') ??
        (output && checkSchema(output)) ??
        ports.agents.beginChild({ ...terms, brief, isAwaited, key })
      );
    const started = await ports.scripts.run({ source, title, input: input ?? {}, isAwaited, key });
    return isRefusal(started) ? started : { run_id: started.run_id };
  },
});

/** What a call that has succeeded means for the turn that made it. After a child there is nothing to do but wait. */
export function waitAfter(tool: string, input: Record<string, unknown>): 'now' | 'later' | undefined {
  if ((tool === delegate.name && input.await !== false) || (tool === runScript.name && !input.detach)) return 'now';
  return tool === sendAgentMessage.name && ruleOf(String(input.kind))?.isAwaited ? 'later' : undefined;
}
