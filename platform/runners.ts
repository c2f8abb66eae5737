import { sha256Hex } from '../protocol/keys.ts';
import { addEffect, type PendingEffect } from './d1/effects.ts';
import { queueEffects } from './effects.ts';
import type { Env } from './env.ts';
import type { RunnerApi, RunnerCall } from './object-apis.ts';

export type ReplyTo<Method extends keyof RunnerApi> = Awaited<ReturnType<RunnerApi[Method]>>;

/** The way to the runners. The Worker calls them, but a `Runner` may not call another, and goes through the Queue. */
export interface Runners {
  /** Gives no reply if the call has only been queued. */
  call<Method extends keyof RunnerApi>(
    runner: string,
    method: Method,
    ...args: Parameters<RunnerApi[Method]>
  ): Promise<ReplyTo<Method> | undefined>;
  /** Carries out the effects of a change to a workflow. */
  announce(pending: PendingEffect[]): Promise<void>;
}

/** The name of the `Runner` that keeps a schedule's time. */
export const clockOf = (workflowId: string): string => `clock:${workflowId}`;

export const launchEffectId = (runner: string): string => `launch:${runner}`;

export const pendingCall = (call: RunnerCall): PendingEffect => ({
  id: call.method === 'launch' ? launchEffectId(call.runner) : `runner:${sha256Hex(JSON.stringify(call))}`,
  effect: { type: 'runner', call },
});

export async function queueCall(env: Env, call: RunnerCall): Promise<undefined> {
  const pending = pendingCall(call);
  await addEffect(env, pending);
  await queueEffects(env, [pending]);
}

export function queuedRunners(env: Env): Runners {
  return {
    call: (runner, method, ...args) => queueCall(env, { runner, method, args }),
    announce: (pending) => queueEffects(env, pending),
  };
}
