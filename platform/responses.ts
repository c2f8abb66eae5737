import type { Ended } from '../core/asks.ts';
import { isTask, type Mail, newsOfChild, type Origin, responseTo } from '../core/mail.ts';
import { countReply } from './d1/tasks.ts';
import type { Env } from './env.ts';
import type { Objects } from './objects.ts';
import { closeTasks } from './task-endings.ts';

async function returnToParent(objects: Objects, origin: Origin, ended: Ended): Promise<void> {
  const delivery = { ask: newsOfChild(origin, ended), verdict: { clearance: origin.clearance } };
  await objects.agent(origin.agent.pubkey, (agent) => agent.deliver([{ ...delivery, wakes: 'ifAwaitedElseDropped' }]));
}

/** Takes an ending back to the run that asked, or to the sender of the mail. */
export async function returnEnding(env: Env, objects: Objects, ended: Ended): Promise<void> {
  const { ask, ending } = ended;
  const { awaitedBy } = ask;
  if (awaitedBy && 'runner' in awaitedBy)
    return objects.runner(awaitedBy.runner, (runner) => runner.answered(awaitedBy.stepId, ending));
  if (awaitedBy) return awaitedBy.returnsTo && returnToParent(objects, awaitedBy.returnsTo, ended);
  const { id, taskId, origin } = ask.mail as Mail & { origin: Origin };
  if (isTask(ask)) {
    // A run that was cancelled was stopped by someone else than its agent.
    const by = ending.outcome === 'cancelled' ? undefined : ask.agent.pubkey;
    await closeTasks(env, objects, { ids: [id] }, { status: 'cancelled', reason: ending.text, by });
    return;
  }
  const isAnswered = ending.outcome === 'answered';
  const isWithinLimit = isAnswered && (!taskId || (await countReply(env, taskId, ask.id)) === 'counted');
  const wakes = isWithinLimit ? undefined : isAnswered ? 'ifAwaited' : 'ifAwaitedElseDropped';
  await objects.agent(origin.agent.pubkey, (agent) =>
    agent.deliver([{ ask: responseTo(ended), verdict: { clearance: origin.clearance }, wakes }]),
  );
}
