import { findOperation } from '../../../operations/catalogue.ts';
import { isOfferedInRuns, type Operation, takesKey } from '../../../operations/operation.ts';
import type { Resolved, SigningPorts } from '../../../operations/ports.ts';
import { runScript } from '../../../operations/scripts.ts';
import type { RunnerCall } from '../../../platform/object-apis.ts';
import type { Call } from '../../../platform/ports/call.ts';
import { checkDraft, submit } from '../../../platform/ports/writes.ts';
import { queueCall, queuedRunners, type Runners } from '../../../platform/runners.ts';
import type { NostrEvent } from '../../../protocol/event.ts';
import { derivedUuid } from '../../../protocol/keys.ts';
import { LIMITS } from '../../../protocol/limits.ts';
import { isRefusal, type Outcome, quoted, refuse } from '../../../protocol/refusal.ts';
import { invokeInRun } from '../catalogue.ts';
import type { Parts } from '../parts.ts';
import { awaiting, type Result } from './effect.ts';
import { findAuthor, signInRun } from './writes.ts';

/** A write that has been begun. With these, its handler does the same again, whatever the first attempt has changed. */
interface Write {
  resolved: Resolved[];
  events: NostrEvent[];
}

/** Mail and the inbox belong to an agent's own turn, and a script's children count against its limits. */
const isOfferedToScripts = (operation: Operation): boolean =>
  isOfferedInRuns(operation) && !operation.agentsOnly && operation.name !== runScript.name;

function findTool(name: string): Outcome<Operation> {
  const operation = findOperation(name);
  if (operation && isOfferedToScripts(operation)) return operation;
  return operation
    ? refuse(
        'forbidden',
        `a script cannot call ${name}`,
        operation.peopleOnly ? 'A person has to do that' : 'To hand out work, use ctx.delegate',
      )
    : refuse(
        'not_found',
        `tool ${quoted(name)} not found`,
        "Use one of the relay's tools, call_webhook or request_approval",
      );
}

/** A call that is done once another runner has taken its part. */
interface Deferred {
  call: RunnerCall;
  output: object;
}

async function awaitReply({ env, journal }: Parts, key: string, { call, output }: Deferred): Promise<Result> {
  const answer = journal.entry(key).signal as { reply?: object } | undefined;
  if (answer) return isRefusal(answer.reply) ? answer.reply : { output };
  await journal.begin(key, () => queueCall(env, call));
  return { waitsUntil: Date.now() + LIMITS.waitSeconds * 1000, text: 'It waits for another run to take its call.' };
}

function journaled(parts: Parts, key: string, call: Call, ports: SigningPorts): Omit<SigningPorts, 'caller'> {
  const earlier = parts.journal.entry(key).prepared as Write | undefined;
  const write: Write = { resolved: [], events: [] };
  return {
    async resolve(names) {
      const resolved = earlier?.resolved[write.resolved.length] ?? (await ports.resolve(names));
      if (!isRefusal(resolved)) write.resolved.push(resolved);
      return resolved;
    },
    async publish(draft) {
      const event = earlier?.events[write.events.length] ?? checkDraft(call, draft) ?? signInRun(parts, draft);
      if (isRefusal(event)) return event;
      write.events.push(event);
      if (write.events.length > (earlier?.events.length ?? 0)) parts.journal.add(key, { prepared: write });
      return submit(call, event);
    },
  };
}

/** Calls the catalogue as the run's author. A call that is repeated has no second effect, given the same event or the same key. */
export async function callTool(parts: Parts, key: string, name: string, given: object): Promise<Result> {
  const { env, journal, run } = parts;
  const { prepared, isBegun } = journal.entry(key);
  if (prepared instanceof Object && 'call' in prepared) return awaitReply(parts, key, prepared as Deferred);
  const operation = findTool(name);
  if (isRefusal(operation)) return operation;
  const identity = await findAuthor(parts);
  if (isRefusal(identity)) return identity;
  const deferred: RunnerCall[] = [];
  const runners: Runners = {
    ...queuedRunners(env),
    call: async (runner, method, ...args) =>
      void deferred.push({ runner, method, args, replyTo: awaiting(parts, key) }),
  };
  const input = takesKey(operation) ? { idempotency_key: derivedUuid('call', run.ask.id, key), ...given } : given;
  if (operation.route.method === 'DELETE' && !operation.signs) journal.add(key, { isBegun: true });
  const acting = { ...parts, runners, caller: { identity }, runsCause: run.ask.cause };
  const output = await invokeInRun(acting, run.script?.grant.relayUrl ?? '', operation, input, (call, ports) =>
    operation.signs ? journaled(parts, key, call, ports) : {},
  );
  if (isRefusal(output)) {
    if (output.retryAfter)
      return { waitsUntil: Date.now() + output.retryAfter * 1000, text: 'It waits for its rate limit.' };
    return isBegun && output.refused === 'not_found' ? { output: { ok: true } } : output;
  }
  const [call] = deferred;
  if (!call) return { output };
  journal.add(key, { prepared: { call, output } satisfies Deferred });
  return awaitReply(parts, key, { call, output });
}
