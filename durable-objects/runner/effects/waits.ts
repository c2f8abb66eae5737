import type { Wait } from '../../../core/scripts/requests.ts';
import { utc } from '../../../core/statuses.ts';
import { checkTrigger } from '../../../core/workflows/checks.ts';
import type { EventTrigger } from '../../../core/workflows/definition.ts';
import type { Watch } from '../../../core/workflows/firings.ts';
import { findChannel } from '../../../platform/workflows/definitions.ts';
import { checkScope } from '../../../protocol/identity.ts';
import { isRefusal, type Outcome, refuse } from '../../../protocol/refusal.ts';
import type { Parts } from '../parts.ts';
import { takeSignal } from '../signals.ts';
import { findNamed } from './chat.ts';
import { awaiting, type Result, type Waiting } from './effect.ts';
import { findAuthor } from './writes.ts';

export interface Watching {
  awaits: 'event';
  channelId: string;
  watch: Watch;
  until: number;
}

/** Undefined once the time has passed. */
export async function sleep({ journal }: Parts, key: string, ms: number): Promise<Waiting | undefined> {
  const until = (await journal.prepare(key, () => Date.now() + Math.ceil(ms))) as number;
  return until > Date.now() ? { waitsUntil: until, text: `It sleeps until ${utc(until)}.` } : undefined;
}

async function awaitSignal(parts: Parts, key: string, { signal: name = '', timeoutMs, label }: Wait): Promise<Result> {
  const { journal, storage } = parts;
  const waiting = await sleep(parts, key, timeoutMs);
  const payload =
    journal.entry(key).signal ??
    storage.transactionSync(() => {
      const signal = takeSignal(storage.kv, name);
      if (signal) journal.add(key, { signal });
      return signal;
    });
  if (payload || !waiting) return { output: payload ?? null };
  return { ...waiting, text: label ?? `It waits for the signal ${JSON.stringify(name)}.` };
}

async function watchingOf(parts: Parts, key: string, wait: Wait): Promise<Outcome<Watching>> {
  const { run } = parts;
  const { eventType: on, resource = run.channelId, author: reference, filter, emoji, timeoutMs } = wait;
  const trigger = { on, filter, emoji } as EventTrigger;
  const [mistake] = checkTrigger(trigger);
  if (mistake) return refuse('invalid_input', `filter: ${mistake.message}`, mistake.hint);
  const identity = await findAuthor(parts);
  if (isRefusal(identity)) return identity;
  const channelId = checkScope(identity, 'messages:read') ?? (await findChannel(parts, identity.pubkey, resource));
  if (isRefusal(channelId)) return channelId;
  const by = reference === undefined ? undefined : await findNamed(parts, reference);
  if (isRefusal(by)) return by;
  const watch = {
    id: `${run.ask.id}.${key}`,
    author: identity.pubkey,
    trigger,
    by: by?.pubkey,
    awaitedBy: awaiting(parts, key),
  };
  return { awaits: 'event', channelId, watch, until: Date.now() + timeoutMs };
}

export const withdrawWatch = ({ objects }: Parts, { channelId, watch }: Watching): Promise<void> =>
  objects.channel(channelId, (channel) => channel.setWait(watch.id));

async function awaitEvent(parts: Parts, key: string, wait: Wait): Promise<Result> {
  const { journal, objects } = parts;
  const watching = await journal.prepare(key, () => watchingOf(parts, key, wait));
  if (isRefusal(watching)) return watching;
  const { channelId, watch, until } = watching;
  const { signal } = journal.entry(key);
  if (signal) return { output: signal };
  if (until <= Date.now()) {
    await withdrawWatch(parts, watching);
    return { output: null };
  }
  await journal.begin(key, () => objects.channel(channelId, (channel) => channel.setWait(watch.id, watch)));
  return { waitsUntil: until, text: wait.label ?? `It waits for ${wait.eventType}.` };
}

export const waitForEvent = (parts: Parts, key: string, wait: Wait): Promise<Result> =>
  (wait.signal ? awaitSignal : awaitEvent)(parts, key, wait);
