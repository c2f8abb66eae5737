import type { Closing } from '../core/runs.ts';
import { forgetEffects } from './d1/effects.ts';
import { commitClosing } from './d1/runs.ts';
import { queueEffects } from './effects.ts';
import type { Env } from './env.ts';
import { logFault } from './log.ts';
import type { Objects } from './objects.ts';

/** Ends a run in D1 and tells its channel. If telling fails, the effect stays pending for the cron sweep. */
export async function endRun(env: Env, objects: Objects, channelId: string, closing: Closing): Promise<void> {
  const owed = await commitClosing(env, closing);
  if (!owed) return;
  await queueEffects(env, owed);
  try {
    await objects.channel(channelId, (channel) => channel.endAsks(closing.ended));
    await forgetEffects(env, [closing.runId]);
  } catch (error) {
    logFault('posting an ending', error, { run: closing.runId });
  }
}
