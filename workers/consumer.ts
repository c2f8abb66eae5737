import { type Ask, end } from '../core/asks.ts';
import { findEffects } from '../platform/d1/effects.ts';
import { noteDeadLetter } from '../platform/d1/status.ts';
import { dispatch } from '../platform/dispatch.ts';
import { endRun } from '../platform/end-run.ts';
import { DEAD_LETTER_QUEUE, type Env, type WakeMessage } from '../platform/env.ts';
import { logFault } from '../platform/log.ts';
import { Objects } from '../platform/objects.ts';
import { carryOut } from './effects.ts';

/** A message only names a wake or an effect. One that is no longer pending was handed over already. */
export async function consume(batch: MessageBatch<WakeMessage>, env: Env): Promise<void> {
  const objects = new Objects(env);
  const isDead = batch.queue === DEAD_LETTER_QUEUE;
  const failVisibly = (ask: Ask): Promise<void> =>
    endRun(env, objects, ask.channelId, {
      runId: ask.id,
      attempts: 0,
      ended: [end(ask, ask.id, 'failed', 'the relay could not hand the request over')],
      result: null,
    });
  const handle = async (body: WakeMessage): Promise<unknown> => {
    if ('runners' in body)
      return Promise.all(body.runners.map((name) => objects.runner(name, (runner) => runner.resume())));
    if ('agents' in body)
      return Promise.all(body.agents.map((pubkey) => objects.agent(pubkey, (agent) => agent.resume())));
    if ('effectIds' in body) {
      if (await carryOut(env, objects, await findEffects(env, body.effectIds))) return undefined;
      throw new Error('an effect is still pending');
    }
    const wake = await objects.channel(body.channelId, (channel) => channel.pendingWake(body.seq));
    return wake && dispatch(env, objects, wake, isDead ? failVisibly : undefined);
  };
  for (const message of batch.messages) {
    if (isDead)
      await noteDeadLetter(env, message.id).catch((error: unknown) => logFault('counting a dead letter', error));
    try {
      await handle(message.body);
      message.ack();
    } catch (error) {
      logFault('dispatching', error, { message: JSON.stringify(message.body), attempts: message.attempts });
      message.retry({ delaySeconds: 2 ** message.attempts });
    }
  }
}
