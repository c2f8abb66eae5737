import type { Ask } from '../core/asks.ts';
import type { Ending } from '../protocol/relay-events.ts';
import { forgetEffects } from './d1/effects.ts';
import { commitEnding } from './d1/runs.ts';
import type { Env } from './env.ts';
import { logFault } from './log.ts';
import type { Objects } from './objects.ts';

/** Ends a run in D1 and tells its channel. If telling fails, the effect stays pending for the cron sweep. */
export async function endRun(
  env: Env,
  objects: Objects,
  ask: Ask,
  ending: Ending,
  result: string | null = null,
): Promise<void> {
  if (!(await commitEnding(env, ask, ending, result))) return;
  try {
    await objects.channel(ask.channelId, (channel) => channel.endAsk(ask, ending));
    await forgetEffects(env, [ask.id]);
  } catch (error) {
    logFault('posting an ending', error, { run: ask.id });
  }
}
