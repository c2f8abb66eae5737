import { derivedItemId, type Origin, partyOf, returnTo } from '../../core/mail.ts';
import { endTasks } from '../../platform/d1/tasks.ts';
import { queueEffects } from '../../platform/effects.ts';
import { takeIn } from './intake.ts';
import type { Parts } from './parts.ts';
import type { SentRecord } from './sent-mail.ts';

/** For a task or a question whose time is up. */
export async function giveUpOn(parts: Parts, { mail, to }: SentRecord): Promise<void> {
  const { env, sentMail } = parts;
  if (mail.kind === 'task') {
    await queueEffects(
      env,
      await endTasks(env, { ids: [mail.id] }, { status: 'expired', reason: 'its deadline passed' }),
    );
    return sentMail.disarm(mail.id);
  }
  const origin = mail.origin as Origin;
  const text = `@${to.name} did not answer before the deadline.`;
  const ask = returnTo(
    origin,
    { ...mail, kind: 'unanswered' },
    { from: partyOf(to), itemId: derivedItemId(mail.id), text },
  );
  await takeIn(parts, { ask, verdict: { clearance: origin.clearance }, wakes: 'ifAwaitedElseDropped' });
}
