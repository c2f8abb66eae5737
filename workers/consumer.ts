import { type Ask, end } from '../core/asks.ts';
import { dispatch } from '../platform/dispatch.ts';
import { endRun } from '../platform/end-run.ts';
import { DEAD_LETTER_QUEUE, type Env, type WakeMessage } from '../platform/env.ts';
import { logFault } from '../platform/log.ts';
import { Objects } from '../platform/objects.ts';

/** A message only names a wake. One that is no longer pending was handed over already. */
export async function consume(batch: MessageBatch<WakeMessage>, env: Env): Promise<void> {
  const objects = new Objects(env);
  const failVisibly = (ask: Ask): Promise<void> =>
    endRun(env, objects, ask.channelId, {
      runId: ask.id,
      attempts: 0,
      ended: [end(ask, ask.id, 'failed', 'the relay could not hand the request over')],
      result: null,
    });
  for (const message of batch.messages) {
    const { channelId, seq } = message.body;
    try {
      const wake = await objects.channel(channelId, (channel) => channel.pendingWake(seq));
      if (wake) await dispatch(env, objects, wake, batch.queue === DEAD_LETTER_QUEUE ? failVisibly : undefined);
      message.ack();
    } catch (error) {
      logFault('dispatching', error, { channel: channelId, seq, attempts: message.attempts });
      message.retry({ delaySeconds: 2 ** message.attempts });
    }
  }
}
