import type { Parts } from '../parts.ts';
import { type Approval, withdrawApproval } from './approvals.ts';
import { type Asking, withdrawAsk } from './asking.ts';
import { type Launching, withdrawScript } from './children.ts';
import { type Watching, withdrawWatch } from './waits.ts';

/** Calls off what a run that has ended was still waiting for. */
export async function withdrawOpenEffects(parts: Parts): Promise<void> {
  for (const [key, { prepared, signal, outcome }] of parts.journal.entries()) {
    const open = outcome ? undefined : (prepared as Approval | Asking | Launching | Watching | undefined);
    if (open?.awaits === 'approval') await withdrawApproval(parts, key, open);
    else if (signal) continue;
    else if (open?.awaits === 'answer') await withdrawAsk(parts, open);
    else if (open?.awaits === 'script') await withdrawScript(parts, open);
    else if (open?.awaits === 'event') await withdrawWatch(parts, open);
  }
}
