import { end } from '../../core/asks.ts';
import { rowBegunBy } from '../../core/causes.ts';
import { chainNotice } from '../../core/chains.ts';
import { REASONS } from '../../core/gate.ts';
import { causeOf, firstAsk, type Item, type Run } from '../../core/runs.ts';
import { chargeTurn } from '../../platform/d1/budgets.ts';
import type { ChainDecision } from '../../protocol/budgets.ts';
import { conclude, finish } from './endings.ts';
import type { Parts } from './parts.ts';

/** Charges a run's next turn to its root. At the chain's limit the run waits for a person. */
export async function charge(parts: Parts, run: Run): Promise<void> {
  const { env, inbox, mailbag } = parts;
  const ask = firstAsk(run);
  const charged = await chargeTurn(env, ask, run.turns + 1);
  if (charged === 'charged') return inbox.save({ ...run, isCharged: true });
  if (typeof charged === 'string') {
    const outcome = charged === 'chainCancelled' ? 'cancelled' : 'refused';
    if (run.turns > 0) await conclude(parts, run, { result: outcome, reason: REASONS[charged] });
    else finish(parts, run, [end(ask, null, outcome, REASONS[charged])]);
    return;
  }
  inbox.save({ ...run, stop: charged.number });
  if (charged.ask.id === ask.id) mailbag.add(ask.channelId, { notice: chainNotice(ask, charged.number) });
}

const released = ({ ask, ...item }: Item): Item => ({ ...item, ask: { ...ask, cause: rowBegunBy(ask.cause) } });

export async function followDecision(parts: Parts, root: string, decision: ChainDecision, stop: number): Promise<void> {
  const { inbox } = parts;
  if (decision === 'going') {
    for (const run of inbox.ofRoot(root))
      if (run.stop !== undefined && run.stop <= stop)
        inbox.save({ ...run, stop: undefined, items: run.items.map(released) });
    return;
  }
  // A turn that the chain was only steered into is writing in its name too.
  const steered = inbox
    .inPhase('held')
    .filter((run) => firstAsk(run).cause.root !== root && causeOf(run).root === root);
  for (const run of [...inbox.ofRoot(root), ...steered])
    await conclude(parts, run, { result: 'cancelled', reason: REASONS.chainCancelled });
}
