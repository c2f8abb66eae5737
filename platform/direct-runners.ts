import type { Effect } from './d1/effects.ts';
import { drainOrQueue } from './effects.ts';
import type { Env } from './env.ts';
import type { RunnerApi, RunnerCall } from './object-apis.ts';
import type { Objects } from './objects.ts';
import type { ReplyTo, Runners } from './runners.ts';
import { announceWorkflow } from './workflows/changes.ts';

export function callRunner<Method extends keyof RunnerApi>(
  objects: Objects,
  { runner, method, args }: RunnerCall<Method>,
): Promise<ReplyTo<Method>> {
  return objects.runner(runner, (stub) => (stub[method] as (...given: unknown[]) => Promise<ReplyTo<Method>>)(...args));
}

export function directRunners(env: Env, objects: Objects): Runners {
  return {
    call: (runner, method, ...args) => callRunner(objects, { runner, method, args }),
    announce: (pending) =>
      drainOrQueue(env, pending, (effect) =>
        announceWorkflow(env, objects, effect as Extract<Effect, { type: 'workflow' }>),
      ),
  };
}
