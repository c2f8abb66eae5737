import { findOperation } from '../../../operations/catalogue.ts';
import { invoke, isOfferedInRuns, type Operation } from '../../../operations/operation.ts';
import type { Ports, Resolved, SigningPorts } from '../../../operations/ports.ts';
import { runScript } from '../../../operations/scripts.ts';
import { deliverInline } from '../../../platform/deliver.ts';
import type { Call } from '../../../platform/ports/call.ts';
import { commonPorts } from '../../../platform/ports/ports.ts';
import { checkDraft, submit } from '../../../platform/ports/writes.ts';
import { checkCallRate } from '../../../platform/rate-limit.ts';
import { queuedRunners } from '../../../platform/runners.ts';
import type { NostrEvent } from '../../../protocol/event.ts';
import type { Identity } from '../../../protocol/identity.ts';
import { derivedUuid } from '../../../protocol/keys.ts';
import { isRefusal, type Outcome, quoted, refuse } from '../../../protocol/refusal.ts';
import type { Parts } from '../parts.ts';
import type { Result } from './effect.ts';
import { findAuthor, signInRun } from './writes.ts';

/** A write that has been begun. With these, its handler does the same again, whatever the first attempt has changed. */
interface Write {
  resolved: Resolved[];
  events: NostrEvent[];
}

/** Mail and the inbox belong to an agent's own turn, and a script's children count against its limits. */
export const isOfferedToScripts = (operation: Operation): boolean =>
  isOfferedInRuns(operation) && !operation.agentsOnly && operation.name !== runScript.name;

function findTool(name: string): Outcome<Operation> {
  const operation = findOperation(name);
  if (operation && isOfferedToScripts(operation)) return operation;
  return operation
    ? refuse('forbidden', `a script cannot call ${name}`, 'To hand out work, use ctx.delegate')
    : refuse(
        'not_found',
        `tool ${quoted(name)} not found`,
        "Use one of the relay's tools, call_webhook or request_approval",
      );
}

function callAs({ env, objects, run }: Parts, identity: Identity, later: Promise<unknown>[]): Call {
  const origin = run.script?.grant.relayUrl ?? '';
  return {
    env,
    objects,
    runners: queuedRunners(env),
    caller: { identity },
    runsCause: run.ask.cause,
    origin,
    host: URL.parse(origin)?.hostname ?? '',
    dispatch: (wakes) => deliverInline(env, objects, wakes),
    waitUntil: (work) => later.push(work),
  };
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

/** Calls the catalogue as the run's author. Each of its tools is harmless to repeat, given the same event or the same key. */
export async function callTool(parts: Parts, key: string, name: string, given: object): Promise<Result> {
  const { env, journal, run } = parts;
  const operation = findTool(name);
  if (isRefusal(operation)) return operation;
  const author = await findAuthor(parts);
  if (isRefusal(author)) return author;
  const later: Promise<unknown>[] = [];
  const call = callAs(parts, author, later);
  const ports = commonPorts(call);
  const hasKey = 'idempotency_key' in operation.input.shape;
  const input = hasKey ? { idempotency_key: derivedUuid('call', run.ask.id, key), ...given } : given;
  const mayBeGone = operation.route.method === 'DELETE' && !operation.signs;
  const isRepeated = journal.entry(key).isBegun;
  const limited = checkCallRate(env, author.pubkey, operation);
  if (mayBeGone && !limited) journal.add(key, { isBegun: true });
  const signing = operation.signs && journaled(parts, key, call, ports);
  const output = limited ?? (await invoke(operation, input, { ...ports, ...signing } as Ports));
  await Promise.all(later);
  if (!isRefusal(output)) return { output };
  if (output.retryAfter)
    return { waitsUntil: Date.now() + output.retryAfter * 1000, text: 'It waits for its rate limit.' };
  return isRepeated && output.refused === 'not_found' ? { output: { ok: true } } : output;
}
